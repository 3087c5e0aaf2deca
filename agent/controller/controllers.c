/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "controller/controllers.h"

/* If a workload's record was lost, its pods may have revisions that it does not know. They count as old
 * ones. */
static int adopt_revisions(Sync *sync) {
        Workload *workload = sync->workload;

        FOREACH_ITEM(pod, sync->pods) {
                Revision revision = { .created = pod->started };

                (void) TEXT_FORMAT(revision.hash.text, "%s", strempty(pod->revision));
                if (pod->is_terminating || workload_find_revision(workload, revision.hash.text))
                        continue;
                revision.replicas = sync_count_pods(sync, &revision).all;
                if (!ARRAY_APPEND(workload->revisions))
                        return -ENOMEM;
                memmove(workload->revisions.items + 1, workload->revisions.items,
                        (workload->revisions.count - 1) * sizeof(Revision));
                workload->revisions.items[0] = revision;
                workload->is_dirty = true;
        }
        return 0;
}

static void prune_revisions(Sync *sync) {
        Workload *workload = sync->workload;
        Kind kind = workload->object->kind;
        int64_t left = kind == KIND_JOB || kind == KIND_REPLICA_SET
                               ? 0
                               : workload_spec(workload)->revision_history_limit;

        for (size_t i = workload->revisions.count - 1; i-- > 0;) {
                Revision *revision = &workload->revisions.items[i];
                PodCounts counts = sync_count_pods(sync, revision);
                bool is_in_use = counts.all + counts.terminating > 0 ||
                                 (kind == KIND_DEPLOYMENT && revision->replicas > 0) ||
                                 streq(revision->hash.text, workload->current_revision.text);

                if (!is_in_use && (!revision->template || left-- <= 0))
                        workload_remove_revision(workload, revision);
        }
}

/* A cluster refuses to change a Job's template, and Helm then deletes the Job and creates it again. */
static void start_job_anew(Workload *workload, usec_t now) {
        job_status_done(&workload->job);
        workload->uid = uid_new();
        workload->created = now;
}

int controller_sync(Sync *sync) {
        static void (*const controllers[KIND_POD])(Sync * sync) = {
                [KIND_DEPLOYMENT] = deployment_sync,
                [KIND_REPLICA_SET] = replica_set_sync,
                [KIND_STATEFUL_SET] = stateful_set_sync,
                [KIND_DAEMON_SET] = daemon_set_sync,
                [KIND_JOB] = job_sync,
                [KIND_CRON_JOB] = cron_job_sync,
        };
        Workload *workload = sync->workload;
        Kind kind = workload->object->kind;
        bool is_new = workload->revisions.count == 0;

        if (kind != KIND_CRON_JOB) {
                int r = adopt_revisions(sync);

                if (r >= 0 && (is_new || !workload_spec(workload)->is_paused))
                        r = workload_take_template(workload, sync->now);
                if (r < 0)
                        return r;
                if (r > 0 && kind == KIND_JOB && !is_new)
                        start_job_anew(workload, sync->now);
                prune_revisions(sync);
        }

        controllers[kind](sync);
        return sync->is_out_of_memory ? -ENOMEM : 0;
}
