/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/thrashing.h"
#include "helpers.h"
#include "keelet/sensor.h"

#define SEC USEC_PER_SEC
#define MSEC USEC_PER_MSEC

/* Reads a file round and round, and finds none of it cached. Sizes in mebibytes. */
typedef struct Reader {
        int64_t file, rate, seconds;
        int64_t charged, unreclaimable;
        int64_t stall_msec; /* in each second */
        bool own_limit, no_sketch;
        int64_t io_stall_msec;
        bool was_active, regains, is_last_cache;
} Reader;

static ChargedMemory holding_of(const Reader *reader) {
        return (ChargedMemory){ reader->charged * MIB, reader->unreclaimable * MIB };
}

static Thrashing thrashing_of(const Reader *reader, int64_t most_bytes) {
        const ThrashingWindow window = { SEC,
                                         reader->stall_msec * MSEC,
                                         reader->rate * MIB,
                                         (reader->charged - reader->unreclaimable) * MIB,
                                         !reader->own_limit,
                                         reader->io_stall_msec * MSEC,
                                         reader->was_active * reader->rate * MIB,
                                         reader->regains * reader->rate * MIB,
                                         reader->is_last_cache };
        Thrashing thrashing = {};

        for (int64_t second = 0; second < reader->seconds; second++) {
                int64_t read = thrashing.refaulted_bytes / MIB + reader->rate;

                thrashing_update(&thrashing, &window,
                                 reader->no_sketch ? 0 : (double) MIN(reader->file, read) / (double) read,
                                 most_bytes);
        }
        return thrashing;
}

#define SLOWED .io_stall_msec = 450, .was_active = true, .is_last_cache = true
#define STARVED .io_stall_msec = 900, .was_active = true, .is_last_cache = true

