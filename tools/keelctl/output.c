/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/output.h"

#include "base/text.h"

#define COLUMNS_MAX 12
#define COLUMN_GAP 2

static _printf_(1, 0) char *printable(const char *format, va_list arguments) {
        _cleanup_free_ char *raw = text_vprintf(format, arguments);
        char *text = raw ? text_printable(raw) : NULL;

        if (!text) {
                (void) fputs("keelctl: out of memory\n", stderr);
                exit(EXIT_FAILURE);
        }
        return text;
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

void say_field(const char *label, const char *format, ...) {
        _cleanup_free_ char *text = FORMATTED(format);

        say("%s%s%*s%s", label, isempty(label) ? " " : ":", MAX(14 - (int) strlen(label), 1), "", text);
}

int print_json(const json_t *json) {
        if (json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) < 0 ||
            putchar('\n') < 0)
                return complain(EXIT_FAILURE, "cannot write the output");
        return EXIT_SUCCESS;
}

void print_problems(FILE *out, const char *indent, const json_t *problems) {
        const json_t *problem;
        size_t index;

        json_array_foreach(problems, index, problem)
                say_to(out, "%s%s: %s", indent, text_at(problem, "severity"), text_at(problem, "text"));
}

void table_add(Table *table, const char *format, ...) {
        char **cell = ARRAY_APPEND(table->cells);

        if (!cell)
                exit(complain(EXIT_FAILURE, "out of memory"));
        *cell = FORMATTED(format);
}

void table_flush(Table *table) {
        int widths[COLUMNS_MAX] = {};

        assert(table->n_columns > 0 && table->n_columns <= COLUMNS_MAX);
        for (size_t i = 0; i < table->cells.count; i++)
                widths[i % table->n_columns] =
                        MAX(widths[i % table->n_columns], (int) strlen(table->cells.items[i]));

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

const json_t *at(const json_t *json, const char *path) {
        for (const char *end; *(end = strchrnul(path, '.')); path = end + 1)
                json = json_object_getn(json, path, (size_t) (end - path));
        return json_object_get(json, path);
}

const char *text_at(const json_t *json, const char *path) {
        return strempty(json_string_value(at(json, path)));
}

long long number_at(const json_t *json, const char *path) {
        return json_integer_value(at(json, path));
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
