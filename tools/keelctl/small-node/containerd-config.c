/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/small-node/containerd-config.h"

#include "cri/small-node.h"
#include "keelctl/output.h"

#define BEGIN "# BEGIN keelctl small-node"
#define END "# END keelctl small-node"
#define QUOTED_GROUP "\"" ANNOTATION_SHIM_GROUP "\""
#define RUNTIME_TABLE(quote) "[plugins." quote "io.containerd.cri.v1.runtime" quote "]"
#define STATS_PERIOD(value) "stats_collect_period = " value
#define HOURLY_STATS STATS_PERIOD("'1h'") " # set by keelctl small-node"
#define TEXT(...) ((const char *) exit_if_null(arena_printf(arena, __VA_ARGS__)))

/* Returns the line at *cursor without the blanks around it, and moves past it. NULL at the end. */
static const char *next_line(Arena *arena, const char **cursor) {
        const char *line = *cursor, *end = strchrnul(line, '\n');

        if (*line == '\0')
                return NULL;
        *cursor = *end ? end + 1 : end;
        return text_trim(exit_if_null(arena_printf(arena, "%.*s", (int) strcspn(line, "\r\n"), line)));
}

/* The start of the first line that is as wanted apart from the blanks around it, or NULL. */
static const char *find_line(Arena *arena, const char *text, const char *wanted) {
        for (const char *start = text, *line; (line = next_line(arena, &text)); start = text)
                if (streq(line, wanted))
                        return start;
        return NULL;
}

/* The text without the first line that find_line() finds. */
static const char *remove_line(Arena *arena, const char *text, const char *unwanted) {
        const char *start = find_line(arena, text, unwanted), *rest = start;

        if (!start)
                return text;
        (void) next_line(arena, &rest);
        return TEXT("%.*s%s", (int) (start - text), text, rest);
}

/* position points into the text. */
static const char *insert(Arena *arena, const char *text, const char *position, const char *addition) {
        return TEXT("%.*s%s%s", (int) (position - text), text, addition, position);
}

/* Maps each table's header in a dump to its keys, and those to their values in TOML. A zero value is left
 * out, since it means the same as no value. */
static json_t *read_dump(Arena *arena, const char *dump) {
        json_t *tables = json_object(), *table = json_ensure_object(tables, "");

        for (const char *line; (line = next_line(arena, &dump));) {
                const char *equals = strstr(line, " = ");

                if (line[0] == '[')
                        table = json_ensure_object(tables, line);
                else if (equals && !TEXT_IN(equals + 3, "\"\"", "''", "[]", "0", "false"))
                        (void) json_object_setn_new(table, line, (size_t) (equals - line),
                                                    json_text(equals + 3));
        }
        return tables;
}

static json_t *find_table(const json_t *tables, const char *suffix) {
        FOREACH_JSON_MEMBER(header, table, tables)
                if (endswith(header, suffix))
                        return table;
        return NULL;
}

typedef struct RuntimeHandlerConfig {
        const char *name;
        json_t *settings, *options; /* as in read_dump() */
} RuntimeHandlerConfig;

static void runtime_handler_config_done(RuntimeHandlerConfig *handler) {
        json_decref(handler->settings);
        json_decref(handler->options);
}

static const char *unquote(Arena *arena, const char *value) {
        return strlen(strempty(value)) < 2 ? "" : TEXT("%.*s", (int) strlen(value) - 2, value + 1);
}

static int read_default_handler(Arena *arena, const char *dump, RuntimeHandlerConfig *ret, Error *error) {
        _cleanup_json_ json_t *tables = read_dump(arena, dump);
        const char *type;

        ret->name =
                unquote(arena, json_get_string(find_table(tables, ".containerd]"), "default_runtime_name"));
        ret->settings = json_incref(find_table(tables, TEXT(".runtimes.%s]", ret->name)));
        ret->options =
                json_incref(find_table(tables, TEXT(".runtimes.%s.options]", ret->name))) ?: json_object();

        type = unquote(arena, json_get_string(ret->settings, "runtime_type"));
        if (!streq(type, "io.containerd.runc.v2"))
                return error_set(
                        error, -EOPNOTSUPP,
                        "the default handler \"%s\" has the runtime_type \"%s\", and only io.containerd.runc.v2 can share shims",
                        ret->name, type);
        return 0;
}

