/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/json-numbers.h"

/* Far above any real amount, and low enough that no sum of a few values or small multiple overflows. */
#define NUMBER_MAX (INT64_C(1) << 55)

json_t *json_with_numbers(json_t *object, const JsonNumber *table, const void *source) {
        _cleanup_json_ json_t *result = object;

        for (; table->key; table++) {
                int64_t value = *(const int64_t *) ((const char *) source + table->offset);

                if (value != 0 &&
                    json_object_set_new(result, table->key,
                                        json_integer(CLAMP(value, -NUMBER_MAX, NUMBER_MAX))) < 0)
                        return NULL;
        }
        return TAKE_PTR(result);
}

int json_read_numbers(const json_t *object, const char *place, const JsonNumber *table, void *target,
                      Error *error) {
        if (!json_is_object(object))
                return error_set(error, -EBADMSG, "%s is missing or not an object", place);

        for (; table->key; table++) {
                const json_t *member = json_object_get(object, table->key);
                int64_t value = json_integer_value(member);

                if (member && (!json_is_integer(member) || value > NUMBER_MAX ||
                               value < (table->is_signed ? -NUMBER_MAX : 0)))
                        return error_set(error, -EBADMSG, "%s.%s is not a whole number in range", place,
                                         table->key);
                *(int64_t *) ((char *) target + table->offset) = value;
        }
        return 0;
}
