/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unit tests share. Whatever goes wrong in here fails the running test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "admission/local-policy.h"
#include "api/pod/spec.h"
#include "base/text.h"
#include "config/apply.h"

/* A table, for FOREACH_ITEM(). */
#define CASES(table) ((ARRAY(typeof((table)[0]))){ (table), ELEMENTSOF(table) })

/* A failure names the label, which is how a table's row is found. Text may be NULL. */
#define expect_int(label, actual, expected) expect_int_at(label, actual, expected, __FILE__, __LINE__)
#define expect_text(label, actual, expected) expect_text_at(label, actual, expected, __FILE__, __LINE__)
/* The expected JSON has ' in place of ". */
#define expect_json(label, actual, expected) expect_json_at(label, actual, expected, __FILE__, __LINE__)

void expect_int_at(const char *label, int64_t actual, int64_t expected, const char *file, int line);
void expect_text_at(const char *label, const char *actual, const char *expected, const char *file, int line);
void expect_json_at(const char *label, const json_t *actual, const char *expected, const char *file,
                    int line);

/* Some problem has this severity and path, and these words in its message. Line 0 matches any line. */
void expect_problem(const Problems *problems, Severity severity, const char *path, unsigned line,
                    const char *words);
void expect_problem_count(const Problems *problems, size_t count);

/* From one YAML document. */
json_t *json_from_text(const char *text);

/* Each takes YAML, and returns what it decoded even if there are problems. A pod may then be NULL. */
PodSpec *pod_decode_text(const char *text, Problems *problems);
/* A pod named "p". The fields are in flow style, without the braces around them. */
PodSpec *pod_decode_spec(const char *fields, Problems *problems);
/* The settings start on line 3, after apiVersion and kind. */
Config *config_decode_settings(const char *settings, Problems *problems);
LocalPolicy policy_decode_text(const char *text, Problems *problems);

typedef struct PodFinding {
        const char *spec, *path, *words;
} PodFinding;

/* The spec has this problem and no other. An error gives no pod, a refusal one that must not run, and a
 * warning one that may. */
void expect_pod_finding(const PodFinding *finding, Severity severity);

/* Decoders for input that must have no errors. */
PodSpec *pod_from_text(const char *text);
PodSpec *pod_from_spec(const char *fields);
Config *config_from_settings(const char *settings);
LocalPolicy policy_from_text(const char *text);

/* Pieces of a spec, for pod_from_spec(). */
#define CONTAINERS(...) "containers: [" __VA_ARGS__ "], "
#define INIT_CONTAINERS(...) "initContainers: [" __VA_ARGS__ "], "
#define CONTAINER(name, resources) "{name: " name ", image: i, resources: {" resources "}}, "
#define SIDECAR(name, resources) \
        "{name: " name ", image: i, restartPolicy: Always, resources: {" resources "}}, "
#define REQUESTS(list) "requests: {" list "}, "
#define LIMITS(list) "limits: {" list "}, "
#define POD_LEVEL(resources) "resources: {" resources "}, "
#define ONE_CONTAINER(resources) CONTAINERS(CONTAINER("a", resources))

/* Documents, for policy_from_text(). Each is one line. */
#define POLICY(version, kind, name, fields) \
        "--- {apiVersion: " version ", kind: " kind ", metadata: {name: " name "}, " fields "}\n"
#define RUNTIME_CLASS(name, fields) POLICY("node.k8s.io/v1", "RuntimeClass", name, fields)
#define PRIORITY_CLASS(name, fields) POLICY("scheduling.k8s.io/v1", "PriorityClass", name, fields)
#define LIMIT_RANGE(items) POLICY("v1", "LimitRange", "range", "spec: {limits: [" items "]}")
#define QUOTA(spec) POLICY("v1", "ResourceQuota", "quota", "spec: {" spec "}")

/* Before, then count times the middle, then after. */
char *text_repeat(const char *before, const char *middle, size_t count, const char *after);

/* Runs a test in a new directory, whose path is its *state. */
#define IN_SCRATCH_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)
int scratch_enter(void **state);
int scratch_leave(void **state);