/* The table that holds the handlers in this version of the file. */
static const char *handlers_table(Arena *arena, const char *text, Error *error) {
        for (const char *line; (line = next_line(arena, &text)) && line[0] != '[';) {
                const char *value = startswith(line, "version");
                int64_t version = value ? text_number_after(value, "=") : 0;

                if (version >= 2)
                        return TEXT("plugins.\"io.containerd.%s\".containerd.runtimes",
                                    version == 2 ? "grpc.v1.cri" : "cri.v1.runtime");
        }
        error_format(error, 0, "it is in containerd's first format; convert it to version = 2");
        return NULL;
}

static const char *format_table(Arena *arena, const char *name, const json_t *table) {
        const char *text = TEXT("[%s]\n", name);

        FOREACH_JSON_MEMBER(key, value, table)
                text = TEXT("%s  %s = %s\n", text, key, json_string_value(value));
        return text;
}

static const char *append_handler(Arena *arena, const char *text, const char *comment,
                                  const RuntimeHandlerConfig *handler, Error *error) {
        const char *table = handlers_table(arena, text, error);

        if (!table)
                return NULL;
        return TEXT("%s%s%s\n%s%s", text, endswith(text, "\n") ? "" : "\n", comment,
                    format_table(arena, TEXT("%s.%s", table, handler->name), handler->settings),
                    format_table(arena, TEXT("%s.%s.options", table, handler->name), handler->options));
}

const char *containerd_config_remove_small_node(Arena *arena, const char *text) {
        const char *begin, *end;

        text = remove_line(arena, text, HOURLY_STATS);
        begin = strstr(text, BEGIN);
        end = strstr(begin ?: text, END);
        if (!begin || !end)
                return begin || end ? NULL : text;
        (void) next_line(arena, &end);
        return TEXT("%.*s%s", (int) (begin - text), text, end);
}

const char *containerd_config_add_handler(Arena *arena, const char *text, const char *dump, Error *error) {
        _cleanup_(runtime_handler_config_done) RuntimeHandlerConfig handler = {};
        const char *annotations;

        if (read_default_handler(arena, dump, &handler, error) < 0)
                return NULL;

        handler.name = SMALL_NODE_HANDLER;
        annotations = json_get_string(handler.settings, "pod_annotations");
        (void) json_object_set_new(handler.settings, "pod_annotations",
                                   json_sprintf("[" QUOTED_GROUP "%s%s", annotations ? ", " : "]",
                                                annotations ? annotations + 1 : ""));

        text = append_handler(arena, text, BEGIN ", which overwrites these lines", &handler, error);
        return text ? TEXT("%s" END "\n", text) : NULL;
}

const char *containerd_config_add_hourly_stats(Arena *arena, const char *text) {
        const char *table;

        /* "containerd config default" writes the key with no value, and TOML allows a key only once. */
        text = remove_line(arena, remove_line(arena, text, STATS_PERIOD("''")), STATS_PERIOD("\"\""));

        table = find_line(arena, text, RUNTIME_TABLE("'")) ?: find_line(arena, text, RUNTIME_TABLE("\""));
        if (!table)
                return insert(arena, text, strstr(text, END), RUNTIME_TABLE("\"") "\n  " HOURLY_STATS "\n");
        (void) next_line(arena, &table);
        return insert(arena, text, table, "  " HOURLY_STATS "\n");
}

const char *containerd_config_stop_sharing(Arena *arena, const char *text) {
        const char *begin = strstr(text, BEGIN), *end = begin ? strstr(begin, END) : NULL,
                   *group = end ? strstr(begin, QUOTED_GROUP) : NULL, *rest;

        if (!group || group > end)
                return text;
        rest = group + strlen(QUOTED_GROUP);
        return TEXT("%.*s%s", (int) (group - text), text, startswith(rest, ", ") ?: rest);
}

const char *containerd_config_add_default(Arena *arena, const char *text, const char *dump, Error *error) {
        _cleanup_(runtime_handler_config_done) RuntimeHandlerConfig handler = {};

        if (read_default_handler(arena, dump, &handler, error) < 0)
                return NULL;
        return append_handler(
                arena, text, "# containerd's built-in handler, which it forgets once this file has another.",
                &handler, error);
}

bool containerd_dump_lacks_stats_period(Arena *arena, const char *dump) {
        return find_line(arena, dump, STATS_PERIOD("''"));
}

const char *containerd_dump_find_lost(Arena *arena, const char *before, const char *after) {
        _cleanup_json_ json_t *old = read_dump(arena, before), *new = read_dump(arena, after);

        FOREACH_JSON_MEMBER(header, table, old)
                FOREACH_JSON_MEMBER(key, value, table)
                        /* containerd lists the imports in no fixed order. */
                        if (!streq(key, "imports") &&
                            !json_equal(value, json_object_get(json_object_get(new, header), key)))
                                return TEXT("%s %s", header, key);
        return NULL;
}
