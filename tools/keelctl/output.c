/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/output.h"

#include <sys/ioctl.h>

#include "api/quantity.h"
#include "document/yaml-write.h"

#define TERMINAL_WIDTH_MIN 40
#define COLUMN_GAP 2
#define ELASTIC_WIDTH_MIN 12

void *exit_if_null(void *allocated) {
        if (!allocated) {
                (void) fputs("keelctl: out of memory\n", stderr);
                exit(EXIT_FAILURE);
        }
        return allocated;
}

/* Formats text that is safe for a terminal. */
static _printf_(1, 0) char *printable(const char *format, va_list arguments) {
        _cleanup_free_ char *raw = exit_if_null(text_vprintf(format, arguments));

        return exit_if_null(text_printable(raw));
}

/* Evaluates to the printable text of the enclosing function's format and arguments. */
#define FORMATTED(format)                                    \
        ({                                                   \
                va_list _arguments;                          \
                va_start(_arguments, format);                \
                char *_text = printable(format, _arguments); \
                va_end(_arguments);                          \
                _text;                                       \
        })

void say(const char *format, ...) {
        _cleanup_free_ char *text = FORMATTED(format);

        (void) puts(text);
}

void say_to(FILE *out, const char *format, ...) {
        _cleanup_free_ char *text = FORMATTED(format);

        (void) fflush(stdout);
        (void) fprintf(out, "%s\n", text);
}

int complain(int status, const char *format, ...) {
        _cleanup_free_ char *text = FORMATTED(format);

        say_to(stderr, "keelctl: %s", text);
        return status;
}

/* The width of standard output; 0 if that is not a terminal. */
static int terminal_width(void) {
        struct winsize size;

        if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
                return 0;
        return MAX(size.ws_col, TERMINAL_WIDTH_MIN);
}

/* The caller has indented the first line. A word is never broken. */
static void print_wrapped(const char *text, int indent) {
        size_t room = terminal_width() > indent ? (size_t) (terminal_width() - indent) : SIZE_MAX;

        while (strlen(text) > room) {
                const char *space = memrchr(text, ' ', room + 1) ?: strchr(text, ' ');

                if (!space || isempty(space + 1))
                        break;
                printf("%.*s\n%*s", (int) (space - text), text, indent, "");
                text = space + 1;
        }
        (void) puts(text);
}

void say_wrapped(const char *format, ...) {
        _cleanup_free_ char *text = FORMATTED(format);

        print_wrapped(text, 0);
}

static _printf_(1, 2) int print_start(const char *format, ...) {
        _cleanup_free_ char *text = FORMATTED(format);

        return printf("%s", text);
}

void say_field(const char *label, const char *format, ...) {
        _cleanup_free_ char *text = FORMATTED(format);

        print_wrapped(text, print_start("%s%s%*s", label, isempty(label) ? " " : ":",
                                        MAX(14 - (int) strlen(label), 1), ""));
}

void say_heading(const char *heading, const json_t *array) {
        if (json_array_size(array) > 0)
                say("%s:", heading);
}

int print_json(const json_t *json) {
        if (json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) < 0 ||
            putchar('\n') < 0)
                return complain(EXIT_FAILURE, "cannot write the output");
        return EXIT_SUCCESS;
}

int print_yaml(const json_t *json) {
        _cleanup_free_ char *text = exit_if_null(yaml_write(json));

        for (char *rest = text; !isempty(rest);)
                say("%s", strsep(&rest, "\n"));
        return EXIT_SUCCESS;
}

void print_problems(FILE *out, const char *indent, const json_t *problems) {
        FOREACH_JSON(problem, problems)
                say_to(out, "%s%s: %s", indent, text_at(problem, "severity"), text_at(problem, "text"));
}

const char *list_append(Arena *arena, const char *list, const char *item) {
        return arena_printf(arena, "%s%s%s", strempty(list), list ? ", " : "", strempty(item));
}

const char *pairs_format(Arena *arena, const json_t *mapping) {
        const char *text = NULL;

        FOREACH_JSON_MEMBER(key, value, mapping) {
                _cleanup_free_ char *number =
                        json_is_string(value) ? NULL
                                              : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

                text = arena_printf(arena, "%s%s%s=%s", strempty(text), text ? "," : "", key,
                                    strempty(number ?: json_string_value(value)));
        }
        return text ?: "<none>";
}

TimeText age_format(const char *timestamp) {
        static const struct {
                long long seconds;
                char suffix;
        } units[] = { { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' }, { 1, 's' } };
        TimeText age = { "-" };
        size_t unit = 0;
        usec_t then;

        if (timestamp_parse(timestamp, &then) < 0)
                return age;

        long long seconds = MAX(clock_realtime() - then, 0) / USEC_PER_SEC;
        while (unit + 1 < ELEMENTSOF(units) && seconds < 2 * units[unit].seconds)
                unit++;
        (void) TEXT_FORMAT(age.text, "%lli%c", seconds / units[unit].seconds, units[unit].suffix);
        return age;
}

void table_add(Table *table, const char *format, ...) {
        char **cell = exit_if_null(ARRAY_APPEND(table->cells));

        *cell = FORMATTED(format);
}

void table_add_columns(Table *table, const char *const *headings) {
        for (; *headings; headings++, table->n_columns++)
                table_add(table, "%s", *headings);
}

void table_add_bytes(Table *table, int64_t bytes) {
        table_add(table, "%s", bytes_format(bytes).text);
}

void table_add_pod(Table *table, const json_t *pod) {
        const char *namespace = text_at(pod, "namespace");

        if (streq(namespace, "default"))
                table_add(table, "%s", text_at(pod, "name"));
        else
                table_add(table, "%s/%s", namespace, text_at(pod, "name"));
}

/* Cuts out the middle, since the names of one workload's pods differ at the end. */
static void shorten(char *text, size_t width) {
        size_t length = strlen(text), head = (width - 1) / 2, tail = width - 1 - head;

        if (length <= width)
                return;
        text[head] = '~';
        memmove(text + head + 1, text + length - tail, tail + 1);
}

static void fit_to_terminal(Table *table, int *widths) {
        int excess = (int) strlen(strempty(table->indent)) - COLUMN_GAP - terminal_width();
        int *elastic = &widths[table->elastic_column];

        for (size_t column = 0; column < table->n_columns; column++)
                excess += widths[column] + COLUMN_GAP;
        if (table->elastic_column == 0 || terminal_width() == 0 || excess <= 0 ||
            *elastic <= ELASTIC_WIDTH_MIN)
                return;

        *elastic = MAX(*elastic - excess, ELASTIC_WIDTH_MIN);
        for (size_t i = table->elastic_column; i < table->cells.count; i += table->n_columns)
                shorten(table->cells.items[i], (size_t) *elastic);
}

void table_flush(Table *table) {
        int *widths = table->widths;

        assert(table->n_columns > 0 && table->n_columns <= TABLE_COLUMNS_MAX);
        for (size_t i = 0; i < table->cells.count; i++)
                widths[i % table->n_columns] =
                        MAX(widths[i % table->n_columns], (int) strlen(table->cells.items[i]));
        fit_to_terminal(table, widths);

        for (size_t i = 0; i < table->cells.count; i++) {
                size_t column = i % table->n_columns;
                bool is_last = column + 1 == table->n_columns;

                printf("%s%-*s%s", column == 0 ? strempty(table->indent) : "",
                       is_last ? 0 : widths[column] + COLUMN_GAP, table->cells.items[i],
                       is_last ? "\n" : "");
                free(table->cells.items[i]);
        }
        free(TAKE_PTR(table->cells.items));
        table->cells.count = 0;
}
