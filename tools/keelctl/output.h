/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing. Everything goes through here, so that no manifest or runtime can send escapes to a terminal. */
#pragma once

#include "base/arena.h"
#include "keelctl/json-path.h"

/* Prints one line. */
void say(const char *format, ...) _printf_(1, 2);
void say_to(FILE *out, const char *format, ...) _printf_(2, 3);

/* Prints one line on standard error, and returns status. */
int complain(int status, const char *format, ...) _printf_(2, 3);

/* Returns the result of an allocation. If that failed, keelctl says so and exits. */
void *exit_if_null(void *allocated) __attribute__((returns_nonnull));

/* These two break long lines in a terminal, and not in a pipe. The second prints "Label:   text", in the
 * layout of kubectl describe. */
void say_wrapped(const char *format, ...) _printf_(1, 2);
void say_field(const char *label, const char *format, ...) _printf_(2, 3);

/* Prints "Heading:" unless the array that is to follow is empty. */
void say_heading(const char *heading, const json_t *array);

/* Returns the exit status. */
int print_json(const json_t *json);
int print_yaml(const json_t *json);

/* Prints the "text" of each problem, with its severity. */
void print_problems(FILE *out, const char *indent, const json_t *problems);

/* "list, item", in the arena. A NULL list is empty. */
const char *list_append(Arena *arena, const char *list, const char *item);
/* "a=1,b=2" from a mapping of strings, or "<none>". */
const char *pairs_format(Arena *arena, const json_t *mapping);

/* As kubectl shows ages: "45s", "12m", "3h", "9d". */
TimeText age_format(const char *timestamp);

#define TABLE_COLUMNS_MAX 12

typedef struct Table {
        size_t n_columns;
        size_t elastic_column; /* the column to shorten in a narrow terminal; 0 for none */
        const char *indent;
        ARRAY(char *) cells;
        int widths[TABLE_COLUMNS_MAX]; /* they only grow, so that rows which are printed later line up */
} Table;

/* Adds columns with these headings. Call it before adding any row. */
#define TABLE_ADD_COLUMNS(table, ...) table_add_columns(table, (const char *const[]){ __VA_ARGS__, NULL })
void table_add_columns(Table *table, const char *const *headings);
/* Each of these adds the next cell, row by row. */
void table_add(Table *table, const char *format, ...) _printf_(2, 3);
void table_add_bytes(Table *table, int64_t bytes);
/* Adds an object's namespace and name. The default namespace is left out. */
void table_add_pod(Table *table, const json_t *pod);
/* Prints the table and empties it. */
void table_flush(Table *table);
