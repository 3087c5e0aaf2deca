/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/schema.h"

#include <ctype.h>
#include <inttypes.h>

#define SEARCH_DEPTH_MAX 3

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

static bool is_within_size_limit(Decoder *decoder, const json_t *value) {
        if (decoder->unknown_field != SEVERITY_ERROR || decoder->is_stored ||
            json_array_size(value) + json_object_size(value) <= WRITTEN_ITEMS_MAX)
                return true;
        decoder_error(decoder, "has more than %u entries; use fewer", WRITTEN_ITEMS_MAX);
        return false;
}

static const char *expect_text(Decoder *decoder, const json_t *value) {
        if (json_is_number(value) || json_is_boolean(value))
                decoder_error(decoder, "expected text, found %s; put it in quotes", type_name(value));
        else if (expect(decoder, json_is_string(value), "text", value) &&
                 strlen(json_string_value(value)) != json_string_length(value))
                decoder_error(decoder, "has a NUL character; remove it");
        return json_string_value(value);
}

/* Both extend the decoder's path, and return its previous length for leave(). */
static size_t enter_key(Decoder *decoder, const char *key) {
        size_t length = strlen(decoder->path.text);

        TEXT_APPEND(decoder->path.text, "%s%s", length > 0 ? "." : "", key);
        return length;
}

static size_t enter_index(Decoder *decoder, size_t index) {
        size_t length = strlen(decoder->path.text);

        TEXT_APPEND(decoder->path.text, "[%zu]", index);
        return length;
}

static void leave(Decoder *decoder, size_t length) {
        decoder->path.text[length] = '\0';
}

void parse_text(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *text = expect_text(decoder, value);

        /* A list of text has no NULL in it, even after an error. */
        *(const char **) target = text ? arena_strdup(decoder->arena, text) : "";
}

