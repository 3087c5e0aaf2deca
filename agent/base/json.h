/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Additions to jansson. Like jansson's own, these take NULL for a container and then do nothing. */
#pragma once

#include <jansson.h>

#include "base/clock.h"
#include "base/text.h"

#define _cleanup_json_ _cleanup_(json_decrefp)

/* Makes the program abort when jansson is out of memory. Otherwise jansson leaves out members and characters
 * in silence, and a pod would run without them. */
void json_set_up(void);

typedef struct JsonMember {
        const char *key;
        json_t *value;
} JsonMember, JsonMembers[];

/* Makes an object from (JsonMembers){ { "key", value }, ... }. It takes over the values, and leaves out
 * the members whose value is NULL. */
#define json_build(...) json_build_members(__VA_ARGS__, ELEMENTSOF((__VA_ARGS__)))
json_t *json_build_members(const JsonMember *members, size_t count);

/* A new object that shares the named members with the given one, as far as it has them. */
#define JSON_PICK(object, ...) json_pick(object, (const char *const[]){ __VA_ARGS__, NULL })
json_t *json_pick(const json_t *object, const char *const *keys);

/* Equal values have equal digests, whatever the order of their keys. Empty when out of memory. */
Digest json_digest(const json_t *value);

/* A string from text of unknown origin: invalid UTF-8 is escaped rather than refused. NULL gives NULL. */
json_t *json_text(const char *text);

/* true or false from any of Go's spellings, such as "1" and "False". NULL for any other text. */
json_t *json_boolean_from_text(const char *text);

/* An RFC 3339 string, or NULL for 0. */
json_t *json_timestamp(usec_t realtime);

/* A member's value; NULL or 0 if it is missing or of another type. */
const char *json_get_string(const json_t *object, const char *key);
int64_t json_get_integer(const json_t *object, const char *key);

/* Whether an array has this string among its items. */
bool json_has_string(const json_t *array, const char *text);

/* For each item of an array. Unlike jansson's, it declares the variable and needs no index. */
#define FOREACH_JSON(item, array)                                                            \
        for (json_t * item, *_of_##item = (json_t *) (array); _of_##item; _of_##item = NULL) \
                for (size_t _at_##item = 0; ((item) = json_array_get(_of_##item, _at_##item)); _at_##item++)

/* For each member of an object, with both variables declared. The loop may not remove members. */
#define FOREACH_JSON_MEMBER(key, value, object)                                                 \
        for (json_t * value, *_of_##key = (json_t *) (object); _of_##key; _of_##key = NULL)     \
                for (const char *key = json_object_iter_key(json_object_iter(_of_##key));       \
                     (key) && ((value) = json_object_iter_value(json_object_key_to_iter(key))); \
                     (key) = json_object_iter_key(                                              \
                             json_object_iter_next(_of_##key, json_object_key_to_iter(key))))

/* Replaces *value with another, which it takes over. */
void json_replace(json_t **value, json_t *other);

/* Returns 0 if the member is missing or not an RFC 3339 time. */
usec_t json_get_timestamp(const json_t *object, const char *key);

/* Returns the member with this key. If it is missing or of another type, it is first set to an empty one. */
json_t *json_ensure_object(json_t *object, const char *key);
json_t *json_ensure_array(json_t *object, const char *key);

/* Appends value to *array, taking it over. On failure *array is freed and becomes NULL, so that a
 * list comes out whole or not at all. */
void json_append(json_t **array, json_t *value);
