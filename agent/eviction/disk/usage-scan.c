/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/usage-scan.h"

#include "base/log.h"
#include "cgroup/cgroupfs.h"
#include "volume/volumes.h"

#define STATS_TIMEOUT (10 * USEC_PER_SEC)

/* One huge directory tree must delay neither an eviction nor the check of other pods' limits. What is
 * counted in this time is enough to show that the tree is huge. Each of the pod's other trees still gets
 * TREE_WALK_MIN_USEC. */
#define POD_WALK_USEC (10 * USEC_PER_SEC)
#define POD_LIMIT_WALK_USEC USEC_PER_MINUTE
#define TREE_WALK_MIN_USEC USEC_PER_SEC

static bool pod_can_be_evicted(const PodView *pod) {
        const PodState *state = pod->state;

        /* Until the runtime has reported on an adopted pod, the pod may well have finished. */
        if (pod->state->status_unknown &&
            !(state->cgroup != SETUP_ABSENT && cgroupfs_is_populated(&pod->record->cgroup)))
                return false;
        return state->has_node_state && !pod_is_terminal(state) &&
               !((state->deleted || state->terminating) && pod_has_stopped(state));
}

const PodView *usage_scan_find(const DiskUsageScan *scan, const ScannedPod *entry) {
        /* The pod may have a later version of the spec by now. */
        FOREACH_POD_VIEW(pod, scan->view->pods)
                if (streq(pod->record->spec->metadata.uid, entry->spec->metadata.uid) &&
                    pod->record->start_time == entry->start_time)
                        return pod;
        return NULL;
}

const PodView *usage_scan_pod(const DiskUsageScan *scan, const ScannedPod *entry) {
        const PodView *pod = usage_scan_find(scan, entry);

        return pod && pod_can_be_evicted(pod) ? pod : NULL;
}

static void list_paths(DiskUsageScan *scan, const PodView *pod, ScannedPod *entry) {
        const PodSpec *spec = pod->record->spec;
        bool is_whole = scan->kind == SCAN_DISK || pod_has_ephemeral_storage_limit(spec);
        Arena *arena = &scan->arena;

        entry->usage.containers = arena_new(arena, ContainerDiskUsage, spec->containers.count);
        entry->usage.volumes = arena_new(arena, DiskUsage, spec->volumes.count + 1);
        entry->log_paths = arena_new(arena, const char *, spec->containers.count);
        entry->run_ids = arena_new(arena, const char *, spec->containers.count);
        entry->volume_paths = arena_new(arena, const char *, spec->volumes.count + 1);
        if (arena->exhausted)
                return;

        for (size_t i = 0; i < spec->volumes.count; i++)
                if (is_whole ? volume_is_ephemeral_storage(&spec->volumes.items[i])
                             : volume_has_limit(&spec->volumes.items[i]))
                        entry->volume_paths[i] =
                                volume_host_path(arena, pod->record, &spec->volumes.items[i]);

        for (size_t i = 0; i < spec->containers.count && is_whole; i++) {
                const Run *run = &pod->state->containers.items[i].current;

                entry->log_paths[i] = arena_printf(arena, "%s/%s", pod->record->log_directory,
                                                   spec->containers.items[i].name);
                if (run->state == RUN_RUNNING) {
                        entry->run_ids[i] = arena_strdup(arena, run->id);
                        entry->usage.containers[i].is_running = scan->wants_layers = entry->lacks_layers =
                                true;
                }
        }
}

