/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/yaml.h"

#include <yaml.h>

#define NO_BREAK_SPACE "\xc2\xa0"

/* The size of a value with its aliases expanded. */
typedef struct Extent {
        json_int_t nodes, bytes;
} Extent;

typedef struct Reader {
        yaml_parser_t parser;
        yaml_event_t event; /* the current one */
        const char *text;
        size_t size;
        Problems *problems;

        json_t *anchors; /* name to [value, nodes, bytes, height] */
        Extent total;
        unsigned document, depth, deepest;
} Reader;

static _printf_(3, 4) json_t *fail_at(Reader *reader, size_t line_index, const char *format, ...) {
        _cleanup_free_ char *message = NULL;
        va_list arguments;
        Problem *problem;

        va_start(arguments, format);
        message = text_vprintf(format, arguments);
        va_end(arguments);

        problem = problems_add(reader->problems, SEVERITY_ERROR, "", "%s", message ?: "out of memory");
        if (problem)
                problem->line = (unsigned) line_index + 1;
        return NULL;
}
#define fail(reader, ...) fail_at(reader, (reader)->event.start_mark.line, __VA_ARGS__)

static const char *line_start(const Reader *reader, size_t line_index) {
        const char *p = reader->text, *end = p + reader->size;

        for (; line_index > 0 && p < end; p++)
                line_index -= *p == '\n';
        return p;
}

static size_t line_index_at(const Reader *reader, size_t offset) {
        size_t line_index = 0;

        for (size_t i = 0; i < MIN(offset, reader->size); i++)
                line_index += reader->text[i] == '\n';
        return line_index;
}

/* Flow style, and so JSON, may be indented with tabs: only a tab that the parser stopped at is to blame. */
static bool is_at_indenting_tab(const Reader *reader, yaml_mark_t mark) {
        const char *p = line_start(reader, mark.line), *end = reader->text + reader->size;

        for (; mark.column > 0 && p < end && *p == ' '; p++)
                mark.column--;
        return mark.column == 0 && p < end && *p == '\t';
}

/* Advice for text that was pasted from a web page or a chat. libyaml may fail only on the following line, so
 * two lines are searched. */