static void test_which_pods_are_squeezed(void **state) {
        static const struct {
                const char *label;
                Reader reader;
                int64_t request, shortfall;
        } cases[] = {
                { "cycles within its request", { 512, 256, 8, 300, 20, 500 }, 600, 512 + 20 - 300 },
                { "on a disk too fast to stall", { 512, 256, 8, 300, 20, 0 }, 600, 232 },
                { "not for long enough yet", { 512, 256, 4, 300, 20, 500 }, 600, 0 },
                { "one pass over a huge file", { 3000, 100, 30, 200, 20, 500 }, 600, 0 },
                { "one pass over a file that would fit", { 512, 64, 8, 200, 20, 500 }, 600, 0 },
                { "against its own limit", { 512, 256, 8, 300, 20, 500, .own_limit = true }, 600, 0 },
                { "has all that it asked for", { 512, 256, 8, 300, 20, 500 }, 300, 0 },
                { "asked for nothing", { 512, 256, 8, 300, 20, 500 }, 0, 0 },
                { "would thrash with its whole request", { 1024, 512, 8, 500, 20, 500 }, 600, 0 },
                { "wants more, but is far below its request", { 1024, 512, 8, 100, 20, 500 }, 600, 500 },
                { "a trickle", { 4, 2, 60, 300, 20, 5 }, 600, 0 },
                { "a slow disk, and no memory stall",
                  { 40, 2, 40, 300, 20, .io_stall_msec = 900, .is_last_cache = true },
                  600,
                  3 },
                { "starved on a slow disk", { 512, 2, 2, 300, 20, STARVED }, 600, 300 },
                { "starved, with no sketch", { 512, 2, 2, 300, 20, .no_sketch = true, STARVED }, 600, 300 },
                { "starved for most of a second", { 512, 2, 1, 300, 20, STARVED }, 600, 300 },
                { "slowed for a second", { 512, 2, 1, 300, 20, SLOWED }, 600, 0 },
                { "slowed for two seconds", { 512, 2, 2, 300, 20, SLOWED }, 600, 300 },
                { "starved above its request", { 512, 2, 9, 300, 20, STARVED }, 200, 0 },
                { "starved by its own limit", { 512, 2, 9, 300, 20, .own_limit = true, STARVED }, 600, 0 },
                { "getting its pages back", { 512, 2, 9, 300, 20, .regains = true, STARVED }, 600, 0 },
                { "idle cache is left elsewhere",
                  { 512, 2, 9, 300, 20, .io_stall_msec = 900, .was_active = true },
                  600,
                  0 },
                { "one slow pass on a full node",
                  { 512, 2, 60, 300, 20, .io_stall_msec = 900, .is_last_cache = true },
                  600,
                  0 },
                { "no sketch, three times its request",
                  { 512, 200, 9, 300, 20, 500, .no_sketch = true },
                  600,
                  300 },
                { "no sketch, less than that", { 512, 200, 8, 300, 20, 500, .no_sketch = true }, 600, 0 },
                { "no sketch, own limit", { 512, 200, 60, 300, 20, 500, true, true }, 600, 0 },
                { "no sketch, above its request",
                  { 512, 200, 60, 300, 20, 500, .no_sketch = true },
                  200,
                  0 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Thrashing thrashing = thrashing_of(&c->reader, 2 * c->request * MIB);

                expect_int(c->label,
                           thrashing_pod_shortfall(&thrashing, holding_of(&c->reader), c->request * MIB) /
                                   MIB,
                           c->shortfall);
        }
}

static void test_system_services(void **state) {
        static const struct {
                const char *label;
                Reader reader;
                int64_t shortfall;
        } cases[] = {
                { "stalled on their own programs", { 64, 32, 8, 110, 100, 200 }, 64 - 10 },
                { "refaulting, but not held up", { 64, 32, 8, 110, 100, 5 }, 0 },
                { "held up by the disk alone",
                  { 64, 32, 8, 110, 100, .io_stall_msec = 30, .is_last_cache = true },
                  64 - 10 },
                { "a little use of the disk",
                  { 64, 32, 8, 110, 100, .io_stall_msec = 5, .is_last_cache = true },
                  0 },
                { "a busy disk, and cache to spare", { 64, 32, 8, 110, 100, .io_stall_msec = 900 }, 0 },
                { "a backup reads each file once", { 3000, 100, 10, 110, 100, 500 }, 0 },
                { "briefly", { 64, 64, 4, 110, 100, 500 }, 0 },
                { "no sketch: a second's worth", { 64, 32, 8, 110, 100, 200, .no_sketch = true }, 32 },
                { "no sketch, and a light stall", { 64, 32, 8, 110, 100, 50, .no_sketch = true }, 0 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Thrashing thrashing = thrashing_of(&c->reader, 2 * GIB);

                expect_int(c->label, thrashing_system_shortfall(&thrashing, holding_of(&c->reader)),
                           c->shortfall * MIB);
        }
}

static void test_a_pause_ends_thrashing(void **state) {
        const Reader reader = { 512, 256, 8, 300, 20, 500 };
        const ThrashingWindow calm = { .elapsed = SEC, .shared = true },
                              busy = { SEC, SEC, 256 * MIB, 280 * MIB, true };

        for (int seconds = 1; seconds <= 6; seconds++) {
                Thrashing thrashing = thrashing_of(&reader, GIB);

                for (int i = 0; i < seconds; i++)
                        thrashing_update(&thrashing, &calm, 0.25, GIB);
                assert_int_equal(thrashing_pod_shortfall(&thrashing, holding_of(&reader), 600 * MIB), 0);

                /* After a short pause it goes on; after a long one it starts again. */
                thrashing_update(&thrashing, &busy, 0.25, GIB);
                assert_int_equal(thrashing.duration, seconds < 5 ? 9 * SEC : SEC);
                assert_int_equal(thrashing_pod_shortfall(&thrashing, holding_of(&reader), 600 * MIB) > 0,
                                 seconds < 5);
        }
}

/* These two follow on_refault() in bpf/sensor.bpf.c. */
static uint64_t mix(uint64_t x) {
        x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
        x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
        return x ^ (x >> 31);
}

static void sketch_add(uint8_t *sketch, uint64_t file, uint64_t page) {
        uint64_t hash = mix(mix(file) + page);
        uint8_t *best = &sketch[hash % SKETCH_REGISTERS], rank = 1;

        for (hash /= ADVICE_SKETCH_REGISTERS; rank < 40 && !(hash & 1); hash >>= 1)
                rank++;
        *best = MAX(*best, rank);
}

/* The standard error is 1.04 / sqrt(256), or 6.5%. One estimate gets four of those, and so does the mean. */
static void test_sketch_estimate(void **state) {
        static const struct {
                uint64_t files, pages;
        } cases[] = { { 1, 20 }, { 1, 150 }, { 1, 1280 }, { 1, 128000 }, { 1000, 10 }, { 20000, 1 } };
        const uint64_t trials = 16;

        FOREACH_ITEM(c, CASES(cases)) {
                double sum = 0;

                for (uint64_t trial = 0; trial < trials; trial++) {
                        uint8_t sketch[SKETCH_REGISTERS] = {};
                        double share;

                        for (uint64_t i = 0; i < 2 * c->files * c->pages; i++)
                                sketch_add(sketch,
                                           0xffff888000000000 + (trial << 32) +
                                                   i / c->pages % c->files * 1024,
                                           i % c->pages);
                        share = sketch_estimate(sketch, SKETCH_REGISTERS) / (double) (c->files * c->pages);
                        assert_float_equal(share, 1, 0.26);
                        sum += share;
                }
                assert_float_equal((sum / (double) trials), 1, 0.065);
        }
}

static void test_sketch_of_any_content(void **state) {
        uint8_t sketch[SKETCH_REGISTERS] = {};

        assert_true(sketch_estimate(sketch, SKETCH_REGISTERS) < SKETCH_REGISTERS);
        memset(sketch, 0xff, sizeof(sketch));
        assert_true(sketch_estimate(sketch, SKETCH_REGISTERS) > 1e18);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_which_pods_are_squeezed), cmocka_unit_test(test_system_services),
                cmocka_unit_test(test_a_pause_ends_thrashing),  cmocka_unit_test(test_sketch_estimate),
                cmocka_unit_test(test_sketch_of_any_content),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
