/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/schema.h"

#include <inttypes.h>

#include "base/text.h"

static const char *type_name(const json_t *value) {
        return json_is_object(value)    ? "a mapping"
               : json_is_array(value)   ? "a list"
               : json_is_string(value)  ? "text"
               : json_is_number(value)  ? "a number"
               : json_is_boolean(value) ? "true or false"
                                        : "nothing";
}

static bool expect(Decoder *decoder, bool matches, const char *wanted, const json_t *value) {
        if (!matches)
                decoder_error(decoder, "expected %s, found %s", wanted, type_name(value));
        return matches;
}

static const char *expect_text(Decoder *decoder, const json_t *value) {
        if (json_is_number(value) || json_is_boolean(value))
                decoder_error(decoder, "expected text, found %s; put it in quotes", type_name(value));
        else if (expect(decoder, json_is_string(value), "text", value) &&
                 strlen(json_string_value(value)) != json_string_length(value))
                decoder_error(decoder, "has a NUL character; remove it");
        return json_string_value(value);
}

/* Both return the length to give to leave(). */
static size_t enter_key(Decoder *decoder, const char *key) {
        size_t length = strlen(decoder->path.text);

        (void) text_format(decoder->path.text + length, sizeof(decoder->path.text) - length, "%s%s",
                           length > 0 ? "." : "", key);
        return length;
}

static size_t enter_index(Decoder *decoder, size_t index) {
        size_t length = strlen(decoder->path.text);

        (void) text_format(decoder->path.text + length, sizeof(decoder->path.text) - length, "[%zu]", index);
        return length;
}

static void leave(Decoder *decoder, size_t length) {
        decoder->path.text[length] = '\0';
}

void parse_text(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *text = expect_text(decoder, value);

        if (text)
                *(const char **) target = arena_strdup(decoder->arena, text);
}

void parse_string(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (streq(json_string_value(value), ""))
                *(const char **) target = NULL;
        else
                parse_text(decoder, field, value, target);
}

void parse_bool(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (expect(decoder, json_is_boolean(value), "true or false, without quotes", value))
                *(bool *) target = json_is_true(value);
}

void parse_optional_bool(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        OptionalBool *optional = target;

        optional->set = true;
        parse_bool(decoder, field, value, &optional->value);
}

void parse_int(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        int64_t number = json_integer_value(value);

        if (!expect(decoder, json_is_integer(value), "a whole number, without quotes", value))
                return;
        if (number < field->min || number > field->max)
                decoder_error(decoder, "%" PRIi64 " is out of range; use %" PRIi64 " to %" PRIi64, number,
                              field->min, field->max);
        else
                *(int64_t *) target = number;
}

void parse_optional_int(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        OptionalInt *optional = target;

        optional->set = true;
        parse_int(decoder, field, value, &optional->value);
}

void parse_enum(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *const *names = field->detail, *text = expect_text(decoder, value);
        char choices[256] = "";

        if (isempty(text))
                return;
        if (text_index(names, text) >= 0) {
                *(unsigned *) target = (unsigned) text_index(names, text);
                return;
        }

        for (size_t used = 0; *names; names++, used = strlen(choices))
                if (!isempty(*names))
                        (void) text_format(choices + used, sizeof(choices) - used, "%s%s",
                                           used == 0  ? ""
                                           : names[1] ? ", "
                                                      : " or ",
                                           *names);
        decoder_error(decoder, "\"%s\" is not valid; use %s", text, choices);
}

void parse_choice(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        unsigned index = *(bool *) target;

        parse_enum(decoder, field, value, &index);
        *(bool *) target = index > 0;
}

void parse_duration(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (duration_parse(json_string_value(value), target) < 0)
                decoder_error(decoder, "expected a duration with its unit, such as 30s, 5m or 1h30m");
}

