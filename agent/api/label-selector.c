/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/label-selector.h"

#include "api/metadata.h"

typedef struct Scanner {
        Arena *arena;
        const char *rest;
} Scanner;

static bool take(Scanner *scanner, const char *token) {
        const char *after = startswith(scanner->rest + strspn(scanner->rest, " "), token);

        if (after)
                scanner->rest = after;
        return after;
}

/* Returns "" if no word follows. */
static const char *take_word(Scanner *scanner) {
        const char *start = scanner->rest + strspn(scanner->rest, " ");
        size_t length = strspn(start, ALPHANUMERICS "-_./");

        scanner->rest = start + length;
        return strempty(arena_printf(scanner->arena, "%.*s", (int) length, start));
}

static SelectorOperator take_operator(Scanner *scanner, bool *ret_has_list) {
        static const struct {
                const char *token;
                SelectorOperator operator_;
                bool has_list;
        } operators[] = {
                { "==", SELECT_IN },
                { "=", SELECT_IN },
                { "!=", SELECT_NOT_IN },
                { ">", SELECT_GREATER },
                { "<", SELECT_LESS },
                { "in", SELECT_IN, true },
                { "notin", SELECT_NOT_IN, true },
        };

        for (size_t i = 0; i < ELEMENTSOF(operators); i++)
                if (take(scanner, operators[i].token)) {
                        *ret_has_list = operators[i].has_list;
                        return operators[i].operator_;
                }
        return SELECT_EXISTS;
}

/* "values" must have room for as many values as the text could hold. */
static bool take_requirement(Scanner *scanner, const char **values, Requirement *ret) {
        bool is_negated = take(scanner, "!"), has_list = false;

        *ret = (Requirement){ .key = take_word(scanner), .values.items = values };
        ret->operator_ = is_negated ? SELECT_DOES_NOT_EXIST : take_operator(scanner, &has_list);
        if (ret->operator_ == SELECT_EXISTS || is_negated)
                return true;
        if (has_list && !take(scanner, "("))
                return false;
        do
                values[ret->values.count++] = take_word(scanner);
        while (has_list && take(scanner, ","));
        if (ret->operator_ == SELECT_GREATER || ret->operator_ == SELECT_LESS)
                return text_to_int64(values[0], &(int64_t){ 0 }) >= 0;
        return !has_list || take(scanner, ")");
}

int label_selector_parse(Arena *arena, const char *text, SelectorTerm *ret, Error *error) {
        SelectorTerm term = { .labels.items = arena_new(arena, Requirement, strlen(text) + 1) };
        const char **values = arena_new(arena, const char *, strlen(text) + 1);
        Scanner scanner = { arena, text };
        bool is_valid = true;

        if (arena->exhausted)
                return error_set(error, -ENOMEM, "%m");

        for (bool more = !isempty(text); more; more = is_valid && take(&scanner, ",")) {
                Requirement *requirement = &term.labels.items[term.labels.count++];

                is_valid = take_requirement(&scanner, values, requirement);
                values += requirement->values.count;
        }
        if (arena->exhausted)
                return error_set(error, -ENOMEM, "%m");
        if (!is_valid || scanner.rest[strspn(scanner.rest, " ")] != '\0' || !selector_term_is_valid(&term))
                return error_set(
                        error, -EINVAL,
                        "\"%s\" is not a label selector; write KEY=VALUE, KEY!=VALUE, KEY, !KEY, KEY in (A,B) or KEY notin (A,B), with commas between them",
                        text);
        *ret = term;
        return 0;
}
