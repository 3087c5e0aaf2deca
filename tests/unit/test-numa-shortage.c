/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/numa/shortage.h"
#include "helpers.h"

static void test_reading_the_kernels_files(void **state) {
        CpuSet ids;

        assert_int_equal(cpuset_parse("1,10", &ids), 0);
        assert_int_equal(
                numa_stat_unreclaimable(
                        "anon N0=1 N1=20 N10=300\nfile N0=5 N1=5 N10=5\nshmem N0=1 N1=4000 N10=0\nanon_thp N0=7 N1=7 N10=7\nshmem_thp N0=7 N1=7 N10=7\ninactive_anon N0=7 N1=7 N10=7\n",
                        &ids),
                4320);
        assert_int_equal(
                numa_meminfo_available(
                        "Node 1 MemTotal:  9999 kB\nNode 1 MemFree:   1 kB\nNode 1 Active(anon): 999 kB\nNode 1 Active(file):   20 kB\nNode 1 Inactive(file): 300 kB\nNode 1 KReclaimable: 9 kB\nNode 1 SReclaimable: 4000 kB\n"),
                4321 * KIB);
}

static void test_who_is_evicted(void **state) {
        static const struct {
                const char *label;
                int64_t available, unused_request;
                struct {
                        int64_t usage, request, on_nodes;
                } pods[2];
                const char *victims;
        } cases[] = {
                { "room", 200, 500, { { 900, 0, 900 } }, "" },
                { "full, and all requests are in use", 0, 0, { { 900, 0, 900 } }, "" },
                { "room for the unused requests", 40, 30, { { 900, 0, 900 } }, "" },
                { "short", 40, 500, { { 900, 0, 900 } }, "a" },
                { "within its request", 40, 500, { { 900, 1000, 900 } }, "" },
                { "the larger pod is on the other node", 40, 500, { { 2000, 0, 1 }, { 300, 0, 300 } }, "b" },
                { "no pod would free enough", 0, 500, { { 2000, 0, 5 } }, "" },
        };
        _cleanup_(config_freep) Config *config =
                config_from_settings("evictionHard: {memory.available: 100Mi}");

        FOREACH_ITEM(c, CASES(cases)) {
                Decision decision = numa_decision(
                        &(NumaObservation){ c->available * MIB, c->unused_request * MIB, 8 * GIB },
                        &config->eviction, 1);
                Candidate candidates[2];
                char victims[3] = "";

                decision.pods = candidates;
                for (int i = 0; i < 2; i++) {
                        candidates[decision.n_pods] = (Candidate){ .id = i,
                                                                   .usage = c->pods[i].usage * MIB,
                                                                   .request = c->pods[i].request * MIB };
                        decision.n_pods += numa_complete_candidate(&candidates[decision.n_pods],
                                                                   c->pods[i].on_nodes * MIB);
                }
                decide(&decision);
                for (size_t i = 0; i < decision.n_pods; i++)
                        if (candidates[i].victim)
                                TEXT_APPEND(victims, "%c", 'a' + (int) candidates[i].id);
                expect_text(c->label, victims, c->victims);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_reading_the_kernels_files),
                cmocka_unit_test(test_who_is_evicted),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
