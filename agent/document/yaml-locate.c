/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds lines by walking the text a second time, so that a good file pays nothing for them. */
#include <yaml.h>

#include "document/yaml.h"

typedef struct Level {
        size_t path_length;
        bool is_mapping;
        size_t children; /* in a mapping, keys and values both count */
} Level;

typedef struct Walk {
        Problems *problems;
        size_t *matched; /* for each problem, the length of the best path so far plus one */
        unsigned document;
        FieldPath path;
        Level levels[YAML_DEPTH_MAX];
        size_t depth;
} Walk;

static void match_problems(Walk *walk, const yaml_event_t *event) {
        size_t score = strlen(walk->path.text) + 1;

        for (size_t i = 0; i < walk->problems->count; i++) {
                Problem *problem = &walk->problems->items[i];
                const char *rest = startswith(problem->path, walk->path.text);

                if (problem->document != walk->document || score <= walk->matched[i] || !rest)
                        continue;
                if (isempty(walk->path.text) || strchr(".[", rest[0])) {
                        problem->line = (unsigned) event->start_mark.line + 1;
                        walk->matched[i] = score;
                }
        }
}

static void enter_node(Walk *walk, const yaml_event_t *event) {
        if (walk->depth > 0) {
                Level *parent = &walk->levels[walk->depth - 1];
                char *end = walk->path.text + parent->path_length;
                size_t room = sizeof(walk->path.text) - parent->path_length, index = parent->children++;

                if (!parent->is_mapping)
                        (void) text_format(end, room, "[%zu]", index);
                else if (index % 2 == 0 && event->type == YAML_SCALAR_EVENT)
                        (void) text_format(end, room, "%s%s", parent->path_length > 0 ? "." : "",
                                           (const char *) event->data.scalar.value);
        } else
                walk->path.text[0] = '\0';

        match_problems(walk, event);
}

/* Returns false when the walk is over. */
static bool visit(Walk *walk, const yaml_event_t *event) {
        bool opens = event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;

        if (opens || event->type == YAML_SCALAR_EVENT || event->type == YAML_ALIAS_EVENT)
                enter_node(walk, event);

        if (opens && walk->depth == ELEMENTSOF(walk->levels))
                return false;
        if (opens)
                walk->levels[walk->depth++] = (Level){
                        .path_length = strlen(walk->path.text),
                        .is_mapping = event->type == YAML_MAPPING_START_EVENT,
                };
        else if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT)
                walk->depth--;
        else if (event->type == YAML_DOCUMENT_END_EVENT)
                walk->document++;

        return event->type != YAML_STREAM_END_EVENT;
}

void yaml_locate(const char *text, size_t size, Problems *problems) {
        _cleanup_free_ size_t *matched = NULL;
        bool wanted = false;
        yaml_parser_t parser;
        yaml_event_t event;

        FOREACH_ITEM(problem, *problems)
                wanted = wanted || problem->line == 0;
        matched = wanted ? calloc(problems->count, sizeof(size_t)) : NULL;
        if (!matched || !yaml_parser_initialize(&parser))
                return;

        for (size_t i = 0; i < problems->count; i++)
                if (problems->items[i].line > 0)
                        matched[i] = SIZE_MAX;

        Walk walk = { .problems = problems, .matched = matched };

        yaml_parser_set_input_string(&parser, (const unsigned char *) text, size);
        for (bool more = true; more && yaml_parser_parse(&parser, &event); yaml_event_delete(&event))
                more = visit(&walk, &event);
        yaml_parser_delete(&parser);
}
