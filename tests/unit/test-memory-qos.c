/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/sizing.h"
#include "eviction/reclaimable.h"
#include "helpers.h"

#define QOS "featureGates: {MemoryQoS: true}\n"
#define TIERED QOS "memoryReservationPolicy: TieredReservation\n"
#define UNPROTECTED "keelet: {protectRequests: false}\n"
#define LIMITED_SWAP "memorySwap: {swapBehavior: LimitedSwap}\n"

#define GUARANTEED ONE_CONTAINER(LIMITS("cpu: 1, memory: 100Mi"))
#define BURSTABLE ONE_CONTAINER(REQUESTS("memory: 100Mi") LIMITS("memory: 200Mi"))
#define UNLIMITED_POD ONE_CONTAINER(REQUESTS("memory: 100Mi"))

static const Machine machine = { .memory_bytes = 1000 * MIB, .swap.bytes = 500 * MIB };

static void test_protection_and_throttling(void **state) {
        static const struct {
                const char *settings, *spec;
                /* In mebibytes, the pod's memory.min and memory.low; the container's, and
                 * its memory.high. */
                const char *values;
        } cases[] = {
                { "", GUARANTEED, "0 100; 0 0 0" },
                { "", BURSTABLE "overhead: {memory: 20Mi}, runtimeClassName: vm", "0 120; 0 0 0" },
                { "", ONE_CONTAINER("") "overhead: {memory: 20Mi}, runtimeClassName: vm", "0 0; 0 0 0" },
                { UNPROTECTED, BURSTABLE, "0 0; 0 0 0" },
                { QOS, GUARANTEED, "100 100; 100 0 0" },
                { QOS UNPROTECTED, BURSTABLE, "100 0; 100 0 190" },
                { QOS "memoryThrottlingFactor: 0.5", UNLIMITED_POD, "100 100; 100 0 500" },
                { QOS, ONE_CONTAINER(""), "0 0; 0 0 0" },
                { QOS "memoryReservationPolicy: None", BURSTABLE, "0 100; 0 0 190" },
                { TIERED UNPROTECTED, GUARANTEED, "100 0; 100 0 0" },
                { TIERED UNPROTECTED, BURSTABLE, "0 100; 0 100 190" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);
                MemoryProtection pod = pod_limits(spec, config, &machine).protection,
                                 own = container_protection(spec, spec->containers.items, &config->memory);
                int64_t high =
                        container_memory_high(spec->containers.items, &config->memory, 900 * MIB, 4096);

                expect_text(AT("%s %s", c->settings, c->spec),
                            AT("%i %i; %i %i %i", (int) (pod.min_bytes / MIB), (int) (pod.low_bytes / MIB),
                               (int) (own.min_bytes / MIB), (int) (own.low_bytes / MIB), (int) (high / MIB)),
                            c->values);
        }
}

static void test_who_gets_swap(void **state) {
        static const struct {
                const char *settings, *spec;
                bool in_cluster;
                int64_t mebibytes;
        } cases[] = {
                { LIMITED_SWAP, BURSTABLE, false, 50 },
                { LIMITED_SWAP, UNLIMITED_POD, false, 50 },
                { "", BURSTABLE },
                { LIMITED_SWAP "featureGates: {NodeSwap: false}", BURSTABLE },
                { LIMITED_SWAP, GUARANTEED },
                { LIMITED_SWAP, ONE_CONTAINER("") },
                { LIMITED_SWAP, ONE_CONTAINER(LIMITS("memory: 100Mi")) },
                { LIMITED_SWAP, ONE_CONTAINER(REQUESTS("memory: 2Gi")) },
                { LIMITED_SWAP, BURSTABLE "priority: 2000000000" },
                { LIMITED_SWAP, BURSTABLE, .in_cluster = true },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);

                config->kubeconfig = c->in_cluster ? "/kubeconfig" : NULL;
                expect_int(AT("%s %s", c->settings, c->spec),
                           container_swap_max(spec, spec->containers.items, config, &machine),
                           c->mebibytes * MIB);
        }
}

static void test_cache_below_memory_min_is_kept(void **state) {
        MinProtected sums = {};

        min_protected_add(&sums, &(MemoryUse){ .charged_bytes = 500, .unreclaimable_bytes = 100 }, 300);
        assert_int_equal(min_protected_bytes(&sums), 200);
        /* A pod above its request takes nothing from another's. */
        min_protected_add(&sums, &(MemoryUse){ .charged_bytes = 90, .unreclaimable_bytes = 80 }, 10);
        assert_int_equal(min_protected_bytes(&sums), 200);
        /* An unused request protects the others' cache. */
        min_protected_add(&sums, &(MemoryUse){}, 1000);
        assert_int_equal(min_protected_bytes(&sums), 410);
}

static void test_what_can_be_swapped(void **state) {
        static const struct {
                const char *label;
                int64_t anonymous, in_swap, request;
                SwapLimits limits;
                int64_t swappable;
        } cases[] = {
                { "no limits are known", 900, 0, 100, {}, 0 },
                { "the rest of its limit", 900, 50, 100, { 1, 200, 200 }, 150 },
                { "its limit is used up", 900, 200, 100, { 1, 200, 200 }, 0 },
                { "only what is above the request", 900, 0, 950, { 1, 200, 200 }, 50 },
                { "most is in a tmpfs", 30, 0, 100, { 1, 200, 200 }, 30 },
                { "a container without swap may hold it all", 900, 0, 100, { 2, 0, 200 }, 0 },
                { "the larger of two holds at least half", 300, 0, 100, { 2, 200, 900 }, 150 },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(c->label,
                           swappable_bytes(&(MemoryUse){ .unreclaimable_bytes = 1000,
                                                         .anonymous_bytes = c->anonymous },
                                           c->in_swap, &c->limits, c->request),
                           c->swappable);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_protection_and_throttling),
                cmocka_unit_test(test_who_gets_swap),
                cmocka_unit_test(test_cache_below_memory_min_is_kept),
                cmocka_unit_test(test_what_can_be_swapped),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
