/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/output.h"

#include <sys/ioctl.h>

#include "base/text.h"
#include "keelctl/json-path.h"

#define TERMINAL_WIDTH_MIN 40

char *printable(const char *format, va_list arguments) {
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

int terminal_width(void) {
        struct winsize size;

        if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
                return 0;
        return MAX(size.ws_col, TERMINAL_WIDTH_MIN);
}

/* The first line is indented already. A word is never broken. */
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

const char *pairs_format(Arena *arena, const json_t *mapping) {
        const char *text = NULL, *key;
        const json_t *value;

        json_object_foreach((json_t *) mapping, key, value) {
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
