/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The test for pinned slab that eviction/pinned.h describes. Reclaim may wait for a disk, so the test runs
 * on a helper thread, and the eviction thread only asks for it. */
#include <linux/membarrier.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/log.h"
#include "base/work.h"
#include "cgroup/sizing.h"
#include "eviction/memory/evictor-internal.h"

#define PASSES_MAX 20
#define PASS_PROGRESS_BYTES (256 * KIB)
#define PASS_PAUSE_USEC (50 * USEC_PER_MSEC)

typedef struct PodSlab {
        int64_t id;
        CgroupPath cgroup;
        int64_t pinned_bytes; /* the last result that has not expired, and then this test's */
        int64_t untested_bytes;
        bool is_tested, is_expired;
} PodSlab;

struct SlabTest {
        Evictor *evictor;
        Work *work;
        int64_t scale_bytes;
        size_t n_pods;
        PodSlab pods[];
};

SlabTest *slab_test_free(SlabTest *test) {
        if (test)
                work_free(test->work);
        return mfree(test);
}

/* Reclaims all that the kernel can from a cgroup. Returns the least slab seen meanwhile, since the cgroup
 * may be adding more. */
static int64_t reclaim_slab(const CgroupPath *cgroup) {
        MemoryUse use = cgroup_memory_use(cgroup);
        int64_t least = use.slab_bytes, before = INT64_MAX;

        for (int pass = 0; before - least >= PASS_PROGRESS_BYTES; pass++) {
                /* Ask for more than there is, so that the kernel tries its hardest. It then says EAGAIN. */
                int r = file_write(FILE_PATH(CGROUP_MOUNT "%s/memory.reclaim", cgroup->text),
                                   limit_format(2 * (use.cache_bytes + use.slab_bytes)).text);

                if ((r < 0 && r != -EAGAIN) || pass == PASSES_MAX || work_is_cancelled())
                        return 0;

                /* Inodes and directory entries are freed after an RCU grace period, which this waits for. */
                (void) syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
                (void) usleep(PASS_PAUSE_USEC);

                use = cgroup_memory_use(cgroup);
                before = least;
                least = MIN(least, use.slab_bytes);
        }
        return least;
}

/* Tests the pods with the most untested slab first, until the remainder would not matter. */
static int test_pods(void *userdata, Error *error) {
        SlabTest *test = userdata;
        PodSlab *end = test->pods + test->n_pods;
        int64_t total = 0;

        for (PodSlab *pod = test->pods; pod < end; pod++) {
                MemoryUse use = cgroup_memory_use(&pod->cgroup);

                pod->untested_bytes = slab_maybe_pinned(use.slab_bytes - pod->pinned_bytes, use.cache_bytes);
                total += pod->untested_bytes;
        }

        while (total > test->scale_bytes / 8 && !work_is_cancelled()) {
                PodSlab *most = test->pods;

                for (PodSlab *pod = test->pods; pod < end; pod++)
                        if (pod->untested_bytes > most->untested_bytes)
                                most = pod;
                most->pinned_bytes = reclaim_slab(&most->cgroup);
                most->is_tested = true;
                total -= most->untested_bytes;
                most->untested_bytes = 0;
        }
        return 0;
}

/* test is NULL if none could be started. The thread then asks again once there is more slab. */
static void take_result(Evictor *evictor, const SlabTest *test) {
        LOCK_UNTIL_RETURN(evictor);

        for (size_t i = 0; test && i < test->n_pods; i++) {
                const PodSlab *slab = &test->pods[i];
                EvictorPod *pod = evictor_find(evictor, slab->id);

                if (!pod || !(slab->is_tested || slab->is_expired))
                        continue;
                /* Every pod pins a little, which is not worth a reading in every round. */
                tracker_set_pinned_slab(&pod->tracker, slab->pinned_bytes >= MIB ? slab->pinned_bytes : 0);
                pod->slab_tested_at = clock_monotonic();
        }
        evictor->slab_test_state = SLAB_TEST_DONE;
        (void) eventfd_write(evictor->wake_fd, 1);
}

static void on_tested(void *userdata, int result, const Error *error) {
        SlabTest *test = userdata;
        Evictor *evictor = test->evictor;

        take_result(evictor, test);
        evictor->slab_test = slab_test_free(test);
}

static bool is_wanted(Evictor *evictor) {
        LOCK_UNTIL_RETURN(evictor);

        return evictor->slab_test_state == SLAB_TEST_WANTED;
}

static void list_pods(Evictor *evictor, SlabTest *test) {
        LOCK_UNTIL_RETURN(evictor);
        usec_t now = clock_monotonic();

        *test = (SlabTest){ .evictor = evictor,
                            .scale_bytes = pinned_scale(&evictor->status.rules.thresholds) };
        for (size_t i = 0; i < evictor->n_pods; i++) {
                const EvictorPod *pod = evictor->pods[i];
                bool is_expired = now - pod->slab_tested_at >= SLAB_TEST_LIFE_USEC;

                if (pod->state == VICTIM_NONE)
                        test->pods[test->n_pods++] = (PodSlab){
                                .id = pod->id,
                                .cgroup = pod->cgroup,
                                .pinned_bytes = is_expired ? 0 : pod->tracker.pinned_slab_bytes,
                                .is_expired = is_expired,
                        };
        }
}

void evictor_test_slab(Evictor *evictor) {
        SlabTest *test;
        int r = -ENOMEM;

        if (evictor->slab_test || !is_wanted(evictor))
                return;

        test = evictor->slab_test = malloc(sizeof(SlabTest) + evictor->n_pods * sizeof(PodSlab));
        if (test) {
                list_pods(evictor, test);
                r = work_start(sd_event_source_get_event(evictor->notify_source), test_pods, on_tested, test,
                               &test->work);
        }
        if (r < 0) {
                log_warning_errno(
                        r, "Cannot find out whether the pods' slab is pinned, so it counts as free: %m");
                evictor->slab_test = slab_test_free(test);
                take_result(evictor, NULL);
        }
}