void parse_quantity(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Quantity quantity;
        char buffer[256];
        int r = 0;

        if (!expect(decoder, json_is_string(value) || json_is_number(value),
                    "a quantity such as 250m or 128Mi", value))
                return;

        if (json_is_integer(value))
                (void) TEXT_FORMAT(buffer, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (json_is_real(value)) /* any decimal of up to 15 digits comes back from a double unchanged */
                (void) TEXT_FORMAT(buffer, "%.15g", json_real_value(value));
        else
                r = TEXT_FORMAT(buffer, "%s",
                                json_string_value(value) + strspn(json_string_value(value), " \t\r\n"));
        for (size_t n = strlen(buffer); n > 0 && strchr(" \t\r\n", buffer[n - 1]); n--)
                buffer[n - 1] = '\0';

        if (r >= 0)
                r = quantity_parse(buffer, &quantity);
        if (r == -ERANGE)
                decoder_error(decoder, "\"%s\" is too large", buffer);
        else if (r < 0)
                decoder_error(
                        decoder,
                        "\"%s\" is not a quantity; write a number and at most one of the suffixes m, k, M, G, T, Ki, Mi, Gi or Ti, as in 250m, 0.5 or 128Mi",
                        buffer);
        else if (quantity.nanos < 0)
                decoder_error(decoder, "\"%s\" is negative; use 0 or more", buffer);
        else
                *(Quantity *) target = quantity;
}

void parse_resource_list(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        ResourceList *list = target;
        const json_t *member;
        const char *key;

        if (!expect(decoder, json_is_object(value), "a mapping", value))
                return;
        if (json_object_size(value) > 64) {
                decoder_error(decoder, "more than 64 resources");
                return;
        }
        *list = (ResourceList){ .items = arena_new(decoder->arena, Resource, json_object_size(value)) };

        json_object_foreach((json_t *) value, key, member) {
                Resource resource = { .name = arena_strdup(decoder->arena, key) };
                size_t outer = enter_key(decoder, key);

                if (!json_is_null(member))
                        parse_quantity(decoder, NULL, member, &resource.quantity);
                resource.quantity = quantity_round_to_millis(resource.quantity);
                if (list->items && resource.name)
                        list->items[list->count++] = resource;
                leave(decoder, outer);
        }
}

void parse_string_map(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        StringMap *map = target;
        const json_t *member;
        const char *key;

        if (!expect(decoder, json_is_object(value), "a mapping", value))
                return;
        *map = (StringMap){ .items = arena_new(decoder->arena, StringPair, json_object_size(value)) };

        json_object_foreach((json_t *) value, key, member) {
                StringPair pair = { .key = arena_strdup(decoder->arena, key), .value = "" };
                size_t outer = enter_key(decoder, key);

                if (!json_is_null(member))
                        parse_text(decoder, NULL, member, &pair.value);
                if (map->items && pair.key && pair.value)
                        map->items[map->count++] = pair;
                leave(decoder, outer);
        }
}

static void report_unknown(Decoder *decoder, const Field *table, const char *key) {
        size_t best_distance = 1 + strlen(key) / 3;
        const char *nearest = NULL;

        /* Where unknown fields are allowed, most are real ones with a similar name: evictionSoft. */
        if (decoder->unknown_field == SEVERITY_WARNING)
                best_distance = MIN(best_distance, 3);

        for (const Field *field = table; field->name; field++) {
                size_t distance = text_distance(key, field->name);

                if (distance < best_distance) {
                        best_distance = distance;
                        nearest = field->name;
                }
        }

        if (decoder->unknown_field == SEVERITY_WARNING)
                problem_warning(decoder->problems, decoder->path.text,
                                "keelet does not honour this setting%s%s%s",
                                nearest ? "; did you mean \"" : "", strempty(nearest), nearest ? "\"?" : "");
        else if (nearest)
                decoder_error(decoder, "unknown field; did you mean \"%s\"?", nearest);
        else
                decoder_error(decoder, "unknown field; check its spelling and indentation");
}

void schema_decode(Decoder *decoder, const Field *table, const json_t *object, void *target) {
        const json_t *member;
        const char *key;

        if (!expect(decoder, json_is_object(object), "a mapping", object))
                return;

        json_object_foreach((json_t *) object, key, member) {
                size_t outer = enter_key(decoder, key);
                const Field *field = table;

                while (field->name && !streq(field->name, key))
                        field++;
                if (!field->name)
                        report_unknown(decoder, table, key);
                else if (!json_is_null(member))
                        field->parse(decoder, field, member, (char *) target + field->offset);
                leave(decoder, outer);
        }
}

void parse_object(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        schema_decode(decoder, field->detail, value, target);
}

void parse_array(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const Field *item_field = field->detail;
        ARRAY(char) array = { .count = json_array_size(value) };

        if (!expect(decoder, json_is_array(value), "a list", value))
                return;
        array.items = arena_alloc(decoder->arena, array.count, field->item_size);
        if (!array.items)
                return;

        for (size_t i = 0; i < array.count; i++) {
                size_t outer = enter_index(decoder, i);

                item_field->parse(decoder, item_field, json_array_get(value, i),
                                  array.items + i * field->item_size);
                leave(decoder, outer);
        }
        memcpy(target, &array, sizeof(array));
}

void parse_ignored(Decoder *decoder, const Field *field, const json_t *value, void *target) {
}

static bool asks_for_nothing(const json_t *value) {
        if (json_is_object(value) || json_is_array(value))
                return json_object_size(value) + json_array_size(value) == 0;
        return streq(json_string_value(value), "");
}

void parse_refused(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!asks_for_nothing(value))
                problem_refusal(decoder->problems, decoder->path.text,
                                "keelet does not honour this field yet; remove it to run the pod");
}

void schema_require(Decoder *decoder, const json_t *object, const char *key, const char *advice) {
        const json_t *member = json_object_get(object, key);

        if (json_is_object(object) &&
            (!member || json_is_null(member) || streq(json_string_value(member), "")))
                problem_error(decoder->problems, AT("%s.%s", decoder->path.text, key), "required; %s",
                              advice);
}

bool schema_expect_kind(const json_t *object, const char *api_version, const char *kind,
                        Problems *problems) {
        const char *found_kind = json_get_string(object, "kind"),
                   *found_version = json_get_string(object, "apiVersion");

        if (!found_kind)
                problem_error(problems, "kind", "missing; write \"kind: %s\"", kind);
        else if (!streq(found_kind, kind))
                problem_error(problems, "kind", "expected %s here, found %s", kind, found_kind);
        else if (!streq(found_version, api_version))
                problem_error(problems, "apiVersion", "a %s needs \"apiVersion: %s\"", kind, api_version);
        else
                return true;
        return false;
}

void schema_check_memory(const Arena *arena, Problems *problems) {
        if (arena->exhausted)
                problem_error(problems, "", "out of memory");
}

const char *string_map_get(const StringMap *map, const char *key) {
        FOREACH_ITEM(pair, *map)
                if (streq(pair->key, key))
                        return pair->value;
        return NULL;
}
