/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The controllers of Deployments and ReplicaSets. A Deployment sets the replicas of each of its revisions,
 * and each revision then gets that many pods. So the old version comes back after a drain in the middle of a
 * rollout. */
#include <inttypes.h>

#include "controller/controllers.h"

/* "counted" is the revision whose pods count towards the number, or NULL if all do. */
static void sync_replicas(Sync *sync, const Revision *counted, const Revision *revision, int64_t replicas) {
        int64_t present = sync_count_pods(sync, counted).all;

        sync_delete_surplus(sync, counted, present - replicas);
        for (; present < replicas; present++)
                sync_create_pod(sync, revision, 0);
}

void replica_set_sync(Sync *sync) {
        sync_replicas(sync, NULL, workload_update_revision(sync->workload),
                      workload_spec(sync->workload)->replicas);
}

static int64_t max_surge(const WorkloadSpec *spec) {
        return spec->strategy == STRATEGY_ROLLING_UPDATE
                       ? int_or_percent_scale(spec->max_surge, spec->replicas, /* rounds_up= */ true)
                       : 0;
}

int64_t deployment_max_unavailable(const WorkloadSpec *spec) {
        int64_t count = int_or_percent_scale(spec->max_unavailable, spec->replicas, /* rounds_up= */ false);

        if (spec->strategy != STRATEGY_ROLLING_UPDATE)
                return 0;
        return MIN(count == 0 && max_surge(spec) == 0 ? 1 : count, spec->replicas);
}

static void scale(Sync *sync, Revision *revision, int64_t replicas) {
        if (replicas == revision->replicas)
                return;
        sync_event(sync, /* is_warning= */ false, "ScalingReplicaSet",
                   "Scaled %s replica set %s-%s from %" PRIi64 " to %" PRIi64,
                   replicas > revision->replicas ? "up" : "down", workload_metadata(sync->workload)->name,
                   revision->hash.text, revision->replicas, replicas);
        revision->replicas = replicas;
        sync->workload->is_dirty = true;
}

static int64_t total_replicas(const Workload *workload) {
        int64_t total = 0;

        FOREACH_ITEM(revision, workload->revisions)
                total += revision->replicas;
        return total;
}

/* After a change of spec.replicas. In the middle of a rollout, each revision keeps its share. */
static void scale_proportionally(Sync *sync) {
        Workload *workload = sync->workload;
        const WorkloadSpec *spec = workload_spec(workload);
        Revision *largest = workload_update_revision(workload);
        int64_t before = total_replicas(workload), after = spec->replicas, rest;

        FOREACH_ITEM(revision, workload->revisions)
                if (revision->replicas > 0 && revision->replicas >= largest->replicas &&
                    (revision->replicas > largest->replicas || revision < largest))
                        largest = revision;
        if (largest->replicas < before && after > 0)
                after += MIN(max_surge(spec), MAX(before - workload->scaled_to, 0));

        rest = after;
        FOREACH_ITEM(revision, workload->revisions)
                if (revision != largest && before > 0) {
                        scale(sync, revision, revision->replicas * after / before);
                        rest -= revision->replicas;
                }
        scale(sync, largest, rest);
        workload->scaled_to = spec->replicas;
        workload->progress = (RolloutProgress){};
        workload->is_dirty = true;
}

static int64_t available_replicas(Sync *sync, const Revision *revision) {
        return MIN(sync_count_pods(sync, revision).available, revision->replicas);
}

static void scale_up_update(Sync *sync) {
        const WorkloadSpec *spec = workload_spec(sync->workload);
        Revision *update = workload_update_revision(sync->workload);
        int64_t room = spec->replicas + max_surge(spec) - total_replicas(sync->workload);

        scale(sync, update, MIN(update->replicas + MAX(room, 0), spec->replicas));
}

/* Old pods that are not available go first. A new pod that is not available uses up the same allowance, so a
 * version that fails stops the rollout. */
static void scale_down_old(Sync *sync) {
        Workload *workload = sync->workload;
        const WorkloadSpec *spec = workload_spec(workload);
        Revision *update = workload_update_revision(workload);
        int64_t least = spec->replicas - deployment_max_unavailable(spec), spare = -least;
        int64_t allowance =
                total_replicas(workload) - least - (update->replicas - available_replicas(sync, update));

        if (allowance <= 0)
                return;

        for (Revision *old = workload->revisions.items; old < update; old++) {
                int64_t count = MIN(allowance, old->replicas - available_replicas(sync, old));

                scale(sync, old, old->replicas - count);
                allowance -= count;
        }

        FOREACH_ITEM(revision, workload->revisions)
                spare += available_replicas(sync, revision);
        for (Revision *old = workload->revisions.items; old < update && spare > 0; old++) {
                int64_t count = MIN(spare, old->replicas);

                scale(sync, old, old->replicas - count);
                spare -= count;
        }
}

static void recreate(Sync *sync) {
        Revision *update = workload_update_revision(sync->workload);
        int64_t replicas = workload_spec(sync->workload)->replicas;
        bool has_old_pods = false;

        for (Revision *old = sync->workload->revisions.items; old < update; old++)
                scale(sync, old, 0);
        FOREACH_ITEM(pod, sync->pods)
                if (!controlled_pod_has(pod, update)) {
                        pod->must_be_deleted = has_old_pods = true;
                        pod->replacement = replicas > 0 ? update : NULL;
                }
        scale(sync, update, has_old_pods ? MIN(replicas, sync_count_pods(sync, update).all) : replicas);
}

static void track_progress(Sync *sync) {
        const WorkloadSpec *spec = workload_spec(sync->workload);
        const Revision *update = workload_update_revision(sync->workload);
        RolloutProgress *progress = &sync->workload->progress;
        PodCounts updated = sync_count_pods(sync, update), all = sync_count_pods(sync, NULL);
        int64_t old = all.all + all.terminating - updated.all - updated.terminating;
        int64_t score = updated.all + updated.available - old;

        if (progress->revision != update->number || spec->is_paused ||
            (score > progress->most && !progress->is_complete))
                *progress = (RolloutProgress){ update->number, score, sync->now };
        if (updated.available == spec->replicas && old == 0) {
                progress->is_complete = true;
                progress->has_timed_out = false;
        }
        if (progress->is_complete || progress->has_timed_out || spec->is_paused ||
            !sync_is_due(sync, progress->since + spec->progress_deadline_seconds * USEC_PER_SEC))
                return;

        progress->has_timed_out = true;
        sync_event(sync, /* is_warning= */ true, "ProgressDeadlineExceeded",
                   "ReplicaSet \"%s-%s\" has timed out progressing.",
                   workload_metadata(sync->workload)->name, update->hash.text);
}

void deployment_sync(Sync *sync) {
        Workload *workload = sync->workload;
        const WorkloadSpec *spec = workload_spec(workload);

        if (spec->replicas != workload->scaled_to)
                scale_proportionally(sync);
        if (!spec->is_paused && spec->strategy == STRATEGY_RECREATE)
                recreate(sync);
        else if (!spec->is_paused) {
                scale_up_update(sync);
                scale_down_old(sync);
                scale_up_update(sync);
        }

        FOREACH_ITEM(revision, workload->revisions)
                sync_replicas(sync, revision, revision, revision->replicas);
        track_progress(sync);
}
