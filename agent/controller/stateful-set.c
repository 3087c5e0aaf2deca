/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The controller of StatefulSets. */
#include "controller/controllers.h"

/* The pod of each ordinal from the first one on, or NULL. */
typedef ARRAY(ControlledPod *) Replicas;

static bool is_available(Sync *sync, const ControlledPod *pod) {
        return pod && sync_pod_is_available(sync, pod);
}

static bool all_available(Sync *sync, const Replicas *replicas) {
        FOREACH_ITEM(pod, *replicas)
                if (!is_available(sync, *pod))
                        return false;
        return true;
}

/* Under OrderedReady, each pod waits for all before it. */
static void create_missing(Sync *sync, const Replicas *replicas) {
        const WorkloadSpec *spec = workload_spec(sync->workload);
        const Revision *update = workload_update_revision(sync->workload),
                       *current =
                               workload_find_revision(sync->workload, sync->workload->current_revision.text)
                                       ?: update;

        for (size_t i = 0; i < replicas->count; i++) {
                if (!replicas->items[i])
                        sync_create_pod(sync, (int64_t) i < spec->partition ? current : update,
                                        spec->first_ordinal + (int64_t) i);
                if (!spec->is_parallel && !is_available(sync, replicas->items[i]))
                        return;
        }
}

static bool is_condemned(const ControlledPod *pod, const WorkloadSpec *spec) {
        int64_t ordinal = controlled_pod_index(pod, LABEL_POD_INDEX);

        return ordinal < spec->first_ordinal || ordinal >= spec->first_ordinal + spec->replicas;
}

/* Under OrderedReady, the highest ordinal goes first, and the next only once that is gone. Returns whether
 * any pod is beyond the replicas. */
static bool delete_condemned(Sync *sync, const Replicas *replicas) {
        const WorkloadSpec *spec = workload_spec(sync->workload);
        ControlledPod *highest = NULL;

        FOREACH_ITEM(pod, sync->pods)
                if (is_condemned(pod, spec)) {
                        pod->must_be_deleted = spec->is_parallel;
                        if (!highest || controlled_pod_index(pod, LABEL_POD_INDEX) >
                                                controlled_pod_index(highest, LABEL_POD_INDEX))
                                highest = pod;
                }
        if (highest && (highest->ready_since == 0 || all_available(sync, replicas)))
                highest->must_be_deleted = true;
        return highest;
}

/* Replaces one pod at a time, from the highest ordinal down. Unlike in Kubernetes, a pod that is not
 * available is replaced without waiting for it, so that a corrected template repairs a broken rollout. */
static void update_next(Sync *sync, const Replicas *replicas) {
        const Revision *update = workload_update_revision(sync->workload);

        for (size_t i = replicas->count; (int64_t) i-- > workload_spec(sync->workload)->partition;) {
                ControlledPod *pod = replicas->items[i];

                /* Under OrderedReady, a missing pod may be waiting for a broken one before it. */
                if (!pod || (controlled_pod_has(pod, update) && is_available(sync, pod)))
                        continue;
                if (controlled_pod_has(pod, update) || pod->is_terminating)
                        return;
                if (all_available(sync, replicas) || (pod->ready_since == 0 && sync->new_pods.count == 0)) {
                        pod->must_be_deleted = true;
                        pod->replacement = update;
                        return;
                }
        }
}

void stateful_set_sync(Sync *sync) {
        Workload *workload = sync->workload;
        const WorkloadSpec *spec = workload_spec(workload);
        const Revision *update = workload_update_revision(workload);
        _cleanup_free_ ControlledPod **items = calloc((size_t) spec->replicas + 1, sizeof(ControlledPod *));
        const Replicas replicas = { items, (size_t) spec->replicas };

        if (!items) {
                sync->is_out_of_memory = true;
                return;
        }
        FOREACH_ITEM(pod, sync->pods)
                if (!is_condemned(pod, spec))
                        items[controlled_pod_index(pod, LABEL_POD_INDEX) - spec->first_ordinal] = pod;

        if (!streq(workload->current_revision.text, update->hash.text) &&
            (isempty(workload->current_revision.text) ||
             (sync_count_pods(sync, update).available == spec->replicas &&
              (int64_t) sync->pods.count == spec->replicas))) {
                workload->current_revision = update->hash;
                workload->is_dirty = true;
        }

        create_missing(sync, &replicas);
        if (!delete_condemned(sync, &replicas) && spec->strategy == STRATEGY_ROLLING_UPDATE)
                update_next(sync, &replicas);
}
