/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The controller of DaemonSets, which on one node have one pod or none. */
#include "controller/controllers.h"

void daemon_set_sync(Sync *sync) {
        const WorkloadSpec *spec = workload_spec(sync->workload);
        const Revision *update = workload_update_revision(sync->workload);
        PodCounts updated = sync_count_pods(sync, update);
        bool rolls = spec->strategy == STRATEGY_ROLLING_UPDATE, surges = rolls && spec->max_surge.value > 0;
        bool old_serves = false;

        if (!sync->fits_node) {
                FOREACH_ITEM(pod, sync->pods)
                        pod->must_be_deleted = true;
                return;
        }

        sync_delete_surplus(sync, update, updated.all - 1);
        FOREACH_ITEM(pod, sync->pods) {
                if (!rolls || controlled_pod_has(pod, update) || pod->is_terminating)
                        continue;
                if (surges && updated.available == 0 && pod->ready_since > 0 && !old_serves)
                        old_serves = true;
                else {
                        pod->must_be_deleted = true;
                        pod->replacement = surges || updated.all > 0 ? NULL : update;
                }
        }

        /* Without a surge, the old pod may hold host ports and devices until it is gone. */
        if (surges ? updated.all == 0 : sync->pods.count == 0)
                sync_create_pod(sync, update, 0);
}
