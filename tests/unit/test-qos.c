/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/qos.h"
#include "helpers.h"

#define FULL LIMITS("cpu: 1, memory: 1Gi")
#define MEMORY(quantity) REQUESTS("memory: " quantity)

static void test_class(void **state) {
        static const struct {
                const char *spec;
                QosClass class;
        } cases[] = {
                { ONE_CONTAINER(""), QOS_BEST_EFFORT },
                { ONE_CONTAINER(LIMITS("cpu: 0, memory: 0")), QOS_BEST_EFFORT },
                { ONE_CONTAINER(REQUESTS("ephemeral-storage: 1Gi")), QOS_BEST_EFFORT },
                { ONE_CONTAINER("") "overhead: {cpu: 1, memory: 1Gi}", QOS_BEST_EFFORT },
                { ONE_CONTAINER(FULL), QOS_GUARANTEED },
                { ONE_CONTAINER(FULL REQUESTS("cpu: 1000m, memory: 1073741824")), QOS_GUARANTEED },
                { ONE_CONTAINER(FULL) INIT_CONTAINERS(CONTAINER("i", FULL)), QOS_GUARANTEED },
                { ONE_CONTAINER(FULL REQUESTS("cpu: 999m")), QOS_BURSTABLE },
                { ONE_CONTAINER(FULL REQUESTS("cpu: 0, memory: 0")), QOS_BURSTABLE },
                { ONE_CONTAINER(LIMITS("memory: 1Gi")), QOS_BURSTABLE },
                { ONE_CONTAINER(REQUESTS("cpu: 1m")), QOS_BURSTABLE },
                { ONE_CONTAINER(FULL) INIT_CONTAINERS(CONTAINER("i", "")), QOS_BURSTABLE },
                { CONTAINERS(CONTAINER("a", FULL) CONTAINER("b", "") CONTAINER("c", "")), QOS_BURSTABLE },
                { ONE_CONTAINER("") POD_LEVEL(FULL), QOS_GUARANTEED },
                { ONE_CONTAINER(MEMORY("1Mi")) POD_LEVEL(FULL), QOS_BURSTABLE },
                { ONE_CONTAINER(FULL) POD_LEVEL(MEMORY("1Gi")), QOS_BURSTABLE },
                { ONE_CONTAINER(FULL) POD_LEVEL(""), QOS_GUARANTEED }, /* the kubelet says BestEffort */
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);

                expect_text(c->spec, qos_class_names[pod_qos_class(spec)], qos_class_names[c->class]);
        }
}

/* On a node of 1000Mi, each mebibyte requested takes one off 1000. */
static void test_oom_score_adj(void **state) {
        static const struct {
                const char *spec;
                int scores[4]; /* init containers first */
        } cases[] = {
                { ONE_CONTAINER(FULL), { -997 } },
                { ONE_CONTAINER(""), { 1000 } },
                { ONE_CONTAINER("") "priorityClassName: system-node-critical", { -997 } },
                { ONE_CONTAINER("") "priorityClassName: system-cluster-critical", { 1000 } },
                { CONTAINERS(CONTAINER("a", MEMORY("100Mi")) CONTAINER("b", "")), { 900, 999 } },
                { ONE_CONTAINER(MEMORY("100.9Mi")), { 900 } },
                { ONE_CONTAINER(MEMORY("100Mi")) "overhead: {memory: 100Mi}", { 900 } },
                { ONE_CONTAINER(MEMORY("996Mi")), { 4 } },
                { ONE_CONTAINER(MEMORY("998Mi")), { 3 } },
                { ONE_CONTAINER(MEMORY("12E")), { 3 } },
                /* A sidecar scores no worse than the smallest regular container; an init container may. */
                { INIT_CONTAINERS(CONTAINER("i", MEMORY("10Mi")) SIDECAR("s", MEMORY("10Mi")))
                          CONTAINERS(CONTAINER("a", MEMORY("300Mi")) CONTAINER("b", MEMORY("200Mi"))),
                  { 990, 800, 700, 800 } },
                { INIT_CONTAINERS(SIDECAR("s", MEMORY("500Mi"))) ONE_CONTAINER(MEMORY("200Mi")),
                  { 500, 800 } },
                /* The 300Mi that no container claims is shared among all three. */
                { INIT_CONTAINERS(CONTAINER("i", "")) CONTAINERS(
                          CONTAINER("a", MEMORY("100Mi")) CONTAINER("b", "")) POD_LEVEL(MEMORY("400Mi")),
                  { 900, 800, 900 } },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);

                for (size_t i = 0; i < spec->containers.count; i++)
                        expect_int(c->spec,
                                   container_oom_score_adj(spec, &spec->containers.items[i], 1000 * MIB),
                                   c->scores[i]);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_class),
                cmocka_unit_test(test_oom_score_adj),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
