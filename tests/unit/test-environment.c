/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "model/environment.h"

static void test_expansion(void **state) {
        static const struct {
                const char *text, *expanded;
        } cases[] = {
                { "", "" },
                { "$(A)", "1" },
                { "x$(A)$(AB)y", "x12y" },
                { "<$(EMPTY)>", "<>" },
                { "$(UNSET)", "$(UNSET)" },
                { "$(a)", "$(a)" },
                { "$()", "$()" },
                { "$(REF)", "$(A)" },
                { "$$", "$" },
                { "$$(A)", "$(A)" },
                { "$$$(A)", "$1" },
                { "a$$b", "a$b" },
                { "$A ${A} $", "$A ${A} $" },
                { "$(A", "$(A" },
                { "$(A) $(A $$", "1 $(A $" },
                { "$($(A))", "$($(A))" },
        };
        StringPair pairs[] = { { "AB", "2" }, { "A", "1" }, { "EMPTY", "" }, { "REF", "$(A)" } };
        StringMap environment = { pairs, ELEMENTSOF(pairs) };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(c, CASES(cases))
                expect_text(c->text, environment_expand(&arena, &environment, c->text), c->expanded);
}

static void test_expansion_ends_at_the_longest_argument(void **state) {
        _cleanup_free_ char *value = text_repeat("", "x", 128 * KIB - 1, "");
        StringMap environment = { &(StringPair){ "A", value }, 1 };
        _cleanup_(arena_done) Arena arena = {};

        assert_true(streq(environment_expand(&arena, &environment, "$(A)"), value));
        assert_null(environment_expand(&arena, &environment, "$(A)x"));
}

static void test_build(void **state) {
        static const StringPair expected[] = {
                { "EARLY", "$(A)" }, { "A", "1+2" },     { "B", "1" },
                { "NONE", "" },      { "NOTE", "$(A)" }, { "USES", "$(A)!" },
        };
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_text(
                "apiVersion: v1\nkind: Pod\nmetadata: {name: p, annotations: {note: $(A)}}\n"
                "spec: {containers: [{name: a, image: i, env: ["
                "  {name: EARLY, value: $(A)}, {name: A, value: '1'}, {name: B, value: $(A)},"
                "  {name: A, value: $(A)+2}, {name: NONE},"
                "  {name: NOTE, valueFrom: {fieldRef: {fieldPath: \"metadata.annotations['note']\"}}},"
                "  {name: USES, value: $(NOTE)!}]}]}");
        _cleanup_(arena_done) Arena arena = {};
        StringMap built;

        assert_int_equal(environment_build(&arena, spec, spec->containers.items, &(PodAddresses){}, &built),
                         0);
        assert_int_equal(built.count, ELEMENTSOF(expected));
        FOREACH_ITEM(pair, CASES(expected))
                expect_text(pair->key, string_map_get(&built, pair->key), pair->value);
}

static void test_build_stops_a_value_that_keeps_doubling(void **state) {
        _cleanup_free_ char *fields =
                text_repeat("containers: [{name: a, image: i, env: [{name: A, value: x}",
                            ", {name: A, value: $(A)$(A)}", 20, "]}]");
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(fields);
        _cleanup_(arena_done) Arena arena = {};
        StringMap built;

        assert_int_equal(environment_build(&arena, spec, spec->containers.items, &(PodAddresses){}, &built),
                         -E2BIG);
}

static void test_fields(void **state) {
        static const StringPair cases[] = {
                { "metadata.name", "p" },
                { "metadata.namespace", "default" },
                { "metadata.uid", "u" },
                { "spec.nodeName", "node" },
                { "status.hostIP", "192.0.2.1" },
                { "status.podIP", "192.0.2.2" },
                { "metadata.labels['app']", "web" },
                { "metadata.labels['ap']", "" },
                { "metadata.annotations['app']", "" },
        };
        static const char *const unknown[] = { "", "status.phase", "metadata.labels", "metadata.labels[app]",
                                               "metadata.labels[']" };
        const PodAddresses addresses = { .host_ip = "192.0.2.1", .pod_ip = "192.0.2.2" };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_text(
                        AT("apiVersion: v1\nkind: Pod\nmetadata: {name: p, uid: u, labels: {app: web}}\n"
                           "spec: {nodeName: node, containers: [{name: a, image: i,"
                           "  env: [{name: A, valueFrom: {fieldRef: {fieldPath: \"%s\"}}}]}]}",
                           c->key));
                StringMap built;

                assert_int_equal(environment_build(&arena, spec, spec->containers.items, &addresses, &built),
                                 0);
                expect_text(c->key, string_map_get(&built, "A"), c->value);
        }
        FOREACH_ITEM(path, CASES(unknown))
                expect_int(*path, environment_field_is_known(*path), false);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_expansion),
                cmocka_unit_test(test_expansion_ends_at_the_longest_argument),
                cmocka_unit_test(test_build),
                cmocka_unit_test(test_build_stops_a_value_that_keeps_doubling),
                cmocka_unit_test(test_fields),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
