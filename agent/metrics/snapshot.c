/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/snapshot.h"

#include "base/file.h"

#define RATE_WINDOW_USEC USEC_PER_SEC

Snapshot *snapshot_free(Snapshot *snapshot) {
        if (snapshot)
                arena_done(&snapshot->arena);
        free(snapshot);
        return NULL;
}

static const char *keep(Snapshot *snapshot, const char *text) {
        return text ? arena_strdup(&snapshot->arena, text) : NULL;
}

static void add_pod(Snapshot *snapshot, const NodeView *view, const PodView *pod) {
        const Metadata *metadata = &pod->record->spec->metadata;
        Consumer own = {
                .level = LEVEL_POD,
                .namespace = keep(snapshot, metadata->namespace),
                .pod = keep(snapshot, metadata->name),
                .uid = keep(snapshot, metadata->uid),
                .id = keep(snapshot, pod->state->sandbox.id),
                .image = keep(snapshot, view->runtime->sandbox_image ?: "sandbox"),
                .started = pod->record->start_time,
                .cgroup = pod->record->cgroup,
                .network_namespace = pod->record->spec->host_network
                                             ? NULL
                                             : keep(snapshot, pod->state->network_namespace),
        };

        snapshot->consumers.items[snapshot->consumers.count++] = own;
        FOREACH_ITEM(container, pod->state->containers) {
                if (container->current.state != RUN_RUNNING)
                        continue;
                own.level = LEVEL_CONTAINER;
                own.container = keep(snapshot, container->spec->name);
                own.id = keep(snapshot, container->current.id);
                own.image = keep(snapshot, container->current.image ?: container->spec->image);
                own.started = container->current.started;
                own.network_namespace = NULL;
                snapshot->consumers.items[snapshot->consumers.count++] = own;
        }
}

Snapshot *snapshot_new(const NodeView *view, unsigned details) {
        Snapshot *snapshot = malloc(sizeof(Snapshot));
        usec_t booted = clock_realtime() - clock_monotonic();
        size_t room = 2;

        if (!snapshot)
                return NULL;
        *snapshot = (Snapshot){ .details = details, .machine = *view->node->machine };
        snapshot->node_name = keep(snapshot, view->node->name);
        snapshot->root_dir = keep(snapshot, view->node->config->root_dir);

        FOREACH_POD_VIEW(pod, view->pods)
                room += pod->state->cgroup != SETUP_ABSENT ? 1 + pod->state->containers.count : 0;
        snapshot->consumers.items = arena_new(&snapshot->arena, Consumer, room);
        if (!snapshot->consumers.items)
                return snapshot_free(snapshot);

        snapshot->consumers.items[snapshot->consumers.count++] =
                (Consumer){ LEVEL_NODE, .started = booted, .cgroup = { "/" } };
        if (view->tree->ready)
                snapshot->consumers.items[snapshot->consumers.count++] =
                        (Consumer){ LEVEL_TREE, .started = booted,
                                    .cgroup = cgroup_tree_path(view->tree->driver) };
        FOREACH_POD_VIEW(pod, view->pods)
                if (pod->state->cgroup != SETUP_ABSENT && pod_is_visible(pod->state))
                        add_pod(snapshot, view, pod);
        return snapshot->arena.exhausted ? snapshot_free(snapshot) : snapshot;
}

/* Among the entries of its pod's cgroup. */
static bool find_cgroup(Consumer *container, const Names *names) {
        const CgroupPath pod = container->cgroup;

        FOREACH_ITEM(name, *names)
                if (cgroup_name_is_of_run(*name, container->id))
                        return TEXT_FORMAT(container->cgroup.text, "%s/%s", pod.text, *name) >= 0;
        return false;
}

static void measure_usage(const Snapshot *snapshot) {
        _cleanup_(names_done) Names names = {};
        bool has_pod = false;

        FOREACH_ITEM(consumer, snapshot->consumers) {
                if (consumer->level == LEVEL_POD) {
                        names_done(&names);
                        (void) directory_list(AT(CGROUP_MOUNT "%s", consumer->cgroup.text), &names);
                }
                if (consumer->level == LEVEL_CONTAINER && !(has_pod && find_cgroup(consumer, &names)))
                        continue;

                consumer->usage = consumer->level == LEVEL_CONTAINER
                                          ? usage_read_container(&consumer->cgroup)
                                          : usage_read(&consumer->cgroup);
                consumer->is_measured =
                        consumer->usage.of[FIGURE_CPU] >= 0 && consumer->usage.of[FIGURE_WORKING_SET] >= 0;
                has_pod = consumer->level == LEVEL_POD ? consumer->is_measured : has_pod;
                consumer->measured_at = clock_monotonic();
        }
}

static void measure_rates(const Snapshot *snapshot) {
        (void) usleep(RATE_WINDOW_USEC);
        FOREACH_ITEM(consumer, snapshot->consumers) {
                usec_t spent = consumer->is_measured
                                       ? usage_read_cpu(&consumer->cgroup) - consumer->usage.of[FIGURE_CPU]
                                       : 0;

                consumer->nano_cores = (int64_t) (1e9 * (double) MAX(spent, 0) /
                                                  (double) (clock_monotonic() - consumer->measured_at));
        }
}

int snapshot_measure(void *userdata, Error *error) {
        Snapshot *snapshot = userdata;

        snapshot->time = clock_realtime();
        measure_usage(snapshot);
        if (snapshot->details & DETAIL_RATES)
                measure_rates(snapshot);
        if (snapshot->details & DETAIL_DISKS) {
                snapshot->disk = file_system_read(snapshot->root_dir);
                snapshot->pids = pids_read();
        }

        /* The node's come first, while the thread is still in its namespace. */
        FOREACH_ITEM(consumer, snapshot->consumers)
                if ((snapshot->details & DETAIL_NETWORK) &&
                    (consumer->level == LEVEL_NODE || consumer->network_namespace))
                        consumer->interfaces =
                                interfaces_read(&snapshot->arena, consumer->network_namespace);
        return snapshot->arena.exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}
