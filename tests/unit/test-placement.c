/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/match.h"
#include "document/yaml.h"
#include "helpers.h"

#define REQUIRED(text) \
        "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {" text "}}}, "
#define TERMS(text) REQUIRED("nodeSelectorTerms: [" text "]")
#define LABEL(text) TERMS("{matchExpressions: [{" text "}]}")
#define NODE_FIELD(text) TERMS("{matchFields: [{" text "}]}")
#define TERMS_PATH \
        "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

/* Decodes without validating, so that what is not valid gets through. */
static Placement placement_from_text(Arena *arena, const char *text) {
        const Field fields[] = {
                FIELD("nodeSelector", parse_string_map, Placement, node_selector),
                FIELD_INLINE("affinity", affinity_fields),
                FIELD_ARRAY("tolerations", Placement, tolerations, parse_object,
                            .detail = toleration_fields),
                {},
        };
        _cleanup_(problems_done) Problems problems = {};
        const char *yaml = arena_printf(arena, "{%s}", text);
        _cleanup_json_ json_t *documents = yaml_parse(yaml, strlen(yaml), &problems);
        Placement placement = {};

        schema_decode(&(Decoder){ arena, &problems, SEVERITY_ERROR }, fields, json_array_get(documents, 0),
                      &placement);
        expect_problem_count(&problems, 0);
        return placement;
}

