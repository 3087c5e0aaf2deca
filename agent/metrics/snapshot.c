/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/snapshot.h"

#include <fcntl.h>

#include "base/file.h"

#define RATE_WINDOW_USEC USEC_PER_SEC

Snapshot *snapshot_free(Snapshot *snapshot) {
        if (snapshot)
                arena_done(&snapshot->arena);
        return mfree(snapshot);
}

static void add_pod(Snapshot *snapshot, const NodeView *view, const PodView *pod) {
        const Metadata *metadata = &pod->record->spec->metadata;
        CgroupSample own = {
                .level = LEVEL_POD,
                .namespace = arena_strdup(&snapshot->arena, metadata->namespace),
                .pod = arena_strdup(&snapshot->arena, metadata->name),
                .uid = arena_strdup(&snapshot->arena, metadata->uid),
                .id = arena_strdup(&snapshot->arena, pod->state->sandbox.id),
                .image = arena_strdup(&snapshot->arena, view->runtime->sandbox_image ?: "sandbox"),
                .started = pod->record->start_time,
                .cgroup = pod->record->cgroup,
                .network_namespace = pod->record->spec->host_network
                                             ? NULL
                                             : arena_strdup(&snapshot->arena, pod->state->network_namespace),
        };

        snapshot->samples.items[snapshot->samples.count++] = own;
        FOREACH_ITEM(container, pod->state->containers) {
                if (container->current.state != RUN_RUNNING)
                        continue;
                own.level = LEVEL_CONTAINER;
                own.container = arena_strdup(&snapshot->arena, container->spec->name);
                own.id = arena_strdup(&snapshot->arena, container->current.id);
                own.image =
                        arena_strdup(&snapshot->arena, container->current.image ?: container->spec->image);
                own.started = container->current.started;
                own.network_namespace = NULL;
                snapshot->samples.items[snapshot->samples.count++] = own;
        }
}

Snapshot *snapshot_new(const NodeView *view, unsigned details) {
        Snapshot *snapshot = NEW(Snapshot, .details = details, .machine = *view->node->machine,
                                 .containers_hash = pods_hash_containers(view->pods));
        usec_t booted = clock_realtime() - clock_monotonic();
        size_t capacity = 2;

        if (!snapshot)
                return NULL;
        snapshot->node_name = arena_strdup(&snapshot->arena, view->node->name);
        snapshot->root_dir = arena_strdup(&snapshot->arena, view->node->config->root_dir);

        FOREACH_POD_VIEW(pod, view->pods)
                capacity += pod->state->cgroup != SETUP_ABSENT ? 1 + pod->state->containers.count : 0;
        snapshot->samples.items = arena_new(&snapshot->arena, CgroupSample, capacity);
        if (!snapshot->samples.items)
                return snapshot_free(snapshot);

        snapshot->samples.items[snapshot->samples.count++] =
                (CgroupSample){ LEVEL_NODE, .started = booted, .cgroup = { "/" } };
        if (view->tree->ready)
                snapshot->samples.items[snapshot->samples.count++] =
                        (CgroupSample){ LEVEL_TREE, .started = booted,
                                        .cgroup = cgroup_tree_path(view->tree->driver) };
        FOREACH_POD_VIEW(pod, view->pods)
                if (pod->state->cgroup != SETUP_ABSENT && pod_is_visible(pod->state))
                        add_pod(snapshot, view, pod);
        return snapshot->arena.exhausted ? snapshot_free(snapshot) : snapshot;
}

/* Opens a container's cgroup, which is a child of its pod's. Listing those children is slow. So this first
 * tries the name that the previous container's cgroup would have with this container's id. */
static int open_container(CgroupSample *container, int pod_directory, const CgroupSample *previous) {
        const char *like = previous ? basename(previous->cgroup.text) : NULL,
                   *id = like ? strstr(like, previous->id) : NULL;
        const CgroupPath pod = container->cgroup;

        if (id && container->id &&
            TEXT_FORMAT(container->cgroup.text, "%s/%.*s%s%s", pod.text, (int) (id - like), like,
                        container->id, id + strlen(previous->id)) >= 0) {
                int fd = openat(pod_directory, basename(container->cgroup.text),
                                O_PATH | O_DIRECTORY | O_CLOEXEC);

                if (fd >= 0)
                        return fd;
        }

        return cgroup_find_container(&pod, container->id, &container->cgroup)
                       ?: usage_open(&container->cgroup);
}

