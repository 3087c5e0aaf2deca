/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/reclaimable.h"

#include "base/file.h"
#include "base/text.h"

void min_protected_add(MinProtected *sums, const MemoryUse *use, int64_t min_bytes) {
        sums->min_bytes += MIN(min_bytes, INT64_MAX - sums->min_bytes);
        sums->charged_bytes += use->charged_bytes;
        sums->unreclaimable_bytes += use->unreclaimable_bytes;
        sums->kept_bytes += MAX(MIN(use->charged_bytes, min_bytes) - use->unreclaimable_bytes, 0);
}

int64_t min_protected_bytes(const MinProtected *sums) {
        return MAX(sums->kept_bytes, MIN(sums->charged_bytes, sums->min_bytes) - sums->unreclaimable_bytes);
}

/* A container keeps the limit that it was started with, whatever the settings are now. The sandbox has none,
 * and crun puts a container's into a cgroup of its own below the container's. */
SwapLimits swap_limits_read(const CgroupPath *pod) {
        _cleanup_(names_done) Names names = {};
        SwapLimits limits = {};

        (void) cgroup_list_children(pod, &names);
        FOREACH_ITEM(name, names) {
                int64_t bytes;

                if (file_read_int64(FILE_PATH(CGROUP_MOUNT "%s/%s/memory.swap.max", pod->text, *name),
                                    &bytes) < 0 &&
                    file_read_int64(
                            FILE_PATH(CGROUP_MOUNT "%s/%s/container/memory.swap.max", pod->text, *name),
                            &bytes) < 0)
                        continue;
                limits.least_bytes = limits.n_containers++ == 0 ? bytes : MIN(limits.least_bytes, bytes);
                limits.most_bytes = MAX(limits.most_bytes, bytes);
        }
        return limits;
}

/* Only the pod's total is read. Its largest container has at least an even share of that, and at least the
 * smallest limit. */
int64_t swappable_bytes(const MemoryUse *use, int64_t swap_current_bytes, const SwapLimits *limits,
                        int64_t request_bytes) {
        int64_t allowed =
                MIN(limits->least_bytes - swap_current_bytes, use->unreclaimable_bytes - request_bytes);

        return limits->n_containers > 0 ? CLAMP(allowed, 0, use->anonymous_bytes / limits->n_containers) : 0;
}
