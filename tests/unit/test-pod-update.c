/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways in which an assigned pod's spec changes while it runs. */
#include "helpers.h"

#define PLAIN ONE_CONTAINER("")
#define EPHEMERAL(fields) "ephemeralContainers: [{name: e, image: i, " fields "}], "
#define E0 "spec.ephemeralContainers[0]"

static PodSpec *assigned(const char *fields) {
        _cleanup_free_ char *text = text_printf("{metadata: {name: p, uid: u}, spec: {%s}}", fields);
        _cleanup_json_ json_t *object = json_from_text(text);

        return pod_spec_decode_assigned(object);
}

static void test_ephemeral_containers_come_last(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = assigned(EPHEMERAL(
                "targetContainerName: a, resources: {}") PLAIN INIT_CONTAINERS(CONTAINER("i", "")));
        const ContainerSpec *e = pod_spec_find_container(spec, "e");

        assert_null(spec->refusal);
        assert_true(spec->containers.count == 2 && e == &spec->all_containers.items[2]);
        assert_true(e->kind == CONTAINER_EPHEMERAL && e->pull_policy == PULL_ALWAYS);
        assert_string_equal(e->target_name, "a");
        assert_string_equal(pod_container_path(spec, e).text, E0);
}

static void test_a_container_as_written(void **state) {
        static const StringPair cases[] = {
                { "i", "{'name': 'i', 'image': 'i', 'resources': {}}" },
                { "b", "{'name': 'b', 'image': 'i', 'resources': {'limits': {'cpu': 1}}}" },
                { "e", "{'name': 'e', 'image': 'i', 'tty': true}" },
        };
        _cleanup_(pod_spec_unrefp) PodSpec *spec = assigned(INIT_CONTAINERS(CONTAINER("i", "")) CONTAINERS(
                CONTAINER("a", "") CONTAINER("b", LIMITS("cpu: 1"))) EPHEMERAL("tty: true"));

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *json =
                        container_spec_json(spec, pod_spec_find_container(spec, c->key));

                expect_json(c->key, json, c->value);
        }
}

static void test_same_resources(void **state) {
        static const struct {
                const char *spec;
                bool same;
        } cases[] = {
                { ONE_CONTAINER(REQUESTS("cpu: 1000m") LIMITS("cpu: 1")) EPHEMERAL(""), true },
                { ONE_CONTAINER(REQUESTS("cpu: 500m") LIMITS("cpu: 1")), false },
                { ONE_CONTAINER(REQUESTS("cpu: 1")), false },
                { ONE_CONTAINER(LIMITS("cpu: 1")) POD_LEVEL(LIMITS("cpu: 1")), false },
                { CONTAINERS(CONTAINER("a", LIMITS("cpu: 1")) CONTAINER("b", "")), false },
        };
        _cleanup_(pod_spec_unrefp) PodSpec *spec = assigned(ONE_CONTAINER(LIMITS("cpu: 1")));

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *other = assigned(c->spec);

                expect_int(c->spec, pod_specs_same_resources(spec, other), c->same);
                expect_int(c->spec, pod_specs_same_resources(other, spec), c->same);
        }
}

static void test_revise(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *admitted =
                assigned(ONE_CONTAINER(REQUESTS("cpu: 1")) INIT_CONTAINERS(SIDECAR("s", "")));
        _cleanup_(pod_spec_unrefp) PodSpec *latest = assigned(
                "containers: [{name: a, image: new, resources: {limits: {cpu: 2}}}], activeDeadlineSeconds: 5," INIT_CONTAINERS(
                        SIDECAR("s", REQUESTS("memory: 1Gi"))) EPHEMERAL(""));

        admitted->runtime_handler = "kata";
        for (int keep_resources = 0; keep_resources <= 1; keep_resources++) {
                _cleanup_(pod_spec_unrefp) PodSpec *revised =
                                                           pod_spec_revise(latest, admitted, keep_resources),
                                                   *copy = pod_spec_copy(revised);

                assert_true(revised->assigned && !revised->refusal);
                assert_string_equal(revised->runtime_handler, "kata");
                assert_string_equal(revised->regular_containers.items[0].image, "new");
                assert_true(revised->ephemeral_containers.count == 1 &&
                            revised->deadline_seconds.value == 5);
                assert_true(pod_specs_same_resources(revised, keep_resources ? admitted : latest));
                assert_true(pod_specs_same_resources(copy, revised)); /* so its JSON agrees */
        }
}

#define CLAIMING(cpu)                                           \
        "resourceClaims: [{name: gpu, resourceClaimName: c}], " \
        "containers: [{name: a, image: i, resources: {claims: [{name: gpu}], requests: {cpu: " cpu "}}}]"

static void test_a_deferred_resize_keeps_the_claims(void **state) {
        _cleanup_(pod_spec_unrefp)
                PodSpec *admitted = assigned(CLAIMING("1")),
                        *latest = assigned(CLAIMING("2")),
                        *revised = pod_spec_revise(latest, admitted, /* keep_resources= */ true);

        assert_true(pod_specs_same_resources(revised, admitted));
        assert_true(container_asks_for_devices(&revised->containers.items[0]));
}

static void test_a_revision_keeps_the_refusal(void **state) {
        _cleanup_(pod_spec_unrefp)
                PodSpec *admitted = assigned(PLAIN),
                        *latest = assigned(PLAIN "restartPolicy: Sometimes"),
                        *revised = pod_spec_revise(latest, admitted, /* keep_resources= */ true);

        assert_non_null(startswith(strempty(revised->refusal), "spec.restartPolicy: "));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_ephemeral_containers_come_last),
                cmocka_unit_test(test_a_container_as_written),
                cmocka_unit_test(test_same_resources),
                cmocka_unit_test(test_revise),
                cmocka_unit_test(test_a_deferred_resize_keeps_the_claims),
                cmocka_unit_test(test_a_revision_keeps_the_refusal),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