static void test_validate(void **state) {
        static const struct {
                const char *text, *path, *words;
        } cases[] = {
                { "" },
                { "nodeSelector: {example.com/a: b, c: ''}" },
                { "nodeSelector: {a: 'b c'}", "spec.nodeSelector.a", "63" },
                { "affinity: {nodeAffinity: {}}" },
                { REQUIRED(""), TERMS_PATH, "add one" },
                { TERMS(""), TERMS_PATH, "add one" },
                { TERMS("{}") },
                { LABEL("key: a, operator: In, values: ['']") },
                { LABEL("operator: Exists"), TERMS_PATH "[0].matchExpressions[0].key", "domain/" },
                { LABEL("key: a"), TERMS_PATH "[0].matchExpressions[0].operator", "required" },
                { LABEL("key: a, operator: NotIn"), TERMS_PATH "[0].matchExpressions[0].values",
                  "at least one" },
                { LABEL("key: a, operator: Exists, values: [b]"),
                  TERMS_PATH "[0].matchExpressions[0].values", "remove" },
                { LABEL("key: a, operator: Gt"), TERMS_PATH "[0].matchExpressions[0].values",
                  "exactly one" },
                { LABEL("key: a, operator: In, values: [b, -c]"),
                  TERMS_PATH "[0].matchExpressions[0].values", "63" },
                { NODE_FIELD("key: metadata.name, operator: In, values: [a]") },
                { NODE_FIELD("key: a, operator: In, values: [a]"), TERMS_PATH "[0].matchFields[0].key",
                  "metadata.name" },
                { NODE_FIELD("key: metadata.name, operator: Exists"),
                  TERMS_PATH "[0].matchFields[0].operator", "NotIn" },
                { NODE_FIELD("key: metadata.name, operator: In, values: [a, b]"),
                  TERMS_PATH "[0].matchFields[0].values", "exactly one" },
                { "tolerations: [{operator: Exists}, {key: a}, {key: a, value: b, effect: NoExecute}]" },
                { "tolerations: [{key: a}, {}]", "spec.tolerations[1].operator", "Exists" },
                { "tolerations: [{key: a/b/c}]", "spec.tolerations[0].key", "63" },
                { "tolerations: [{key: a, value: b/c}]", "spec.tolerations[0].value", "63" },
                { "tolerations: [{key: a, operator: Exists, value: b}]", "spec.tolerations[0].value",
                  "remove" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                _cleanup_(problems_done) Problems problems = {};
                Placement placement = placement_from_text(&arena, c->text);

                placement_validate(&placement, "spec", &problems);
                expect_int(c->text, (int64_t) problems.count, c->path != NULL);
                if (c->path)
                        expect_problem(&problems, SEVERITY_ERROR, c->path, 0, c->words);
        }
}

static void test_selects(void **state) {
        static StringPair labels[] = { { "zone", "a" }, { "cores", "8" }, { "empty", "" } };
        static const struct {
                const char *text;
                bool selects;
        } cases[] = {
                { "", true },
                { "nodeSelector: {zone: a, empty: ''}", true },
                { "nodeSelector: {zone: a, cores: '9'}", false },
                { "nodeSelector: {other: ''}", false },
                { LABEL("key: zone, operator: In, values: [b, a]"), true },
                { LABEL("key: other, operator: In, values: ['']"), false },
                { LABEL("key: zone, operator: NotIn, values: [a]"), false },
                { LABEL("key: other, operator: NotIn, values: [a]"), true },
                { LABEL("key: empty, operator: Exists"), true },
                { LABEL("key: other, operator: Exists"), false },
                { LABEL("key: empty, operator: DoesNotExist"), false },
                { LABEL("key: other, operator: DoesNotExist"), true },
                { LABEL("key: cores, operator: Gt, values: ['7']"), true },
                { LABEL("key: cores, operator: Gt, values: ['8']"), false },
                { LABEL("key: cores, operator: Lt, values: ['10']"), true },
                { LABEL("key: cores, operator: Lt, values: [many]"), false },
                { LABEL("key: zone, operator: Lt, values: ['10']"), false },
                { LABEL("key: other, operator: Lt, values: ['10']"), false },
                { LABEL("key: cores, operator: Gt"), false },
                { LABEL("key: zone, operator: NotIn"), false },
                { NODE_FIELD("key: metadata.name, operator: In, values: [node]"), true },
                { NODE_FIELD("key: metadata.name, operator: NotIn, values: [node]"), false },
                { NODE_FIELD("key: metadata.uid, operator: In, values: [node]"), false },
                { REQUIRED(""), false },
                { TERMS("{}"), false },
                { TERMS("{}, {matchExpressions: [{key: zone, operator: Exists}]}"), true },
                { TERMS("{matchExpressions: [{key: zone, operator: Exists}, {key: other, operator: Exists}]}"),
                  false },
                { LABEL("key: zone, operator: Exists") "nodeSelector: {zone: b}", false },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                Placement placement = placement_from_text(&arena, c->text);

                expect_int(c->text,
                           placement_selects(&placement, "node", &(StringMap){ labels, ELEMENTSOF(labels) }),
                           c->selects);
        }
}

static void test_tolerates(void **state) {
        static const struct {
                const char *text, *value;
                bool tolerates;
        } cases[] = {
                { "", "v", false },
                { "tolerations: [{operator: Exists}]", "v", true },
                { "tolerations: [{operator: Exists, effect: NoSchedule}]", "v", false },
                { "tolerations: [{key: k, operator: Exists, effect: NoExecute}]", "v", true },
                { "tolerations: [{key: other, operator: Exists}]", "v", false },
                { "tolerations: [{key: k, value: w}, {key: k, value: v}]", "v", true },
                { "tolerations: [{key: k}]", "v", false },
                { "tolerations: [{key: k}]", "", true },
                { "tolerations: [{key: k}]", NULL, true },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                Placement placement = placement_from_text(&arena, c->text);

                expect_int(c->text,
                           placement_tolerates(&placement, &(Taint){ "k", c->value, EFFECT_NO_EXECUTE }),
                           c->tolerates);
        }
}

static void test_taint_validate(void **state) {
        _cleanup_(problems_done) Problems problems = {};

        taint_validate(&(Taint){ "k", NULL, EFFECT_NO_SCHEDULE }, "good", &problems);
        taint_validate(&(Taint){ NULL, "v", EFFECT_NO_SCHEDULE }, "t[0]", &problems);
        taint_validate(&(Taint){ "k", "v", EFFECT_ANY }, "t[1]", &problems);
        expect_problem_count(&problems, 2);
        expect_problem(&problems, SEVERITY_ERROR, "t[0].key", 0, "63");
        expect_problem(&problems, SEVERITY_ERROR, "t[1].effect", 0, "NoSchedule");
}

typedef struct ParseCase {
        const char *text, *parsed, *words;
} ParseCase;

static void expect_parsed(const ParseCase *c, int result, const char *parsed, const Error *error) {
        expect_int(c->text, result, c->words ? -EINVAL : 0);
        if (!c->words)
                expect_text(c->text, parsed, c->parsed);
        else if (!strstr(error->message, c->words))
                expect_text(c->text, error->message, c->words);
}

static void test_taints_parse(void **state) {
        static const ParseCase cases[] = {
                { "", "" },
                { "a.io/k=v:NoSchedule,k:NoExecute,k=:PreferNoSchedule",
                  "(a.io/k v NoSchedule)(k - NoExecute)(k - PreferNoSchedule)" },
                { "k=v", .words = "has no effect" },
                { "k:", .words = "the effect" },
                { "k:noschedule", .words = "the effect" },
                { "k:NoSchedule:NoExecute", .words = "the effect" },
                { "=v:NoSchedule", .words = "the key" },
                { "k=v=w:NoSchedule", .words = "the value" },
                { "k=v:NoSchedule,k=w:NoSchedule", .words = "twice" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                const char *parsed = "";
                TaintList taints = {};
                Error error;
                int r = taints_parse(&arena, c->text, &taints, &error);

                FOREACH_ITEM(taint, taints)
                        parsed = arena_printf(&arena, "%s(%s %s %s)", parsed, taint->key,
                                              taint->value ?: "-", taint_effect_names[taint->effect]);
                expect_parsed(c, r, parsed, &error);
        }
}

static void test_node_label_check(void **state) {
        static const struct {
                StringPair label;
                const char *words; /* NULL if it is valid */
        } cases[] = {
                { { "a", "" } },
                { { "topology.kubernetes.io/zone", "z" } },
                { { "node.kubernetes.io/a", "" } },
                { { "x.kubelet.kubernetes.io/a", "" } },
                { { "notk8s.io/a", "" } },
                { { "k8s.io", "" } },
                { { "", "a" }, "the key" },
                { { "a", "b=c" }, "the value" },
                { { "node-role.kubernetes.io/worker", "" }, "may not" },
                { { "node-restriction.kubernetes.io/a", "b" }, "may not" },
                { { "mynode.kubernetes.io/a", "b" }, "may not" },
                { { "kubernetes.io/role", "b" }, "may not" },
                { { "x.k8s.io/a", "b" }, "may not" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Error error = {};

                expect_int(c->label.key, node_label_check(&c->label, &error), c->words ? -EINVAL : 0);
                assert_non_null(strstr(error.message, strempty(c->words)));
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_validate),     cmocka_unit_test(test_selects),
                cmocka_unit_test(test_tolerates),    cmocka_unit_test(test_taint_validate),
                cmocka_unit_test(test_taints_parse), cmocka_unit_test(test_node_label_check),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
