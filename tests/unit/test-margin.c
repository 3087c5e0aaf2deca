/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/margin.h"
#include "helpers.h"

#define THRESHOLD (100 * MIB)
#define TIB (1024 * GIB)

static void test_margins(void **state) {
        static const struct {
                const char *label;
                MachineSize machine;
                int64_t of_tree, of_node; /* in mebibytes */
        } cases[] = {
                { "small", { 2, 4 * KIB, 2 * GIB }, 0, 0 },
                { "16 CPUs", { 16, 4 * KIB, 64 * GIB }, 0, 0 },
                { "64 CPUs", { 64, 4 * KIB, 256 * GIB }, 32 - 25, 93 - 25 },
                { "512 CPUs", { 512, 4 * KIB, 4 * TIB }, 256 - 25, 750 - 25 },
                { "512 CPUs and large pages", { 512, 64 * KIB, 4 * TIB }, 4096 - 25, 12000 - 25 },
                { "many CPUs and little memory", { 128, 64 * KIB, 5 * GIB }, 256, 256 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                expect_int(c->label, headroom_margin_bytes(&c->machine, SCOPE_POD_TREE, THRESHOLD) / MIB,
                           c->of_tree);
                expect_int(c->label, headroom_margin_bytes(&c->machine, SCOPE_NODE, THRESHOLD) / MIB,
                           c->of_node);
                expect_int(c->label, headroom_margin_bytes(&c->machine, SCOPE_NODE, 0), 0);
        }
        assert_int_equal(headroom_margin_bytes(&(MachineSize){ 512, 4 * KIB, 4 * TIB }, SCOPE_NODE, 4 * GIB),
                         0);
}

/* Memory is taken steadily, each reading is too high by the whole error, and the sensor wakes a charge batch
 * late. Returns what is really left when the headroom reads as critical. */
static int64_t left_at_the_kill(const MachineSize *machine, Scope scope, int64_t margin,
                                unsigned *ret_checks) {
        const Thresholds thresholds = { .hard = THRESHOLD };
        int64_t left = machine->memory_bytes;

        for (*ret_checks = 1;; ++*ret_checks) {
                const ScopeObservation observed = {
                        .available = left + headroom_error_bytes(machine, scope) - margin
                };

                if (left <= 0 ||
                    scope_shortage(&observed, &thresholds, USEC_PER_SEC, KILL_TIME_INITIAL).critical)
                        return left;
                left -= scope_charge_budget(&observed, &thresholds, KILL_TIME_INITIAL) +
                        charge_batch_bytes(machine);
        }
}

static void test_memory_is_left_at_the_kill_on_any_machine(void **state) {
        unsigned checks;

        for (int64_t page = 4 * KIB; page <= 64 * KIB; page *= 4)
                for (int64_t cpus = 1; cpus <= 512; cpus *= 2)
                        for (int64_t memory = cpus * GIB; memory <= 4 * TIB; memory *= 2)
                                for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
                                        const MachineSize machine = { cpus, page, memory };
                                        int64_t margin = headroom_margin_bytes(&machine, scope, THRESHOLD);

                                        assert_true(left_at_the_kill(&machine, scope, margin, &checks) >=
                                                    THRESHOLD / 5);
                                        assert_in_range(checks, 1, 200);
                                }

        /* The threshold alone would not do. */
        assert_true(left_at_the_kill(&(MachineSize){ 512, 4 * KIB, 4 * TIB }, SCOPE_POD_TREE, 0, &checks) <=
                    0);
}

static void test_polling_allows_for_many_cpus(void **state) {
        const ScopeObservation observed = { .available = 64 * GIB + THRESHOLD / 2 };
        const Thresholds thresholds = { .hard = THRESHOLD };

        assert_int_equal(
                scope_poll_interval(&observed, &thresholds, fastest_growth_rate(&(MachineSize){ 512 })),
                2 * USEC_PER_SEC);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_margins),
                cmocka_unit_test(test_memory_is_left_at_the_kill_on_any_machine),
                cmocka_unit_test(test_polling_allows_for_many_cpus),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
