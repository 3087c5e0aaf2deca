/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes JSON into structs from tables: one table for each object, one row for each field. */
#pragma once

#include "api/resources.h"
#include "document/problems.h"

typedef ARRAY(const char *) StringList;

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

/* In a file that a person wrote. Some rules compare each item with every other. */
#define WRITTEN_ITEMS_MAX 2000U

typedef struct Field Field;

/* An object that is being decoded, and those around it. */
typedef struct Enclosure {
        const Field *table;
        size_t path_length;
        const struct Enclosure *outer;
} Enclosure;

typedef struct Decoder {
        Arena *arena; /* owns all that is decoded */
        Problems *problems;
        Severity unknown_field;
        FieldPath path; /* of the value at hand */
        const Enclosure *enclosure;
        bool is_assigned; /* by an API server, which is the judge of what is valid */
        bool is_secret;   /* an unknown key may be a piece of a value */
        bool is_stored;   /* it passed the size limits as written, and defaults may have made it larger */
} Decoder;

/* Stores value in target, or reports why not. It is never called for null, which means "not written". */
typedef void FieldParser(Decoder *decoder, const Field *field, const json_t *value, void *target);

struct Field {
        const char *name; /* NULL ends a table */
        FieldParser *parse;
        size_t offset;
        const void *detail;  /* as each parser says */
        const Field *nested; /* the table that a custom parser uses, for hints on misplaced fields */
        int64_t min, max;
        size_t item_size;
        bool saturates; /* an API server's number beyond min or max means the same as that bound */
        bool is_strict; /* it confines a pod, which must not run without a field within that is unknown */
};

FieldParser parse_string;        /* const char *; "" becomes NULL */
FieldParser parse_text;          /* const char *; "" stays */
FieldParser parse_bool;          /* bool */
FieldParser parse_optional_bool; /* OptionalBool */
FieldParser parse_int;           /* int64_t, within min and max */
FieldParser parse_optional_int;  /* OptionalInt, likewise */
FieldParser parse_enum;          /* an enum; detail is the NULL-terminated list of its names */
FieldParser parse_choice;        /* bool; detail lists the names of false and true, likewise */
FieldParser parse_duration;      /* usec_t */
FieldParser parse_quantity;      /* Quantity, not negative */
FieldParser parse_resource_list; /* ResourceList */
FieldParser parse_string_map;    /* StringMap */
FieldParser parse_object;        /* a struct; detail is its table */
FieldParser parse_array;         /* an ARRAY(); detail is the Field for one item */

/* For fields that are stored nowhere. The second keeps quiet about an empty value, which asks for nothing.
 */
FieldParser parse_ignored; /* of no concern to a node */
FieldParser parse_refused; /* not honoured; the object must not be used without it */

#define FIELD(name_, parser, Type, member, ...) \
        { .name = (name_), .parse = (parser), .offset = offsetof(Type, member), __VA_ARGS__ }
#define FIELD_ARRAY(name, Type, member, item_parser, ...)                                           \
        FIELD(name, parse_array, Type, member, .item_size = sizeof(*((Type *) NULL)->member.items), \
              .detail = &(const Field){ .parse = (item_parser), __VA_ARGS__ })
/* A nested object whose fields go into the same struct. */
#define FIELD_INLINE(name_, table) \
        { .name = (name_), .parse = parse_object, .detail = (table) }
#define FIELD_IGNORED(name_) \
        { .name = (name_), .parse = parse_ignored }
#define FIELD_REFUSED(name_) \
        { .name = (name_), .parse = parse_refused }

#define decoder_error(decoder, ...) problem_error((decoder)->problems, (decoder)->path.text, __VA_ARGS__)

/* Decodes a whole object. target keeps its values for the fields that are not written, and for most that
 * have an error, so that it can be validated all the same. */
void schema_decode(Decoder *decoder, const Field *table, const json_t *object, void *target);

/* For an object that was just decoded: reports an error if the member is missing, null or "". */
void schema_require(Decoder *decoder, const json_t *object, const char *key, const char *advice);

/* Adds what validation found to what decoding did, without what only follows from a decoding error. */
void schema_add_findings(Problems *decoded, const Problems *validated);

/* Reports an error if the arena ran out. Call it last. */
void schema_check_memory(const Arena *arena, Problems *problems);

const char *string_map_get(const StringMap *map, const char *key);

/* Adds copies of those of other's pairs whose keys the map lacks. */
void string_map_add_missing(Arena *arena, StringMap *map, const StringMap *other);

json_t *string_map_to_json(const StringMap *map);
