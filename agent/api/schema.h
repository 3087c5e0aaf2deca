/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes JSON into structs from tables: one table for each object, one row for each field. */
#pragma once

#include "api/resources.h"
#include "document/problems.h"

typedef ARRAY(const char *) StringList;

static inline bool string_list_has(const StringList *list, const char *text) {
        FOREACH_ITEM(item, *list)
                if (streq(*item, text))
                        return true;
        return false;
}

typedef struct StringPair {
        const char *key, *value;
} StringPair;
typedef ARRAY(StringPair) StringMap;

/* For fields where "not written" differs from zero. */
typedef struct OptionalInt {
        bool set;
        int64_t value;
} OptionalInt;

typedef struct OptionalBool {
        bool set, value;
} OptionalBool;

/* The longest list or map in a hand-written file. Bounded because some rules compare every pair of items. */
#define WRITTEN_ITEMS_MAX 2000U

typedef struct Field Field;

/* The stack of objects that are being decoded, innermost first. */
typedef struct DecoderFrame {
        const Field *table;
        size_t path_length;
        const struct DecoderFrame *outer;
} DecoderFrame;

typedef struct Decoder {
        Arena *arena; /* owns all that is decoded */
        Problems *problems;
        Severity unknown_field;
        FieldPath path; /* of the value being decoded */
        const DecoderFrame *frame;
        bool is_assigned; /* the object is from an API server, which has validated it */
        bool is_secret;   /* never show an unknown key, which may be part of a secret value */
        bool is_stored;   /* from a checkpoint, where defaults may have grown it past the size limits */
} Decoder;

/* Stores value in target, or reports why not. It is never called for null, which means "not written". */
typedef void FieldParser(Decoder *decoder, const Field *field, const json_t *value, void *target);

struct Field {
        const char *name; /* NULL ends a table */
        FieldParser *parse;
        size_t offset;
        const void *detail;  /* its meaning depends on the parser; see the list below */
        const Field *nested; /* the table that a custom parser uses, for hints on misplaced fields */
        int64_t min, max;
        size_t item_size;
        bool saturates; /* clamp an API server's number to min and max, rather than refuse it */
        bool is_strict; /* the field confines a pod, so an unknown field within it is a refusal */
};

/* Each comment gives the parser's target type. */
FieldParser parse_string;        /* const char *; "" becomes NULL */
FieldParser parse_text;          /* const char *; "" stays */
FieldParser parse_bool;          /* bool */
FieldParser parse_optional_bool; /* OptionalBool */
FieldParser parse_int;           /* int64_t, within min and max */
FieldParser parse_optional_int;  /* OptionalInt, within min and max */
FieldParser parse_enum;          /* an enum; detail is the NULL-terminated list of its names */
FieldParser parse_choice;        /* bool; detail is the NULL-terminated names of false and true */
FieldParser parse_duration;      /* usec_t */
FieldParser parse_quantity;      /* Quantity, not negative */
FieldParser parse_resource_list; /* ResourceList */
FieldParser parse_string_map;    /* StringMap */
FieldParser parse_object;        /* a struct; detail is its table */
FieldParser parse_array;         /* an ARRAY(); detail is the Field for one item */

/* For fields that are not stored. parse_refused() accepts an empty value, which asks for nothing. */
FieldParser parse_ignored;     /* irrelevant to a node */
FieldParser parse_refused;     /* not implemented, and the object must not be used without it */
FieldParser parse_unsupported; /* likewise, but as an error; detail says what to do instead */

#define FIELD(name_, parser, Type, member, ...) \
        { .name = (name_), .parse = (parser), .offset = offsetof(Type, member), __VA_ARGS__ }
#define FIELD_ARRAY(name, Type, member, item_parser, ...)                                           \
        FIELD(name, parse_array, Type, member, .item_size = sizeof(*((Type *) NULL)->member.items), \
              .detail = &(const Field){ .parse = (item_parser), __VA_ARGS__ })
/* A nested object whose fields go into the same struct. */
#define FIELD_INLINE(name_, table, ...) \
        { .name = (name_), .parse = parse_object, .detail = (table), __VA_ARGS__ }
#define FIELD_IGNORED(name_) \
        { .name = (name_), .parse = parse_ignored }
#define FIELD_REFUSED(name_) \
        { .name = (name_), .parse = parse_refused }
#define FIELD_UNSUPPORTED(name_, advice) \
        { .name = (name_), .parse = parse_unsupported, .detail = (advice) }

#define decoder_error(decoder, ...) problem_error((decoder)->problems, (decoder)->path.text, __VA_ARGS__)

/* Decodes a whole object. The target keeps its previous values for fields that are not written, and for most
 * fields with an error, so that it can still be validated. */
void schema_decode(Decoder *decoder, const Field *table, const json_t *object, void *target);

/* For an object that was just decoded: reports an error if the member is missing, null or "". */
void schema_require(Decoder *decoder, const json_t *object, const char *key, const char *advice);

/* Adds validation's problems to decoding's, except those about a field that already failed to decode. */
void schema_add_validation(Problems *decoded, const Problems *validated);

/* Reports an error if the arena ran out of memory. Call it after all decoding and defaulting. */
void schema_check_memory(const Arena *arena, Problems *problems);

/* Moves the list into the arena, with a copy of the text added, and a NULL after that. */
void string_list_append(Arena *arena, StringList *list, const char *text);

const char *string_map_get(const StringMap *map, const char *key);

/* Copies into the map each pair of "other" whose key the map lacks. */
void string_map_add_missing(Arena *arena, StringMap *map, const StringMap *other);

json_t *string_map_to_json(const StringMap *map);
