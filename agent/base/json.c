/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/json.h"

#include "base/log.h"

static void *allocate_or_abort(size_t size) {
        void *memory = malloc(size);

        if (!memory) {
                (void) log_oom();
                abort();
        }
        return memory;
}

void json_set_up(void) {
        json_set_alloc_funcs(allocate_or_abort, free);
}

json_t *json_build_members(const JsonMember *members, size_t count) {
        json_t *object = json_object();

        for (size_t i = 0; i < count; i++)
                if (members[i].value && json_object_set_new(object, members[i].key, members[i].value) < 0)
                        json_decref(TAKE_PTR(object));
        return object;
}

json_t *json_pick(const json_t *object, const char *const *keys) {
        json_t *picked = json_object();

        for (; *keys; keys++)
                if (json_object_get(object, *keys) &&
                    json_object_set(picked, *keys, json_object_get(object, *keys)) < 0)
                        json_decref(TAKE_PTR(picked));
        return picked;
}

Digest json_digest(const json_t *value) {
        _cleanup_free_ char *text =
                json_dumps(value ?: json_null(), JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
        Digest digest;

        return text && text_digest(text, strlen(text), &digest) >= 0 ? digest : (Digest){};
}

json_t *json_text(const char *text) {
        _cleanup_free_ char *escaped = NULL;
        json_t *string = json_string(text);

        if (string || !text)
                return string;
        escaped = text_printable(text);
        return json_string(escaped);
}

json_t *json_timestamp(usec_t realtime) {
        return realtime > 0 ? json_string(timestamp_format(realtime).text) : NULL;
}

const char *json_get_string(const json_t *object, const char *key) {
        return json_string_value(json_object_get(object, key));
}

int64_t json_get_integer(const json_t *object, const char *key) {
        return json_integer_value(json_object_get(object, key));
}

usec_t json_get_timestamp(const json_t *object, const char *key) {
        usec_t time;

        return timestamp_parse(strempty(json_get_string(object, key)), &time) < 0 ? 0 : time;
}

json_t *json_ensure_object(json_t *object, const char *key) {
        if (!json_is_object(json_object_get(object, key)) &&
            json_object_set_new(object, key, json_object()) < 0)
                return NULL;
        return json_object_get(object, key);
}

void json_append(json_t **array, json_t *value) {
        if (json_array_append_new(*array, value) < 0)
                json_decref(TAKE_PTR(*array));
}

bool json_has_string(const json_t *array, const char *text) {
        FOREACH_JSON(item, array)
                if (text && streq(json_string_value(item), text))
                        return true;
        return false;
}

json_t *json_ensure_array(json_t *object, const char *key) {
        if (!json_is_array(json_object_get(object, key)))
                (void) json_object_set_new(object, key, json_array());
        return json_object_get(object, key);
}

void json_replace(json_t **value, json_t *other) {
        json_decref(*value);
        *value = other;
}

json_t *json_boolean_from_text(const char *text) {
        if (TEXT_IN(text, "true", "True", "TRUE", "t", "T", "1"))
                return json_true();
        return TEXT_IN(text, "false", "False", "FALSE", "f", "F", "0") ? json_false() : NULL;
}
