/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/overhead.h"

#include "base/file.h"
#include "cgroup/memory.h"
#include "metrics/usage.h"

/* In a younger pod, the mean is mostly the cost of starting. */
#define CPU_AGE_MIN_USEC USEC_PER_MINUTE

static bool is_container_cgroup(const PodView *pod, const char *name) {
        FOREACH_ITEM(container, pod->state->containers)
                if (cgroup_name_is_container(name, container->current.id))
                        return true;
        return false;
}

int pod_measure_overhead(const PodView *pod, Overhead *ret) {
        usec_t age = clock_realtime() - pod->record->start_time, cpu_time = 0;
        _cleanup_(names_done) Names names = {};
        int64_t in_containers = 0, tmpfs_of_living = 0;
        MemoryUse before, after, use;
        size_t n_running = 0, n_found = 0;

        FOREACH_ITEM(container, pod->state->containers)
                n_running += container->current.state == RUN_RUNNING;
        if (pod->state->cgroup == SETUP_ABSENT || n_running == 0 ||
            cgroup_list_children(&pod->record->cgroup, &names) < 0)
                return -ENODATA;

        /* The pod's CPU time includes that of containers which are gone, so the time of its other child
         * cgroups is added up instead. */
        before = cgroup_memory_use(&pod->record->cgroup);
        FOREACH_ITEM(name, names) {
                CgroupPath child;

                if (TEXT_FORMAT(child.text, "%s/%s", pod->record->cgroup.text, *name) < 0)
                        continue;
                use = cgroup_memory_use(&child);
                tmpfs_of_living += use.tmpfs_bytes;
                if (is_container_cgroup(pod, *name)) {
                        in_containers += use.unreclaimable_bytes;
                        n_found++;
                } else
                        cpu_time += MAX(usage_read_cpu(&child), 0);
        }
        if (n_found == 0)
                return -EREMOTE;

        /* With the lower of two readings, a container that grows or shrinks does not show as overhead. */
        after = cgroup_memory_use(&pod->record->cgroup);
        /* What a container wrote to a tmpfs volume stays charged to the pod after the container has gone. */
        in_containers += MAX(before.tmpfs_bytes - tmpfs_of_living, 0);
        *ret = (Overhead){
                .memory_bytes =
                        MAX(MIN(before.unreclaimable_bytes, after.unreclaimable_bytes) - in_containers, 0),
                .cpu_millis = age >= CPU_AGE_MIN_USEC ? cpu_time * 1000 / age : 0,
        };
        return 0;
}
