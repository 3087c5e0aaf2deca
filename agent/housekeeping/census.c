/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "housekeeping/census.h"

#include "base/log.h"
#include "cgroup/cgroupfs.h"
#include "pod/volumes.h"

#define STATS_TIMEOUT (10 * USEC_PER_SEC)

/* One huge tree must hold up neither an eviction nor the other pods' limits. What is counted in this time
 * shows it to be huge. Each of the pod's other trees still gets a little. */
#define POD_WALK_USEC (10 * USEC_PER_SEC)
#define POD_LIMIT_WALK_USEC USEC_PER_MINUTE
#define TREE_WALK_MIN_USEC USEC_PER_SEC

static bool pod_can_be_evicted(const Pod *pod) {
        const PodState *state = &pod->state;

        /* Until the runtime has told of an adopted pod, it may well have finished. */
        if (pod->unseen && !(state->has_cgroup && cgroupfs_is_populated(&pod->record.cgroup)))
                return false;
        return state->engaged && !pod_is_over(state) &&
               !((state->deleted || state->terminating) && pod_has_stopped(state));
}

Pod *census_find(const Census *census, const CensusEntry *entry) {
        Pod *pod;

        /* The pod may have a later version of the spec by now. */
        TAILQ_FOREACH(pod, &census->manager->pods, pods)
                if (streq(pod_metadata(pod)->uid, entry->spec->metadata.uid) &&
                    pod->record.start_time == entry->start_time)
                        return pod;
        return NULL;
}

Pod *census_pod(const Census *census, const CensusEntry *entry) {
        Pod *pod = census_find(census, entry);

        return pod && pod_can_be_evicted(pod) ? pod : NULL;
}

static int64_t count_tasks(const Pod *pod) {
        int64_t count = 0;
        LimitText text;

        if (pod->state.has_cgroup && cgroupfs_read(&pod->record.cgroup, "pids.current", &text) >= 0)
                (void) text_to_int64(text.text, &count);
        return count;
}

static void note_places(Census *census, const Pod *pod, CensusEntry *entry) {
        const PodSpec *spec = pod->record.spec;
        bool is_whole = census->kind == CENSUS_DISK || pod_has_total_limit(spec);
        Arena *arena = &census->arena;

        entry->footprint.containers = arena_new(arena, ContainerFootprint, spec->containers.count);
        entry->footprint.volumes = arena_new(arena, DiskUse, spec->volumes.count + 1);
        entry->log_paths = arena_new(arena, const char *, spec->containers.count);
        entry->run_ids = arena_new(arena, const char *, spec->containers.count);
        entry->volume_paths = arena_new(arena, const char *, spec->volumes.count + 1);
        if (arena->exhausted)
                return;

        for (size_t i = 0; i < spec->volumes.count; i++)
                if (is_whole ? volume_is_local(&spec->volumes.items[i])
                             : volume_has_limit(&spec->volumes.items[i]))
                        entry->volume_paths[i] =
                                volume_host_path(arena, &pod->record, &spec->volumes.items[i]);

        for (size_t i = 0; i < spec->containers.count && is_whole; i++) {
                const Run *run = &pod->state.containers.items[i].current;

                entry->log_paths[i] = arena_printf(arena, "%s/%s", pod->record.log_directory,
                                                   spec->containers.items[i].name);
                if (run->state == RUN_RUNNING) {
                        entry->run_ids[i] = arena_strdup(arena, run->id);
                        entry->footprint.containers[i].is_running = census->wants_layers =
                                entry->lacks_layers = true;
                }
        }
}

Census *census_new(PodManager *manager, CensusKind kind) {
        _cleanup_(census_freep) Census *census = malloc(sizeof(Census));
        const Pod *pod;

        if (!census)
                return NULL;
        *census = (Census){ .manager = manager,
                            .kind = kind,
                            .is_complete = kind == CENSUS_TASKS,
                            .began_at = clock_realtime() };

        TAILQ_FOREACH(pod, &manager->pods, pods) {
                CensusEntry *entry;

                if (!pod_can_be_evicted(pod) ||
                    (kind == CENSUS_LIMITS && !pod_has_storage_limit(pod->record.spec)))
                        continue;
                entry = ARRAY_APPEND(census->entries);
                if (!entry)
                        return NULL;

                entry->footprint.spec = entry->spec = pod_spec_ref(pod->record.spec);
                entry->start_time = pod->record.start_time;
                if (kind == CENSUS_TASKS)
                        entry->footprint.tasks = count_tasks(pod);
                else
                        note_places(census, pod, entry);
        }
        return census->arena.exhausted ? NULL : TAKE_PTR(census);
}

Census *census_free(Census *census) {
        if (!census)
                return NULL;

        census->cancelled = true;
        work_free(census->work);
        grpc_call_cancel(census->call);
        FOREACH_ITEM(entry, census->entries)
                pod_spec_unref(entry->spec);
        free(census->entries.items);
        arena_done(&census->arena);
        free(census);
        return NULL;
}

static const CensusEntry *find_entry(const Census *census, const CensusEntry *like) {
        FOREACH_ITEM(entry, census->entries)
                if (entry->start_time == like->start_time &&
                    streq(entry->spec->metadata.uid, like->spec->metadata.uid))
                        return entry;
        return NULL;
}

