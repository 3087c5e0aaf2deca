/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/problems.h"

#include "base/log.h"

#define KEPT_PER_SEVERITY 64U

void problems_done(Problems *problems) {
        FOREACH_ITEM(problem, *problems) {
                free(problem->path);
                free(problem->message);
        }
        free(problems->items);
        *problems = (Problems){};
}

Problem *problems_add(Problems *problems, Severity severity, const char *path, const char *format, ...) {
        _cleanup_free_ char *message = NULL, *full_path = NULL;
        const char *prefix = problems->path_prefix;
        va_list arguments;
        Problem *problem;

        if (++problems->seen[severity] > KEPT_PER_SEVERITY)
                return NULL;

        va_start(arguments, format);
        message = text_vprintf(format, arguments);
        va_end(arguments);
        full_path = text_printf("%s%s%s", prefix, isempty(prefix) || isempty(path) ? "" : ".", path);

        problem = message && full_path ? ARRAY_APPEND(*problems) : NULL;
        if (problem)
                *problem = (Problem){
                        .severity = severity,
                        .document = problems->document,
                        .path = TAKE_PTR(full_path),
                        .message = TAKE_PTR(message),
                };
        return problem;
}

void problems_allow_repeated_keys(Problems *problems) {
        FOREACH_ITEM(problem, *problems)
                if (problem->is_repeated_key && problem->document == problems->document &&
                    problem->severity == SEVERITY_ERROR) {
                        problem->severity = SEVERITY_WARNING;
                        problems->seen[SEVERITY_ERROR]--;
                        problems->seen[SEVERITY_WARNING]++;
                }
}

void problems_merge(Problems *problems, const Problems *other) {
        unsigned seen[SEVERITY_COUNT];

        memcpy(seen, problems->seen, sizeof(seen));
        FOREACH_ITEM(problem, *other) {
                Problem *copy =
                        problems_add(problems, problem->severity, problem->path, "%s", problem->message);

                if (copy) {
                        copy->line = problem->line;
                        copy->hidden_length = problem->hidden_length;
                }
        }
        for (Severity severity = 0; severity < SEVERITY_COUNT; severity++)
                problems->seen[severity] = seen[severity] + other->seen[severity];
}

void problems_merge_at(Problems *problems, const char *path, const Problems *other) {
        size_t length = strlen(problems->path_prefix);

        TEXT_APPEND(problems->path_prefix, "%s%s", length > 0 ? "." : "", path);
        problems_merge(problems, other);
        problems->path_prefix[length] = '\0';
}

const char *field_path_within(const char *path, const char *outer) {
        const char *rest = startswith(path, outer);

        return rest && strchr(".[", rest[0]) ? rest : NULL;
}

bool problems_touch(const Problems *problems, Severity severity, const char *path) {
        FOREACH_ITEM(problem, *problems)
                if (problem->severity == severity &&
                    (field_path_within(path, problem->path) || field_path_within(problem->path, path)))
                        return true;
        return false;
}

FieldPath field_path(const char *format, ...) {
        va_list arguments;
        FieldPath path;

        va_start(arguments, format);
        if (vsnprintf(path.text, sizeof(path.text), format, arguments) >= (int) sizeof(path.text))
                memcpy(path.text + sizeof(path.text) - sizeof("..."), "...", sizeof("..."));
        va_end(arguments);
        return path;
}

const char *severity_to_string(Severity severity) {
        static const char *const names[SEVERITY_COUNT] = { "warning", "refusal", "error" };

        return names[severity];
}

static FieldPath reported_path(const Problem *problem) {
        return field_path("%.*s", (int) (strlen(problem->path) - problem->hidden_length), problem->path);
}

char *problem_format(const Problem *problem, const char *file) {
        FieldPath path = reported_path(problem);
        char line[16] = "";

        if (file && problem->line > 0)
                (void) TEXT_FORMAT(line, ":%u", problem->line);
        return text_printf("%s%s%s%s%s%s", strempty(file), line, file ? ": " : "", path.text,
                           isempty(path.text) ? "" : ": ", problem->message);
}

char *problem_format_without_quotes(const Problem *problem, const char *file) {
        Problem reported = *problem;

        if (isempty(problem->path))
                reported.message =
                        "not valid YAML, or not an object; look for a tab, a repeated key, or a value that needs quotes";
        return problem_format(&reported, file);
}

char *problems_join(const Problems *problems, Severity severity) {
        char *joined = NULL;

        FOREACH_ITEM(problem, *problems) {
                if (problem->severity != severity)
                        continue;

                _cleanup_free_ char *before = joined, *text = problem_format(problem, NULL);
                joined = text_printf("%s%s%s", strempty(before), before ? "; " : "", strempty(text));
        }
        return joined;
}

void problems_append_json(const Problems *problems, const char *file, json_t **array) {
        FOREACH_ITEM(problem, *problems) {
                _cleanup_free_ char *text = problem_format(problem, file);
                json_t *entry = json_build((JsonMembers){
                        { "severity", json_string(severity_to_string(problem->severity)) },
                        { "file", json_text(file) },
                        { "line", problem->line > 0 ? json_integer(problem->line) : NULL },
                        { "field", isempty(reported_path(problem).text)
                                           ? NULL
                                           : json_text(reported_path(problem).text) },
                        { "message", json_text(problem->message) },
                        { "text", json_text(text) },
                });

                json_append(array, entry);
        }
}

void problems_log(const Problems *problems, const char *file) {
        FOREACH_ITEM(problem, *problems) {
                _cleanup_free_ char *text = problem_format(problem, file);

                log_full(problem->severity == SEVERITY_ERROR ? LOG_ERR : LOG_WARNING, 0,
                         LOG_FIELDS("KEELET_FILE", file), "%s", text ?: problem->message);
        }
}
