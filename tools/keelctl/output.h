/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing. Everything goes through here, so that no manifest or runtime can send escapes to a terminal. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/json.h"

/* Safe for a terminal. Exits when out of memory. */
char *printable(const char *format, va_list arguments) _printf_(1, 0);

/* One line. */
void say(const char *format, ...) _printf_(1, 2);
void say_to(FILE *out, const char *format, ...) _printf_(2, 3);

/* One line on standard error. Returns status. */
int complain(int status, const char *format, ...) _printf_(2, 3);

/* Of standard output; 0 if that is no terminal. */
int terminal_width(void);

/* These two break long lines in a terminal, and not in a pipe. The second prints "Label:   text", in the
 * layout of kubectl describe. */
void say_wrapped(const char *format, ...) _printf_(1, 2);
void say_field(const char *label, const char *format, ...) _printf_(2, 3);

/* Returns the exit status. */
int print_json(const json_t *json);

/* Prints the "text" of each problem, with its severity. */
void print_problems(FILE *out, const char *indent, const json_t *problems);

/* "a=1,b=2" from a mapping of strings, or "<none>". */
const char *pairs_format(Arena *arena, const json_t *mapping);

/* As kubectl shows ages: "45s", "12m", "3h", "9d". */
TimeText age_format(const char *timestamp);