static const char *paste_hint(const Reader *reader, size_t line_index) {
        const char *from = line_start(reader, line_index - (line_index > 0));
        size_t size = (size_t) (line_start(reader, line_index + 1) - from);

        if (memmem(from, size, "```", 3))
                return "; remove the ``` lines around the text";
        if (memmem(from, size, "{{", 2))
                return "; if this is a Helm template, save the output of \"helm template\" instead";
        if (memmem(from, size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
                return "; this line or the one before has a no-break space (U+00A0), where YAML needs a plain one";
        return "";
}

static void report_syntax_error(Reader *reader) {
        const yaml_parser_t *parser = &reader->parser;
        size_t line_index = parser->problem_mark.line;

        if (parser->error == YAML_READER_ERROR)
                fail_at(reader, line_index_at(reader, parser->problem_offset),
                        "not valid text: %s; save the file as UTF-8", parser->problem);
        else if (!parser->problem)
                fail(reader, "out of memory");
        else if (is_at_indenting_tab(reader, parser->problem_mark))
                fail_at(reader, line_index,
                        "YAML syntax error: this line is indented with a tab; use spaces");
        else if (parser->context)
                fail_at(reader, line_index, "YAML syntax error: %s (%s that starts on line %zu)%s",
                        parser->problem, parser->context, parser->context_mark.line + 1,
                        paste_hint(reader, line_index));
        else
                fail_at(reader, line_index, "YAML syntax error: %s%s", parser->problem,
                        paste_hint(reader, line_index));
}

static bool advance(Reader *reader) {
        yaml_event_delete(&reader->event);
        if (yaml_parser_parse(&reader->parser, &reader->event))
                return true;
        report_syntax_error(reader);
        return false;
}

static bool account(Reader *reader, Extent extent, unsigned height) {
        reader->total.nodes += extent.nodes;
        reader->total.bytes += extent.bytes;
        reader->deepest = MAX(reader->deepest, reader->depth + height);

        if (reader->depth + height > YAML_DEPTH_MAX)
                return fail(reader, "nested more than %i levels deep", YAML_DEPTH_MAX);
        if (reader->total.nodes > YAML_NODES_MAX || reader->total.bytes > YAML_TEXT_BYTES_MAX)
                return fail(reader, "more than %i values or %i MiB, counting what aliases expand to",
                            YAML_NODES_MAX, (int) (YAML_TEXT_BYTES_MAX / MIB));
        return true;
}

static json_t *read_node(Reader *reader);

static json_t *read_scalar(Reader *reader, bool as_text) {
        const yaml_event_t *event = &reader->event;
        const char *text = (const char *) event->data.scalar.value,
                   *tag = (const char *) event->data.scalar.tag;
        bool is_typed = tag ? TEXT_IN(tag, YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG, YAML_NULL_TAG)
                            : event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

        if (strlen(text) != event->data.scalar.length)
                return fail(reader, "text may not contain a NUL character");
        if (streq(tag, "tag:yaml.org,2002:binary"))
                return fail(reader, "!!binary is not supported; write the text itself");
        if (!account(reader, (Extent){ .bytes = (json_int_t) event->data.scalar.length }, 0))
                return NULL;
        return (is_typed && !as_text ? yaml_plain_scalar(text) : json_string(text))
                       ?: fail(reader, "out of memory");
}

/* The error leaves out the name, which could be a password that lacks its quotes. */
static json_t *read_alias(Reader *reader) {
        const char *name = (const char *) reader->event.data.alias.anchor;
        Extent extent;
        json_t *value;
        int height;

        if (json_unpack(json_object_get(reader->anchors, name), "[oIIi]", &value, &extent.nodes,
                        &extent.bytes, &height) < 0)
                return fail(
                        reader,
                        "this alias refers to no finished anchor; define the anchor above it, or put text that starts with * in quotes");
        return account(reader, extent, (unsigned) height) ? json_incref(value) : NULL;
}

static json_t *read_sequence(Reader *reader) {
        _cleanup_json_ json_t *array = json_array();

        while (advance(reader)) {
                json_t *item;

                if (reader->event.type == YAML_SEQUENCE_END_EVENT)
                        return TAKE_PTR(array) ?: fail(reader, "out of memory");
                item = read_node(reader);
                if (!item)
                        return NULL;
                if (json_array_append_new(array, item) < 0)
                        return fail(reader, "out of memory");
        }
        return NULL;
}

/* Of several merged mappings, the earlier wins. */
static bool merge(Reader *reader, json_t *merged, json_t *source) {
        size_t count = json_is_array(source) ? json_array_size(source) : 1;

        for (size_t i = 0; i < count; i++)
                if (json_object_update_missing(merged, json_is_array(source) ? json_array_get(source, i)
                                                                             : source) < 0)
                        return fail(reader, "<< needs a mapping or a list of mappings");
        return true;
}

static void report_repeated_key(Reader *reader, const char *key) {
        /* In a file that may hold a Secret, a key can be a piece of a value. */
        bool is_secret = memmem(reader->text, reader->size, "Secret", strlen("Secret"));
        Problem *problem =
                problems_add(reader->problems, SEVERITY_ERROR, "", "%s appears twice; remove one%s",
                             is_secret ? "this key" : AT("the key \"%s\"", key),
                             reader->depth == 1 ? ", or put a line with --- between two objects" : "");

        if (!problem)
                return;
        problem->document = reader->document;
        problem->line = (unsigned) reader->event.start_mark.line + 1;
        problem->is_repeated_key = true;
}

static bool read_pair(Reader *reader, json_t *object, json_t *merged) {
        _cleanup_json_ json_t *key = NULL, *value = NULL;
        const yaml_event_t *event = &reader->event;
        bool is_merge;

        if (event->type != YAML_SCALAR_EVENT)
                return fail(reader, "a key must be plain text; is this an unfilled {{ template }}?");
        key = read_scalar(reader, /* as_text= */ true);
        if (!key)
                return false;
        if (json_object_get(object, json_string_value(key)))
                report_repeated_key(reader, json_string_value(key));
        is_merge =
                event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && streq(json_string_value(key), "<<");

        value = advance(reader) ? read_node(reader) : NULL;
        if (!value)
                return false;
        if (is_merge)
                return merge(reader, merged, value);
        return json_object_set(object, json_string_value(key), value) == 0 || fail(reader, "out of memory");
}

static json_t *read_mapping(Reader *reader) {
        _cleanup_json_ json_t *object = json_object(), *merged = json_object();

        while (advance(reader)) {
                if (reader->event.type == YAML_MAPPING_END_EVENT)
                        return json_object_update_missing(object, merged) == 0
                                       ? TAKE_PTR(object)
                                       : fail(reader, "out of memory");
                if (!read_pair(reader, object, merged))
                        break;
        }
        return NULL;
}

static const char *anchor_of(const yaml_event_t *event) {
        if (event->type == YAML_SCALAR_EVENT)
                return (const char *) event->data.scalar.anchor;
        if (event->type == YAML_SEQUENCE_START_EVENT)
                return (const char *) event->data.sequence_start.anchor;
        return (const char *) event->data.mapping_start.anchor;
}

/* Reads the value that starts at the current event, and stops on its last event. */
static json_t *read_node(Reader *reader) {
        _cleanup_json_ json_t *value = NULL;
        _cleanup_free_ char *anchor = NULL;
        yaml_event_type_t type = reader->event.type;
        unsigned deepest_before = reader->deepest, height;
        Extent before = reader->total;

        if (type == YAML_ALIAS_EVENT)
                return read_alias(reader);
        if (text_replace(&anchor, anchor_of(&reader->event)) < 0)
                return fail(reader, "out of memory");

        reader->deepest = 0;
        if (!account(reader, (Extent){ .nodes = 1 }, 1))
                return NULL;

        reader->depth++;
        value = type == YAML_SCALAR_EVENT           ? read_scalar(reader, /* as_text= */ false)
                : type == YAML_SEQUENCE_START_EVENT ? read_sequence(reader)
                                                    : read_mapping(reader);
        reader->depth--;

        height = reader->deepest - reader->depth;
        reader->deepest = MAX(reader->deepest, deepest_before);
        if (value && anchor &&
            json_object_set_new(reader->anchors, anchor,
                                json_pack("[OIIi]", value, reader->total.nodes - before.nodes,
                                          reader->total.bytes - before.bytes, (int) height)) < 0)
                return fail(reader, "out of memory");
        return TAKE_PTR(value);
}

static void read_stream(Reader *reader, json_t *documents) {
        while (advance(reader) && reader->event.type != YAML_STREAM_END_EVENT) {
                json_t *document;

                if (reader->event.type != YAML_DOCUMENT_START_EVENT)
                        continue;

                reader->document = (unsigned) json_array_size(documents);
                document = advance(reader) ? read_node(reader) : NULL;

                /* What precedes an error in the same document is not what was meant. */
                if (!document || !advance(reader)) {
                        json_decref(document);
                        return;
                }
                if (json_array_append_new(documents, document) < 0) {
                        fail(reader, "out of memory");
                        return;
                }
        }
}

json_t *yaml_parse(const char *text, size_t size, Problems *problems) {
        Reader reader = { .text = text, .size = size, .problems = problems };
        const char *before_mark = memmem(text, size, "\n" UTF8_BOM, strlen("\n" UTF8_BOM));
        json_t *documents;

        /* libyaml would take the invisible mark for part of a key. */
        if (before_mark)
                return fail_at(
                        &reader, line_index_at(&reader, (size_t) (before_mark + 1 - text)),
                        "this line starts with a byte-order mark (U+FEFF), as left by joining files; remove the mark");
        if (!yaml_parser_initialize(&reader.parser))
                return fail(&reader, "out of memory");
        yaml_parser_set_input_string(&reader.parser, (const unsigned char *) text, size);
        reader.anchors = json_object();

        documents = json_array();
        read_stream(&reader, documents);

        json_decref(reader.anchors);
        yaml_event_delete(&reader.event);
        yaml_parser_delete(&reader.parser);
        return documents;
}
