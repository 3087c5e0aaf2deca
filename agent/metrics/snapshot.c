/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/snapshot.h"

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
        Snapshot *snapshot = NEW(Snapshot, .details = details, .machine = *view->node->machine);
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

/* Finds a container's cgroup among the children of its pod's. */
static bool find_cgroup(CgroupSample *container, const Names *names) {
        const CgroupPath pod = container->cgroup;

        FOREACH_ITEM(name, *names)
                if (cgroup_name_is_container(*name, container->id))
                        return TEXT_FORMAT(container->cgroup.text, "%s/%s", pod.text, *name) >= 0;
        return false;
}

static void measure_usage(const Snapshot *snapshot) {
        _cleanup_(names_done) Names names = {};
        bool has_pod = false, with_limits = snapshot->details & DETAIL_LIMITS;

        FOREACH_ITEM(sample, snapshot->samples) {
                if (sample->level == LEVEL_POD) {
                        names_done(&names);
                        (void) cgroup_list_children(&sample->cgroup, &names);
                }
                if (sample->level == LEVEL_CONTAINER && !(has_pod && find_cgroup(sample, &names)))
                        continue;

                sample->usage = sample->level == LEVEL_CONTAINER && with_limits
                                        ? usage_read_container(&sample->cgroup)
                                        : usage_read(&sample->cgroup, with_limits);
                sample->is_measured =
                        sample->usage.of[METRIC_CPU] >= 0 && sample->usage.of[METRIC_WORKING_SET] >= 0;
                has_pod = sample->level == LEVEL_POD ? sample->is_measured : has_pod;
                sample->measured_at = clock_monotonic();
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

static void measure_details(Snapshot *snapshot, CgroupSample *sample) {
        if (snapshot->details & DETAIL_IO)
                sample->disks = disk_io_read(&snapshot->arena, &sample->cgroup);
        if (snapshot->details & DETAIL_PSI)
                usage_read_psi(&sample->cgroup, sample->psi);
}

int snapshot_measure(void *userdata, Error *error) {
        Snapshot *snapshot = userdata;

        snapshot->time = clock_realtime();
        measure_usage(snapshot);
        FOREACH_ITEM(sample, snapshot->samples)
                if (sample->is_measured)
                        measure_details(snapshot, sample);
        if (snapshot->details & DETAIL_RATES)
                measure_rates(snapshot);
        if (snapshot->details & DETAIL_DISKS) {
                snapshot->disk = file_system_read(snapshot->root_dir);
                snapshot->disk_device = block_device_name(&snapshot->arena, snapshot->disk.device);
                snapshot->pids = pids_read();
        }

        /* The node's interfaces come first, while the thread is still in the node's network namespace. */
        FOREACH_ITEM(sample, snapshot->samples)
                if ((snapshot->details & DETAIL_NETWORK) &&
                    (sample->level == LEVEL_NODE || sample->network_namespace))
                        sample->interfaces = interfaces_read(&snapshot->arena, sample->network_namespace);
        return snapshot->arena.exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}
