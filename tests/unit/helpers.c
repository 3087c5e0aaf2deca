/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"

#include <inttypes.h>

#include "base/file.h"
#include "document/document.h"
#include "document/yaml.h"

void expect_int_at(const char *label, int64_t actual, int64_t expected, const char *file, int line) {
        if (actual == expected)
                return;
        print_error("%s: got %" PRIi64 ", expected %" PRIi64 "\n", label, actual, expected);
        _fail(file, line);
}

void expect_text_at(const char *label, const char *actual, const char *expected, const char *file,
                    int line) {
        if (streq(actual, expected))
                return;
        print_error("%s: got \"%s\", expected \"%s\"\n", label, actual ?: "(null)", expected ?: "(null)");
        _fail(file, line);
}

void expect_json_at(const char *label, const json_t *actual, const char *expected, const char *file,
                    int line) {
        const size_t flags = JSON_ENCODE_ANY | JSON_SORT_KEYS;
        _cleanup_free_ char *quoted = strdup(expected), *actual_text = NULL, *expected_text = NULL;
        _cleanup_json_ json_t *parsed = NULL;

        assert_non_null(quoted);
        for (char *p = quoted; (p = strchr(p, '\''));)
                *p = '"';
        parsed = json_loads(quoted, JSON_DECODE_ANY, NULL);
        assert_non_null(parsed);

        actual_text = json_dumps(actual, flags);
        expected_text = json_dumps(parsed, flags);
        expect_text_at(label, actual_text, expected_text, file, line);
}

static void print_problems(const Problems *problems) {
        FOREACH_ITEM(problem, *problems)
                print_error("found %s on line %u at \"%s\": %s\n", severity_to_string(problem->severity),
                            problem->line, problem->path, problem->message);
}

void expect_problem(const Problems *problems, Severity severity, const char *path, unsigned line,
                    const char *words) {
        FOREACH_ITEM(problem, *problems)
                if (problem->severity == severity && streq(problem->path, path) &&
                    (line == 0 || problem->line == line) && strstr(problem->message, words))
                        return;
        print_problems(problems);
        fail_msg("no %s on line %u at \"%s\" says \"%s\"", severity_to_string(severity), line, path, words);
}

void expect_problem_count(const Problems *problems, size_t count) {
        if (problems->count == count)
                return;
        print_problems(problems);
        fail_msg("%zu problems, expected %zu", problems->count, count);
}

static void expect_no_errors(const Problems *problems, const char *input) {
        if (!problems_have_errors(problems))
                return;
        print_problems(problems);
        fail_msg("not valid: %s", input);
}

static void keep_pod(const json_t *object, Problems *problems, void *userdata) {
        PodSpec **spec = userdata;

        assert_null(*spec);
        *spec = pod_spec_decode(object, problems);
}

PodSpec *pod_decode_text(const char *text, Problems *problems) {
        PodSpec *spec = NULL;

        (void) document_for_each(text, strlen(text), problems, keep_pod, &spec);
        return spec;
}

PodSpec *pod_decode_spec(const char *fields, Problems *problems) {
        _cleanup_free_ char *text =
                text_printf("apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {%s}\n", fields);

        assert_non_null(text);
        return pod_decode_text(text, problems);
}

void expect_pod_finding(const PodFinding *finding, Severity severity) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_decode_spec(finding->spec, &problems);

        expect_problem(&problems, severity, finding->path, 0, finding->words);
        expect_problem_count(&problems, 1);
        expect_int(finding->spec, !spec, severity == SEVERITY_ERROR);
        if (!spec)
                return;
        expect_int(finding->spec, !spec->refusal, severity == SEVERITY_WARNING);
        expect_int(finding->spec, spec->warnings.count, severity == SEVERITY_WARNING);
        assert_non_null(startswith(spec->refusal ?: spec->warnings.items[0], finding->path));
}

Config *config_decode_settings(const char *settings, Problems *problems) {
        _cleanup_free_ char *text = text_printf(
                "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n%s\n", settings);
        Config *config = config_new();

        assert_true(text && config);
        (void) document_for_each(text, strlen(text), problems, config_decode, config);
        return config;
}

static void keep_policy(const json_t *written, Problems *problems, void *userdata) {
        _cleanup_(policy_object_unrefp) PolicyObject *object = NULL;

        if (kind_of(written) < KIND_POD)
                object = policy_object_decode(written, NULL, problems);
        else
                kind_report_unsupported(written, problems);
        if (object)
                assert_int_equal(local_policy_add(userdata, object, problems), 0);
}

LocalPolicy policy_decode_text(const char *text, Problems *problems) {
        LocalPolicy policy = {};

        (void) document_for_each(text, strlen(text), problems, keep_policy, &policy);
        local_policy_sort(&policy);
        return policy;
}

PodSpec *pod_from_text(const char *text) {
        _cleanup_(problems_done) Problems problems = {};
        PodSpec *spec = pod_decode_text(text, &problems);

        expect_no_errors(&problems, text);
        assert_non_null(spec);
        return spec;
}

PodSpec *pod_from_spec(const char *fields) {
        _cleanup_(problems_done) Problems problems = {};
        PodSpec *spec = pod_decode_spec(fields, &problems);

        expect_no_errors(&problems, fields);
        assert_non_null(spec);
        return spec;
}

Config *config_from_settings(const char *settings) {
        _cleanup_(problems_done) Problems problems = {};
        Config *config = config_decode_settings(settings, &problems);

        expect_no_errors(&problems, settings);
        return config;
}

LocalPolicy policy_from_text(const char *text) {
        _cleanup_(problems_done) Problems problems = {};
        LocalPolicy policy = policy_decode_text(text, &problems);

        expect_no_errors(&problems, text);
        return policy;
}

char *text_repeat(const char *before, const char *middle, size_t count, const char *after) {
        char *text = malloc(strlen(before) + count * strlen(middle) + strlen(after) + 1), *end;

        assert_non_null(text);
        end = stpcpy(text, before);
        while (count-- > 0)
                end = stpcpy(end, middle);
        (void) stpcpy(end, after);
        return text;
}

json_t *json_from_text(const char *text) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *documents = yaml_parse(text, strlen(text), &problems);

        expect_problem_count(&problems, 0);
        return json_incref(json_array_get(documents, 0));
}

int scratch_enter(void **state) {
        *state = text_printf("%s/keelet-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

int scratch_leave(void **state) {
        _cleanup_free_ char *path = *state;

        return chdir("/") ?: directory_remove(path);
}