DiskUsageScan *usage_scan_new(const NodeView *view, ScanKind kind) {
        _cleanup_(usage_scan_freep) DiskUsageScan *scan =
                NEW(DiskUsageScan, .view = view, .kind = kind, .is_complete = kind == SCAN_TASKS,
                    .began_at = clock_realtime());

        if (!scan)
                return NULL;

        FOREACH_POD_VIEW(pod, view->pods) {
                ScannedPod *entry;

                if (!pod_can_be_evicted(pod) ||
                    (kind == SCAN_LIMITS && !pod_has_storage_limit(pod->record->spec)))
                        continue;
                entry = ARRAY_APPEND(scan->entries);
                if (!entry)
                        return NULL;

                entry->usage.spec = entry->spec = pod_spec_ref(pod->record->spec);
                entry->start_time = pod->record->start_time;
                if (kind != SCAN_TASKS)
                        list_paths(scan, pod, entry);
                else if (pod->state->cgroup != SETUP_ABSENT)
                        (void) cgroup_read_int64(&pod->record->cgroup, "pids.current", &entry->usage.tasks);
        }
        return scan->arena.exhausted ? NULL : TAKE_PTR(scan);
}

DiskUsageScan *usage_scan_free(DiskUsageScan *scan) {
        if (!scan)
                return NULL;

        work_free(scan->work);
        grpc_call_cancel(scan->call);
        FOREACH_ITEM(entry, scan->entries)
                pod_spec_unref(entry->spec);
        free(scan->entries.items);
        arena_done(&scan->arena);
        return mfree(scan);
}

static const ScannedPod *find_entry(const DiskUsageScan *scan, const ScannedPod *like) {
        FOREACH_ITEM(entry, scan->entries)
                if (entry->start_time == like->start_time &&
                    streq(entry->spec->metadata.uid, like->spec->metadata.uid))
                        return entry;
        return NULL;
}

/* What either scan failed to measure must not look like growth. */
static int64_t change_since(const ScannedPod *before, const ScannedPod *entry, Signal signal,
                            bool separate_imagefs) {
        int64_t change = pod_disk_usage_candidate(&entry->usage, signal, separate_imagefs).usage;

        if (!before)
                return change;
        if (before->was_cut_short || entry->was_cut_short)
                return 0;
        if (before->lacks_layers || entry->lacks_layers)
                change -= pod_disk_usage_in_layers(&entry->usage, signal, separate_imagefs) -
                          pod_disk_usage_in_layers(&before->usage, signal, separate_imagefs);
        return change - pod_disk_usage_candidate(&before->usage, signal, separate_imagefs).usage;
}

static void set_signal_growth(DiskUsageScan *scan, const DiskUsageScan *previous, Signal signal,
                              bool separate_imagefs) {
        int64_t host_change = previous->available[signal] - scan->available[signal];
        usec_t elapsed = MAX(scan->read_at - previous->read_at, USEC_PER_SEC);

        FOREACH_ITEM(entry, scan->entries) {
                const ScannedPod *before = find_entry(previous, entry);
                int64_t change = change_since(before, entry, signal, separate_imagefs);

                /* The previous scan may have skipped a pod that the runtime had not reported on yet. */
                if (!before && entry->start_time < previous->began_at)
                        continue;
                entry->growth_rates[signal] = change > 0 ? MAX(rate_of(change, elapsed), 1) : 0;
                entry->rises[signal] = MAX((before ? before->rises[signal] : 0) + change, 0);
                host_change -= change;
        }
        scan->host_growth_rates[signal] = rate_of(host_change, elapsed);
}

void usage_scan_set_growth(DiskUsageScan *scan, const DiskUsageScan *previous,
                           const SignalStatus statuses[static SIGNAL_COUNT], bool separate_imagefs) {
        scan->has_growth = previous;
        scan->read_at = clock_monotonic();

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
                if (signal_pressure(signal) != (scan->kind == SCAN_TASKS ? PRESSURE_PIDS : PRESSURE_DISK))
                        continue;
                scan->available[signal] = statuses[signal].observation.by_scope[SCOPE_NODE].available;
                if (previous)
                        set_signal_growth(scan, previous, signal, separate_imagefs);
                else
                        scan->host_growth_rates[signal] = statuses[signal].fall_rate;
        }
}

