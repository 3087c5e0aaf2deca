/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is wrong with a file that a person wrote, collected so that they see all of it at once. */
#pragma once

#include "base/json.h"

typedef enum Severity {
        SEVERITY_WARNING, /* the object is used all the same */
        SEVERITY_REFUSAL, /* the object is valid, but keelet will not run or apply it */
        SEVERITY_ERROR,   /* the file is not valid */
        SEVERITY_COUNT,
} Severity;

typedef struct Problem {
        Severity severity;
        unsigned document;    /* the index of the document within the file */
        unsigned line;        /* from 1; 0 if unknown */
        char *path;           /* "spec.containers[0].image"; empty for the whole document */
        size_t hidden_length; /* bytes at the path's end that may be secret, and are never shown */
        char *message;
        bool is_repeated_key; /* of which the last value was read */
} Problem;

/* A zeroed Problems is empty. */
typedef struct Problems {
        Problem *items;
        size_t count;
        unsigned seen[SEVERITY_COUNT]; /* also counts problems that were dropped as too many */

        /* Applied to each new problem: the index of the current document, and a prefix for the path. */
        unsigned document;
        char path_prefix[64];
} Problems;

void problems_done(Problems *problems);

/* Build the path with AT(). Returns the new problem, or NULL if there are too many to keep or no memory. */
Problem *problems_add(Problems *problems, Severity severity, const char *path, const char *format, ...)
        _printf_(4, 5);
#define problem_error(problems, ...) ((void) problems_add(problems, SEVERITY_ERROR, __VA_ARGS__))
#define problem_refusal(problems, ...) ((void) problems_add(problems, SEVERITY_REFUSAL, __VA_ARGS__))
#define problem_warning(problems, ...) ((void) problems_add(problems, SEVERITY_WARNING, __VA_ARGS__))

/* Adds all of other's problems to problems, at its current document and prefix. They keep their lines. */
void problems_merge(Problems *problems, const Problems *other);

/* Like problems_merge(), for the problems of an object that is the value of the field at path. */
void problems_merge_at(Problems *problems, const char *path, const Problems *other);

/* Turns the errors about keys that the current document repeats into warnings. */
void problems_allow_repeated_keys(Problems *problems);

/* If the field path is "outer" or lies within it, returns the rest of the path. Else NULL. */
const char *field_path_within(const char *path, const char *outer);

/* Whether a problem of this severity is about the field at path, or one inside or around it. */
bool problems_touch(const Problems *problems, Severity severity, const char *path);

/* Short text that is returned by value: a field's path, a key or a piece of a message. Any two Kubernetes
 * names fit. Longer text is cut and ends in "...". For the path of a file, use FILE_PATH(). */
typedef struct FieldPath {
        char text[512];
} FieldPath;
FieldPath field_path(const char *format, ...) _printf_(1, 2);
#define AT(...) (field_path(__VA_ARGS__).text)

static inline bool problems_have_errors(const Problems *problems) {
        return problems->seen[SEVERITY_ERROR] > 0;
}

const char *severity_to_string(Severity severity);

/* "FILE:LINE: PATH: MESSAGE", without the parts that are unknown. file may be NULL. */
char *problem_format(const Problem *problem, const char *file);
/* The same for a file that holds secrets. The YAML parser's messages may quote the file, so a general one
 * takes their place. */
char *problem_format_without_quotes(const Problem *problem, const char *file);

/* The problems of one severity on one line. NULL if there are none. */
char *problems_join(const Problems *problems, Severity severity);

/* Appends {severity, file, line, field, message, text} for each problem to *array, as json_append() does. */
void problems_append_json(const Problems *problems, const char *file, json_t **array);

void problems_log(const Problems *problems, const char *file);