/* What either census failed to measure must not look like growth. */
static int64_t change_since(const CensusEntry *before, const CensusEntry *entry, Signal signal,
                            bool separate) {
        int64_t change = footprint_candidate(&entry->footprint, signal, separate).usage;

        if (!before)
                return change;
        if (before->was_cut_short || entry->was_cut_short)
                return 0;
        if (before->lacks_layers || entry->lacks_layers)
                change -= footprint_in_layers(&entry->footprint, signal, separate) -
                          footprint_in_layers(&before->footprint, signal, separate);
        return change - footprint_candidate(&before->footprint, signal, separate).usage;
}

static void follow_signal(Census *census, const Census *previous, Signal signal, bool separate) {
        int64_t host_change = previous->available[signal] - census->available[signal];
        usec_t elapsed = MAX(census->read_at - previous->read_at, USEC_PER_SEC);

        FOREACH_ITEM(entry, census->entries) {
                const CensusEntry *before = find_entry(previous, entry);
                int64_t change = change_since(before, entry, signal, separate);

                /* A pod may have been left out for not being known to the runtime yet. */
                if (!before && entry->start_time < previous->began_at)
                        continue;
                entry->growth_rates[signal] = change > 0 ? MAX(rate_of(change, elapsed), 1) : 0;
                entry->rises[signal] = MAX((before ? before->rises[signal] : 0) + change, 0);
                host_change -= change;
        }
        census->host_growth_rates[signal] = rate_of(host_change, elapsed);
}

void census_follow(Census *census, const Census *previous, const Reading readings[static SIGNAL_COUNT],
                   bool separate) {
        census->has_growth = previous;
        census->read_at = clock_monotonic();

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
                if (signal_pressure(signal) !=
                    (census->kind == CENSUS_TASKS ? PRESSURE_PIDS : PRESSURE_DISK))
                        continue;
                census->available[signal] = readings[signal].situation.gauges[SCOPE_NODE].available;
                if (previous)
                        follow_signal(census, previous, signal, separate);
                else
                        census->host_growth_rates[signal] = readings[signal].fall_rate;
        }
}

static DiskUse walk_tree(const Census *census, const char *path, usec_t deadline) {
        return disk_use_measure(path, MAX(deadline, clock_monotonic() + TREE_WALK_MIN_USEC),
                                &census->cancelled);
}

static int walk(void *userdata, Error *error) {
        Census *census = userdata;
        usec_t began = clock_monotonic();

        FOREACH_ITEM(entry, census->entries) {
                usec_t deadline = clock_monotonic() +
                                  (census->kind == CENSUS_DISK ? POD_WALK_USEC : POD_LIMIT_WALK_USEC);

                for (size_t i = 0; i < entry->spec->containers.count; i++)
                        if (entry->log_paths[i])
                                entry->footprint.containers[i].logs =
                                        walk_tree(census, entry->log_paths[i], deadline);
                for (size_t i = 0; i < entry->spec->volumes.count; i++)
                        if (entry->volume_paths[i])
                                entry->footprint.volumes[i] =
                                        walk_tree(census, entry->volume_paths[i], deadline);
                entry->was_cut_short = clock_monotonic() >= deadline;
        }
        census->walk_time = clock_monotonic() - began;
        return 0;
}

static void on_walked(void *userdata, int result, const Error *error) {
        Census *census = userdata;

        census->is_complete = true;
        census->on_done(census->userdata);
}

static int start_walk(Census *census) {
        return work_start(census->manager->context.event, walk, on_walked, census, &census->work);
}

static int64_t amount(const Cri__UInt64Value *value) {
        return value ? (int64_t) MIN(value->value, UINT64_C(1) << 55) : 0;
}

/* Returns when the runtime measured it, or 0 if it has not. */
static usec_t take_layer(const Cri__ListContainerStatsResponse *response, const char *id, DiskUse *ret) {
        for (size_t i = 0; response && i < response->n_items; i++) {
                const Cri__ContainerStats *stats = response->items[i];

                if (stats->attributes && streq(stats->attributes->id, id) && stats->writable_layer) {
                        *ret = (DiskUse){ amount(stats->writable_layer->bytes),
                                          amount(stats->writable_layer->inodes) };
                        return MAX(stats->writable_layer->timestamp / 1000, 0);
                }
        }
        return 0;
}

static void on_stats(void *userdata, const GrpcReply *reply) {
        Census *census = userdata;
        bool is_fresh = true;

        if (!reply->response)
                log_full(census->kind == CENSUS_DISK && census->fresh_since == 0 ? LOG_WARNING : LOG_DEBUG,
                         0, NULL, "Cannot learn the size of the writable layers, so they count as empty: %s",
                         reply->message);

        FOREACH_ITEM(entry, census->entries) {
                entry->lacks_layers = false;
                for (size_t i = 0; i < entry->spec->containers.count; i++) {
                        usec_t measured_at;

                        if (!entry->run_ids[i])
                                continue;
                        measured_at = take_layer(reply->response, entry->run_ids[i],
                                                 &entry->footprint.containers[i].layer);
                        is_fresh = is_fresh && measured_at >= census->fresh_since;
                        entry->lacks_layers = entry->lacks_layers || measured_at == 0;
                }
        }

        if (!is_fresh || start_walk(census) < 0)
                census->on_done(census->userdata);
}

int census_start(Census *census, usec_t fresh_since, TimerHandler on_done, void *userdata) {
        const Runtime *runtime = census->manager->context.runtime;

        census->fresh_since = fresh_since;
        census->on_done = on_done;
        census->userdata = userdata;
        if (!census->wants_layers || !runtime->ready)
                return start_walk(census);
        return grpc_call(runtime->channel, &cri_list_container_stats, &(Cri__Empty) CRI__EMPTY__INIT,
                         STATS_TIMEOUT, on_stats, census, &census->call);
}
