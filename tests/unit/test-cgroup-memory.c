/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sys/mman.h>

#include "base/file.h"
#include "cgroup/memory.h"
#include "eviction/eviction.h"
#include "helpers.h"

static void test_memory_stat(void **state) {
        static const struct {
                const char *text;
                int64_t bytes;
        } cases[] = {
                /* Of "file", 70000 is tmpfs. */
                { "anon 500000\nfile 74300\nshmem 70000\ninactive_anon 570000\nactive_anon 0\n"
                  "inactive_file 4000\nactive_file 300\nunevictable 0\nslab_reclaimable 20\n"
                  "slab_unreclaimable 1\nworkingset_refault_file 9\n",
                  4300 },
                /* tmpfs pins 300 through its inodes, and 200 through its data. */
                { "shmem 80000\nslab_reclaimable 520\nslab_unreclaimable 900\n", 20 },
                { "active_file 8589934592\ninactive_file 1\nslab_reclaimable 0", 8 * GIB + 1 },
                { "inactive_file 4000\nslab_reclaimable 20\n", 4020 },
                { "", 0 },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(c->text, memory_stat_use(c->text, 16 * GIB, 4096).unreclaimable_bytes,
                           16 * GIB - c->bytes);
}

static void test_memory_use(void **state) {
        static const char stat[] = "inactive_file 400\nactive_file 30\nslab_reclaimable 2\n"
                                   "workingset_refault_anon 1\nworkingset_refault_file 9\n";
        MemoryUse use = memory_stat_use(stat, 1000, 4096);

        assert_true(use.charged_bytes == 1000 && use.unreclaimable_bytes == 568);
        assert_true(use.working_set_bytes == 600 && use.refaulted_bytes == 40960);

        /* The two files are not read at one instant. */
        use = memory_stat_use(stat, 300, 4096);
        assert_true(use.unreclaimable_bytes == 0 && use.working_set_bytes == 0);
}

static void test_meminfo(void **state) {
        static const char meminfo[] = "MemTotal:       16000000 kB\n"
                                      "MemFree:         5000000 kB\n"
                                      "MemAvailable:    5300000 kB\n"
                                      "Cached:          1430000 kB\n"
                                      "Active:          2400000 kB\n"
                                      "Active(anon):    2000000 kB\n"
                                      "Active(file):     400000 kB\n"
                                      "Inactive(file):    30000 kB\n"
                                      "SwapFree:        8000000 kB\n"
                                      "Dirty:               700 kB\n"
                                      "Writeback:            30 kB\n"
                                      "Shmem:           1000000 kB\n"
                                      "KReclaimable:       2500 kB\n"
                                      "SReclaimable:       5500 kB\n"
                                      "SUnreclaim:         3000 kB\n";
        NodeMemory memory;

        assert_int_equal(meminfo_parse(meminfo, &memory), 0);
        assert_int_equal(memory.available_bytes, 5432000 * KIB);
        assert_true(memory.cache_bytes == 430000 * KIB && memory.slab_bytes == 2000 * KIB);
        assert_true(memory.dirty_bytes == 730 * KIB && memory.writeback_bytes == 30 * KIB);
        assert_int_equal(meminfo_parse("MemFree: 1 kB\n", &memory), -ENODATA);
        assert_int_equal(memory.available_bytes, 5432000 * KIB);
}

static void test_only_unused_inodes_and_dentries_can_be_freed(void **state) {
        assert_int_equal(freeable_slab_max("900000\t0\t45\t0\t0\t0\n", "900000\t0\n", 0), 0);
        assert_int_equal(freeable_slab_max("900000\t10\t45\t0\t10\t0\n", "900000\t0\n", 0), 5120);
        assert_int_equal(freeable_slab_max("900000\t1\t45\t0\t0\t0\n", "900000\t2\n", 1600),
                         3584 + 2560 + 100);
}

#define ZONE(name, min, managed, protection)                                                           \
        "Node 0, zone " name "\n  pages free     777\n        boost    0\n        min      " #min "\n" \
        "        low      88888\n        high     99999\n        managed  " #managed "\n"              \
        "        protection: (" protection ")\n      nr_free_pages 777\n  pagesets\n    cpu: 0\n"      \
        "              high_min: 55\n"

static KernelReserve reserve_of(const char *zoneinfo) {
        _cleanup_close_ int fd = memfd_create("zoneinfo", MFD_CLOEXEC);

        assert_int_equal(stream_write(fd, zoneinfo, strlen(zoneinfo)), 0);
        return node_meter_reserve(&(NodeMeter){ .zoneinfo_fd = fd });
}

static void test_zoneinfo(void **state) {
        static const struct {
                const char *label, *text;
                int64_t pages;
        } cases[] = {
                { "the watermark", ZONE("Normal", 9000, 500000, "0, 0, 0"), 9000 },
                { "and the largest protection", ZONE("DMA32", 7000, 700000, "0, 2000, 300"), 9000 },
                { "no more than the zone has", ZONE("DMA", 30, 3840, "0, 2900, 4900"), 3840 },
                { "an empty zone", ZONE("Movable", 32, 0, "0, 0, 0"), 0 },
                { "all zones",
                  ZONE("DMA", 30, 3840, "0, 2900, 4900") ZONE("DMA32", 7000, 700000, "0, 0, 2000")
                          ZONE("Normal", 100, 500000, "0, 0, 0") ZONE("Movable", 32, 0, "0, 0, 0"),
                  3840 + 9000 + 100 },
                { "cut short", "  min 5\n  managed 100\n  protection: (1, 2,\n", 7 },
                { "nothing", "", 0 },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(c->label, reserve_of(c->text).bytes, c->pages * getpagesize());
}

static void test_a_boost_is_told_from_the_watermark(void **state) {
        KernelReserve reserve = reserve_of("  boost 30\n  min 100\n  managed 900\n  protection: (0, 5)\n");

        assert_int_equal(reserve.bytes, 75 * getpagesize());
        assert_int_equal(reserve.boost_bytes, 30 * getpagesize());
}

static void test_zoneinfo_of_many_cpus(void **state) {
        _cleanup_free_ char *zone =
                text_repeat(ZONE("Normal", 9000, 500000, "0, 0, 0"),
                            "    cpu: 1\n              count: 55\n  vm stats threshold: 125\n", 512, "");
        _cleanup_free_ char *all = text_repeat("", zone, 16, "");

        assert_int_equal(reserve_of(all).bytes, INT64_C(16) * 9000 * getpagesize());
}

#define LOW "The node was low on resource: memory. Threshold quantity: 100Mi, available: "
#define USING "Pod hog was using 300Mi, request is 64Mi. It was chosen because "

static PodName name_of(int64_t id, void *names) {
        return (PodName){ .name = ((const char **) names)[id] };
}

/* The node is short, and a kill takes a tenth of a second. */
static Eviction describe_first(ScopeObservation gauge, int64_t threshold, Candidate *pods, size_t n_pods,
                               const char **names) {
        Decision decision = {
                .observation = { .by_scope = { { 100 * GIB }, gauge }, .kill_time = 100 * USEC_PER_MSEC },
                .rules.thresholds.hard = threshold,
                .pods = pods,
                .n_pods = n_pods,
        };
        Eviction eviction = {};

        decide(&decision);
        assert_true(pods[0].victim);
        eviction_describe(&decision, &pods[0], name_of, names, &eviction);
        return eviction;
}

static void test_eviction_message(void **state) {
        static const Candidate modest = { .id = 1, .request = 64 * MIB, .usage = MIB };
        static const Candidate important = { .id = 1, .priority = 1, .usage = GIB, .growth_bytes = 8 * MIB };
        static const struct {
                int64_t available_bytes;
                const Candidate *next;
                const char *message;
        } cases[] = {
                { 90 * MIB, NULL, LOW "90Mi. " USING "no other pod was left." },
                { MIB + 1500, &modest, LOW "1025Ki. " USING "it is above its request." },
                { 0, &important, LOW "0. " USING "its priority is lower. The pod growing most was db." },
                { 100 * MIB, NULL,
                  LOW "100Mi. At 2000Mi a second, that would not have lasted. " USING
                      "no other pod was left." },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Candidate pods[] = { { .request = 64 * MIB, .usage = 300 * MIB },
                                     c->next ? *c->next : (Candidate){} };
                Eviction eviction =
                        describe_first((ScopeObservation){ c->available_bytes, 2000 * MIB }, 100 * MIB, pods,
                                       c->next ? 2 : 1, (const char *[]){ "hog", "db" });

                assert_string_equal(eviction.message, c->message);
                assert_true(eviction.kind == SHORTAGE_EXHAUSTION && eviction.scope == SCOPE_NODE);
        }
}

static void test_the_longest_names_fit_the_message(void **state) {
        _cleanup_free_ char *name = text_repeat("", "n", 252, "z");
        Candidate pods[] = { { .request = GIB + 1, .usage = 9 * GIB, .growth_bytes = GIB }, { .usage = 1 } };
        Eviction eviction = describe_first((ScopeObservation){ 9 * GIB + KIB, 99 * GIB }, GIB + 1, pods, 2,
                                           (const char *[]){ name });

        assert_true(endswith(eviction.message, "nz."));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_memory_stat),
                cmocka_unit_test(test_memory_use),
                cmocka_unit_test(test_meminfo),
                cmocka_unit_test(test_only_unused_inodes_and_dentries_can_be_freed),
                cmocka_unit_test(test_zoneinfo),
                cmocka_unit_test(test_a_boost_is_told_from_the_watermark),
                cmocka_unit_test(test_zoneinfo_of_many_cpus),
                cmocka_unit_test(test_eviction_message),
                cmocka_unit_test(test_the_longest_names_fit_the_message),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