static void measure_cgroup(Snapshot *snapshot, CgroupSample *sample, int directory,
                           int64_t node_swap_bytes) {
        /* While the node has nothing in swap, no cgroup has. */
        bool reads_swap = node_swap_bytes != 0 && sample->level != LEVEL_NODE;
        UsageFlags flags =
                (reads_swap ? USAGE_SWAP : 0) | (snapshot->details & DETAIL_LIMITS ? USAGE_LIMITS : 0);

        sample->usage = sample->level == LEVEL_CONTAINER ? usage_read_container(directory, flags)
                                                         : usage_read(directory, flags);
        if (!reads_swap)
                sample->usage.of[METRIC_SWAP] = node_swap_bytes;
        sample->is_measured = sample->usage.of[METRIC_CPU] >= 0 && sample->usage.of[METRIC_WORKING_SET] >= 0;
        sample->measured_at = clock_monotonic();

        if (sample->is_measured && snapshot->details & DETAIL_IO)
                sample->disks = disk_io_read(&snapshot->arena, directory, &snapshot->samples.items->disks);
        if (sample->is_measured && snapshot->details & DETAIL_PSI)
                usage_read_psi(directory, sample->psi);
}

static void measure_cgroups(Snapshot *snapshot) {
        int64_t node_swap_bytes = usage_read_node_swap();
        _cleanup_close_ int pod_directory = -EBADF; /* of the last pod, if it was measured */
        const CgroupSample *previous = NULL;

        FOREACH_ITEM(sample, snapshot->samples) {
                _cleanup_close_ int directory = -EBADF;

                if (sample->level != LEVEL_CONTAINER)
                        directory = usage_open(&sample->cgroup);
                else if (pod_directory >= 0)
                        directory = open_container(sample, pod_directory, previous);
                measure_cgroup(snapshot, sample, directory, node_swap_bytes);

                if (sample->level == LEVEL_POD) {
                        safe_close(pod_directory);
                        pod_directory = sample->is_measured ? TAKE_FD(directory) : -EBADF;
                } else if (sample->level == LEVEL_CONTAINER && sample->is_measured)
                        previous = sample;
        }
}

static void measure_rates(const Snapshot *snapshot) {
        (void) usleep(RATE_WINDOW_USEC);
        FOREACH_ITEM(sample, snapshot->samples) {
                usec_t spent = sample->is_measured
                                       ? usage_read_cpu(&sample->cgroup) - sample->usage.of[METRIC_CPU]
                                       : 0;

                sample->nano_cores = (int64_t) (1e9 * (double) MAX(spent, 0) /
                                                (double) (clock_monotonic() - sample->measured_at));
        }
}

int snapshot_measure(void *userdata, Error *error) {
        Snapshot *snapshot = userdata;

        snapshot->time = clock_realtime();
        measure_cgroups(snapshot);
        if (snapshot->details & DETAIL_RATES)
                measure_rates(snapshot);
        if (snapshot->details & DETAIL_DISKS) {
                snapshot->disk = file_system_read(snapshot->root_dir);
                snapshot->disk_device = block_device_name(&snapshot->arena, snapshot->disk.device);
                snapshot->pids = pids_read();
        }

        if (snapshot->details & DETAIL_NETWORK) {
                /* The node's come first, while the thread is still in the node's network namespace. */
                snapshot->samples.items->interfaces = interfaces_read_node(&snapshot->arena);
                FOREACH_ITEM(sample, snapshot->samples)
                        if (sample->network_namespace)
                                sample->interfaces =
                                        interfaces_read_pod(&snapshot->arena, sample->network_namespace);
        }
        return snapshot->arena.exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}