void parse_string(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (streq(json_string_value(value), ""))
                *(const char **) target = NULL;
        else if (expect_text(decoder, value))
                *(const char **) target = arena_strdup(decoder->arena, json_string_value(value));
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
        /* Helm writes a million as 1e+06. */
        double real = json_real_value(value);
        bool is_whole_real =
                json_is_real(value) && real > -1e15 && real < 1e15 && real == (double) (int64_t) real;
        int64_t number = is_whole_real ? (int64_t) real : json_integer_value(value);

        if (!expect(decoder, json_is_integer(value) || is_whole_real, "a whole number, without quotes",
                    value))
                return;
        if (field->saturates && decoder->is_assigned)
                number = CLAMP(number, field->min, field->max);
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

        for (; *names; names++)
                if (!isempty(*names))
                        TEXT_APPEND(choices, "%s%s",
                                    isempty(choices) ? ""
                                    : names[1]       ? ", "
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
                decoder_error(decoder, "\"%s\" is not a quantity; %s", buffer, quantity_hint(buffer).text);
        else if (quantity.nanos < 0)
                decoder_error(decoder, "\"%s\" is negative; use 0 or more", buffer);
        else
                *(Quantity *) target = quantity;
}

void parse_resource_list(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        ResourceList *list = target;

        if (!expect(decoder, json_is_object(value), "a mapping", value))
                return;
        if (json_object_size(value) >
            (decoder->is_stored || decoder->is_assigned ? WRITTEN_ITEMS_MAX : 64)) {
                decoder_error(decoder, "more than 64 resources");
                return;
        }
        *list = (ResourceList){ .items = arena_new(decoder->arena, Resource, json_object_size(value)) };

        FOREACH_JSON_MEMBER(key, member, value) {
                Resource resource = { .name = arena_strdup(decoder->arena, key) };
                unsigned errors_before = decoder->problems->seen[SEVERITY_ERROR];
                size_t outer = enter_key(decoder, key);

                /* In flow style, {cpu: 0,5} is cpu 0 and a key 5. */
                if (json_is_null(member) && isdigit((unsigned char) key[0]) && list->count > 0)
                        decoder_error(
                                decoder,
                                "a comma ends the quantity before this; write a decimal point, as in 0.5");
                else if (!json_is_null(member))
                        parse_quantity(decoder, NULL, member, &resource.quantity);
                resource.quantity = quantity_round_to_millis(resource.quantity);
                if (list->items && resource.name && decoder->problems->seen[SEVERITY_ERROR] == errors_before)
                        list->items[list->count++] = resource;
                leave(decoder, outer);
        }
}

void parse_string_map(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        StringMap *map = target;

        if (!expect(decoder, json_is_object(value), "a mapping", value) ||
            !is_within_size_limit(decoder, value))
                return;
        *map = (StringMap){ .items = arena_new(decoder->arena, StringPair, json_object_size(value)) };

        FOREACH_JSON_MEMBER(key, member, value) {
                StringPair pair = { .key = arena_strdup(decoder->arena, key), .value = "" };
                size_t outer = enter_key(decoder, key);

                if (!json_is_null(member))
                        parse_text(decoder, NULL, member, &pair.value);
                if (map->items && pair.key && pair.value)
                        map->items[map->count++] = pair;
                leave(decoder, outer);
        }
}

static bool asks_for_nothing(const json_t *value) {
        if (json_is_object(value) || json_is_array(value))
                return json_object_size(value) + json_array_size(value) == 0;
        return streq(json_string_value(value), "");
}

static void decode_member(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Severity outside = decoder->unknown_field;

        if (field->is_strict && decoder->is_assigned)
                decoder->unknown_field = SEVERITY_REFUSAL;
        if (!json_is_null(value))
                field->parse(decoder, field, value, (char *) target + field->offset);
        decoder->unknown_field = outside;
}

static const Field *nested_table(const Field *field) {
        if (field->parse == parse_array)
                return nested_table(field->detail);
        return field->parse == parse_object ? field->detail : field->nested;
}

/* Looks for the key exactly "depth" levels below the table. *path is the table's path, and on success
 * becomes that of the object which has the key. */
static bool find_below(const Field *table, const char *key, int depth, FieldPath *path) {
        for (const Field *field = table; field && field->name; field++) {
                if (depth == 0) {
                        if (streq(field->name, key))
                                return true;
                        continue;
                }

                FieldPath below = field_path("%s%s%s%s", path->text, isempty(path->text) ? "" : ".",
                                             field->name, field->parse == parse_array ? "[]" : "");
                bool is_resource = depth == 1 && field->parse == parse_resource_list &&
                                   TEXT_IN(key, RESOURCE_CPU, RESOURCE_MEMORY);

                if (is_resource || find_below(nested_table(field), key, depth - 1, &below)) {
                        *path = below;
                        return true;
                }
        }
        return false;
}

/* Finds the object that has a field of this name in the fewest steps up and down, since wrong indentation is
 * seldom off by much. */
static bool find_parent(const Decoder *decoder, const char *key, FieldPath *ret) {
        for (int steps = 1; steps <= SEARCH_DEPTH_MAX; steps++) {
                int depth = steps;

                for (const DecoderFrame *frame = decoder->frame; frame && depth >= 0;
                     frame = frame->outer, depth--) {
                        *ret = field_path("%.*s", (int) frame->path_length, decoder->path.text);
                        if (find_below(frame->table, key, depth, ret))
                                return true;
                }
        }
        return false;
}

/* Guesses what was meant by an unknown key. Returns the field that the key is a misspelling of, or NULL.
 * *ret_advice gets the end of the message, which stays empty if there is no guess. */
static const Field *guess_field(const Decoder *decoder, const char *key, FieldPath *ret_advice) {
        size_t best_distance = 1 + strlen(key) / 3;
        const Field *nearest = NULL;
        FieldPath parent;

        /* Where unknown fields are allowed, most are real fields that only resemble a known one. */
        if (decoder->unknown_field == SEVERITY_WARNING)
                best_distance = MIN(best_distance, 3);

        for (const Field *field = decoder->frame->table; field->name; field++) {
                size_t distance = text_distance(key, field->name);

                if (distance < best_distance) {
                        best_distance = distance;
                        nearest = field;
                }
        }

        /* Wrong indentation is more likely than two or more typing errors. */
        if ((!nearest || best_distance > 1) && find_parent(decoder, key, &parent)) {
                *ret_advice = field_path("; it belongs %s%s, so move it there",
                                         isempty(parent.text) ? "at the top level" : "under ", parent.text);
                return NULL;
        }
        if (nearest)
                *ret_advice = field_path("; did you mean \"%s\"?", nearest->name);
        return nearest;
}

/* Decodes a misspelt field as the field that was meant, so that errors within it show at once and the right
 * field does not count as missing. */
static void decode_as_meant(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        _cleanup_(problems_done) Problems found = {};
        Problems *problems = decoder->problems;

        decoder->problems = &found;
        decode_member(decoder, field, value, target);
        decoder->problems = problems;

        FOREACH_ITEM(problem, found)
                if (problem->severity == SEVERITY_ERROR && !streq(problem->path, decoder->path.text))
                        problem_error(problems, problem->path, "%s", problem->message);
}

static void decode_unknown(Decoder *decoder, const json_t *object, const char *key, void *target) {
        FieldPath advice = {};
        const Field *nearest = guess_field(decoder, key, &advice);

        if (decoder->unknown_field == SEVERITY_WARNING) {
                problem_warning(decoder->problems, decoder->path.text,
                                "keelet does not honour this setting%s", advice.text);
                return;
        }

        if (decoder->unknown_field == SEVERITY_REFUSAL) {
                if (!json_is_null(json_object_get(object, key)))
                        parse_refused(decoder, NULL, json_object_get(object, key), target);
                return;
        }

        Problem *problem =
                problems_add(decoder->problems, SEVERITY_ERROR, decoder->path.text, "unknown field%s",
                             isempty(advice.text) ? "; check its spelling and indentation" : advice.text);
        if (problem && decoder->is_secret && !nearest)
                problem->hidden_length = strlen(decoder->path.text) - decoder->frame->path_length;
        if (nearest && !json_object_get(object, nearest->name))
                decode_as_meant(decoder, nearest, json_object_get(object, key), target);
}

void schema_decode(Decoder *decoder, const Field *table, const json_t *object, void *target) {
        const DecoderFrame frame = { table, strlen(decoder->path.text), decoder->frame };

        if (!expect(decoder, json_is_object(object), "a mapping", object) ||
            !is_within_size_limit(decoder, object))
                return;

        decoder->frame = &frame;
        FOREACH_JSON_MEMBER(key, member, object) {
                size_t outer = enter_key(decoder, key);
                const Field *field = table;

                while (field->name && !streq(field->name, key))
                        field++;
                if (field->name)
                        decode_member(decoder, field, member, target);
                else
                        decode_unknown(decoder, object, key, target);
                leave(decoder, outer);
        }
        decoder->frame = frame.outer;
}

void parse_object(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        schema_decode(decoder, field->detail, value, target);
}

void parse_array(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const Field *item_field = field->detail;
        ARRAY(char) array = { .count = json_array_size(value) };

        if (!json_is_array(value)) {
                decoder_error(decoder, "expected a list, found %s; %s", type_name(value),
                              json_is_object(value) ? "start each entry with \"- \""
                                                    : "write [FIRST, SECOND]");
                return;
        }
        if (!is_within_size_limit(decoder, value))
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

void parse_refused(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!asks_for_nothing(value))
                problem_refusal(decoder->problems, decoder->path.text,
                                "keelet does not honour this field yet; remove it to run the pod");
}

void parse_unsupported(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!asks_for_nothing(value))
                decoder_error(decoder, "keelet does not honour this field; %s",
                              (const char *) field->detail);
}

