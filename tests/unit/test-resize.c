/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "pod-state/resize.h"

#define SIZED(name, memory, cpu) CONTAINER(name, LIMITS("memory: " memory ", cpu: " cpu))

/* Carries out a resize, and lists its calls: "a:memory b:cpu ". */
static char *resize_calls(const char *before_text, const char *after_text) {
        _cleanup_(pod_spec_unrefp) PodSpec *before = pod_from_spec(before_text),
                                           *after = pod_from_spec(after_text);
        _cleanup_(config_freep) Config *config = config_from_settings("");
        _cleanup_(pod_state_done) PodState pod = {};
        const Machine machine = { .memory_bytes = 8 * GIB };
        char calls[256] = "";
        ContainerResources sent;

        assert_int_equal(pod_state_init(&pod, after), 0);
        for (size_t i = 0; i < pod.containers.count; i++) {
                ContainerState *container = &pod.containers.items[i];

                container->current.state = RUN_RUNNING;
                container->current.resources = container_resources_from_spec(
                        before, &before->containers.items[i], config, &machine);
                container->resources =
                        container_resources_from_spec(after, container->spec, config, &machine);
        }

        for (const ContainerState *next; (next = resize_next(&pod, &sent));) {
                ContainerResources *has =
                        &pod.containers.items[next - pod.containers.items].current.resources;
                bool is_cpu =
                        sent.cpu_quota_usec != has->cpu_quota_usec || sent.cpu_shares != has->cpu_shares;
                bool is_memory = sent.memory_bytes != has->memory_bytes ||
                                 sent.memory_request_bytes != has->memory_request_bytes;

                assert_true(text_format(calls + strlen(calls), sizeof(calls) - strlen(calls), "%s:%s%s ",
                                        next->spec->name, is_memory ? "memory" : "",
                                        is_cpu ? "cpu" : "") >= 0);
                *has = sent;
        }
        return strdup(calls);
}

static void test_memory_comes_before_cpu_and_shrinking_before_growing(void **state) {
        static const struct {
                const char *before, *after, *calls;
        } cases[] = {
                { CONTAINERS(SIZED("a", "1Gi", "1")), CONTAINERS(SIZED("a", "1024Mi", "1000m")), "" },
                { CONTAINERS(SIZED("a", "1Gi", "2") SIZED("b", "2Gi", "1")),
                  CONTAINERS(SIZED("a", "2Gi", "1") SIZED("b", "1Gi", "2")),
                  "b:memory a:memory a:cpu b:cpu " },
                { CONTAINERS(SIZED("a", "1Gi", "1") CONTAINER("b", REQUESTS("cpu: 1"))),
                  CONTAINERS(SIZED("a", "1Gi", "2") SIZED("b", "1Gi", "1")), "b:memory b:cpu a:cpu " },
                { ONE_CONTAINER(REQUESTS("memory: 1Gi, cpu: 1")),
                  ONE_CONTAINER(REQUESTS("memory: 2Gi, cpu: 2")), "a:memory a:cpu " },
                { INIT_CONTAINERS(SIZED("i", "1Gi", "1") SIDECAR("s", LIMITS("cpu: 1"))) ONE_CONTAINER(""),
                  INIT_CONTAINERS(SIZED("i", "2Gi", "1") SIDECAR("s", LIMITS("cpu: 2"))) ONE_CONTAINER(""),
                  "i:memory s:cpu " },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *calls = resize_calls(c->before, c->after);

                expect_text(c->after, calls, c->calls);
        }
}

static void test_the_pod_has_room_for_the_old_values_and_the_new(void **state) {
        CgroupLimits limits = { .cpu_shares = 10, .cpu_quota_usec = 1000, .memory_bytes = GIB };

        limits_raise(&limits, &(ContainerResources){ .cpu_shares = 99 });
        limits_raise(&limits, &(ContainerResources){ .known = true,
                                                     .cpu_shares = 2,
                                                     .cpu_quota_usec = UNLIMITED,
                                                     .memory_bytes = 2 * GIB });
        assert_int_equal(limits.cpu_shares, 10);
        assert_int_equal(limits.cpu_quota_usec, UNLIMITED);
        assert_int_equal(limits.memory_bytes, 2 * GIB);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_memory_comes_before_cpu_and_shrinking_before_growing),
                cmocka_unit_test(test_the_pod_has_room_for_the_old_values_and_the_new),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