static DiskUsage walk_tree(const char *path, usec_t deadline) {
        return disk_usage_measure(path, MAX(deadline, clock_monotonic() + TREE_WALK_MIN_USEC));
}

static int walk(void *userdata, Error *error) {
        DiskUsageScan *scan = userdata;
        usec_t began = clock_monotonic();

        FOREACH_ITEM(entry, scan->entries) {
                usec_t deadline =
                        clock_monotonic() + (scan->kind == SCAN_DISK ? POD_WALK_USEC : POD_LIMIT_WALK_USEC);

                for (size_t i = 0; i < entry->spec->containers.count; i++)
                        if (entry->log_paths[i])
                                entry->usage.containers[i].logs = walk_tree(entry->log_paths[i], deadline);
                for (size_t i = 0; i < entry->spec->volumes.count; i++)
                        if (entry->volume_paths[i])
                                entry->usage.volumes[i] = walk_tree(entry->volume_paths[i], deadline);
                entry->was_cut_short = clock_monotonic() >= deadline;
        }
        scan->walk_time = clock_monotonic() - began;
        return 0;
}

static void on_walked(void *userdata, int result, const Error *error) {
        DiskUsageScan *scan = userdata;

        scan->is_complete = true;
        scan->on_done(scan->userdata);
}

static int start_walk(DiskUsageScan *scan) {
        return work_start(scan->view->node->event, walk, on_walked, scan, &scan->work);
}

static int64_t amount(const Cri__UInt64Value *value) {
        return value ? (int64_t) MIN(value->value, UINT64_C(1) << 55) : 0;
}

/* Finds the size of a container's writable layer. Returns when the runtime measured it, or 0 for never. */
static usec_t take_layer(const Cri__ListContainerStatsResponse *response, const char *id, DiskUsage *ret) {
        for (size_t i = 0; response && i < response->n_stats; i++) {
                const Cri__ContainerStats *stats = response->stats[i];

                if (stats->attributes && streq(stats->attributes->id, id) && stats->writable_layer) {
                        *ret = (DiskUsage){ amount(stats->writable_layer->used_bytes),
                                            amount(stats->writable_layer->inodes_used) };
                        return MAX(stats->writable_layer->timestamp / 1000, 0);
                }
        }
        return 0;
}

static void on_stats(void *userdata, const GrpcReply *reply) {
        DiskUsageScan *scan = userdata;
        bool is_fresh = true;

        if (!reply->response)
                log_full(scan->kind == SCAN_DISK && scan->fresh_since == 0 ? LOG_WARNING : LOG_DEBUG, 0,
                         NULL, "Cannot learn the size of the writable layers, so they count as empty: %s",
                         reply->message);

        FOREACH_ITEM(entry, scan->entries) {
                entry->lacks_layers = false;
                for (size_t i = 0; i < entry->spec->containers.count; i++) {
                        usec_t measured_at;

                        if (!entry->run_ids[i])
                                continue;
                        measured_at = take_layer(reply->response, entry->run_ids[i],
                                                 &entry->usage.containers[i].layer);
                        is_fresh = is_fresh && measured_at >= scan->fresh_since;
                        entry->lacks_layers = entry->lacks_layers || measured_at == 0;
                }
        }

        if (!is_fresh || start_walk(scan) < 0)
                scan->on_done(scan->userdata);
}

int usage_scan_start(DiskUsageScan *scan, usec_t fresh_since, Callback on_done, void *userdata) {
        const Runtime *runtime = scan->view->runtime;

        scan->fresh_since = fresh_since;
        scan->on_done = on_done;
        scan->userdata = userdata;
        if (!scan->wants_layers || !runtime->ready)
                return start_walk(scan);
        return grpc_call(runtime->channel, &cri_list_container_stats, &(Cri__Empty) CRI__EMPTY__INIT,
                         STATS_TIMEOUT, on_stats, scan, &scan->call);
}