void schema_require(Decoder *decoder, const json_t *object, const char *key, const char *advice) {
        const json_t *member = json_object_get(object, key);

        if (json_is_object(object) &&
            (!member || json_is_null(member) || streq(json_string_value(member), "")))
                problem_error(decoder->problems, AT("%s.%s", decoder->path.text, key), "required; %s",
                              advice);
}

void schema_add_validation(Problems *decoded, const Problems *validated) {
        _cleanup_(problems_done) Problems added = {};

        if (!problems_have_errors(decoded)) {
                problems_merge(decoded, validated);
                return;
        }
        FOREACH_ITEM(problem, *validated)
                if (!problems_touch(decoded, SEVERITY_ERROR, problem->path))
                        (void) problems_add(&added, problem->severity, problem->path, "%s",
                                            problem->message);
        problems_merge(decoded, &added);
}

void schema_check_memory(const Arena *arena, Problems *problems) {
        if (arena->exhausted)
                problem_error(problems, "", "out of memory");
}

void string_list_append(Arena *arena, StringList *list, const char *text) {
        const char **items = arena_new(arena, const char *, list->count + 2),
                   *copy = arena_strdup(arena, text);

        if (!items || !copy)
                return;
        for (size_t i = 0; i < list->count; i++)
                items[i] = list->items[i];
        items[list->count++] = copy;
        list->items = items;
}

const char *string_map_get(const StringMap *map, const char *key) {
        FOREACH_ITEM(pair, *map)
                if (streq(pair->key, key))
                        return pair->value;
        return NULL;
}

void string_map_add_missing(Arena *arena, StringMap *map, const StringMap *other) {
        StringMap joined = { .items = arena_new(arena, StringPair, map->count + other->count) };

        if (!joined.items)
                return;
        FOREACH_ITEM(pair, *map)
                joined.items[joined.count++] = *pair;
        FOREACH_ITEM(pair, *other)
                if (!string_map_get(map, pair->key))
                        joined.items[joined.count++] =
                                (StringPair){ arena_strdup(arena, pair->key),
                                              arena_strdup(arena, strempty(pair->value)) };
        if (!arena->exhausted)
                *map = joined;
}

json_t *string_map_to_json(const StringMap *map) {
        _cleanup_json_ json_t *object = json_object();

        FOREACH_ITEM(pair, *map)
                if (json_object_set_new(object, pair->key, json_string(strempty(pair->value))) < 0)
                        return NULL;
        return TAKE_PTR(object);
}
