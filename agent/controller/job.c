/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The controller of Jobs. */
#include <inttypes.h>

#include "controller/controllers.h"

/* Kubernetes' delays between a failed pod and the next. */
#define RETRY_FIRST_USEC (10 * USEC_PER_SEC)
#define RETRY_LIMIT_USEC (10 * USEC_PER_MINUTE)

/* Finished pods stay for their logs, but each costs memory in keelet and in the runtime. */
#define FINISHED_PODS_MAX 100

static FieldPath index_key(int64_t index) {
        return field_path("%" PRIi64, index);
}

static void add_key(json_t **set, const char *key) {
        *set = *set ?: json_object();
        (void) json_object_set_new(*set, key, json_true());
}

bool job_has_counted(const JobStatus *status, const char *pod_uid) {
        return json_object_get(status->counted, pod_uid);
}

bool job_has_expired(Sync *sync, const Workload *job) {
        const OptionalInt *ttl = &workload_spec(job)->job.ttl_seconds;

        return job->job.condition != JOB_UNFINISHED && ttl->set &&
               sync_is_due(sync, job->job.finished + ttl->value * USEC_PER_SEC);
}

static bool has_finished(const ControlledPod *pod) {
        return pod->phase >= PHASE_SUCCEEDED && !pod->is_refused;
}

/* A Job whose record was lost takes the UID that its pods have, so that they count and do not run again. */
static void recover_uid(Sync *sync) {
        Workload *workload = sync->workload;
        const Revision *update = workload_update_revision(workload);

        if (workload->job.started > 0 || update->number > 1)
                return;
        FOREACH_ITEM(pod, sync->pods) {
                const char *uid = string_map_get(&pod->metadata->labels, LABEL_CONTROLLER_UID);

                if (!pod->is_terminating && controlled_pod_has(pod, update) && name_is_uid(uid))
                        (void) TEXT_FORMAT(workload->uid.text, "%s", uid);
        }
}

static void count_pod(Sync *sync, const ControlledPod *pod) {
        JobStatus *status = &sync->workload->job;

        if (pod->phase == PHASE_FAILED) {
                status->failed++;
                status->failed_in_a_row++;
                status->last_failure = sync->now;
        } else if (workload_spec(sync->workload)->job.is_indexed) {
                add_key(&status->completed_indexes,
                        index_key(controlled_pod_index(pod, LABEL_COMPLETION_INDEX)).text);
                status->succeeded = (int64_t) json_object_size(status->completed_indexes);
        } else
                status->succeeded++;

        if (pod->phase == PHASE_SUCCEEDED)
                status->failed_in_a_row = 0;
        add_key(&status->counted, pod->metadata->uid);
        sync->workload->is_dirty = true;
}

/* Counts the pods that have finished, and deletes those that must not run: the pods of an earlier Job of
 * this name, and counted ones that would start again. A deleted pod does not count, since a program may exit
 * with 0 on SIGTERM although its work is not done. */
static void count_pods(Sync *sync) {
        Workload *workload = sync->workload;
        json_t *still_there = NULL;
        int64_t n_finished = 0;

        for (size_t i = sync->pods.count; i-- > 0;) {
                ControlledPod *pod = &sync->pods.items[i];
                bool is_own = streq(string_map_get(&pod->metadata->labels, LABEL_CONTROLLER_UID),
                                    workload->uid.text);

                if (is_own && has_finished(pod) && workload->job.condition == JOB_UNFINISHED &&
                    !pod->is_terminating && !job_has_counted(&workload->job, pod->metadata->uid))
                        count_pod(sync, pod);

                if (job_has_counted(&workload->job, pod->metadata->uid)) {
                        add_key(&still_there, pod->metadata->uid);
                        pod->must_be_deleted =
                                pod->is_disrupted || !has_finished(pod) || ++n_finished > FINISHED_PODS_MAX;
                } else if (!is_own)
                        pod->must_be_deleted = true;
        }
        json_replace(&workload->job.counted, still_there);
}

/* The pods that run or may yet run. */
static int64_t count_active(const Sync *sync) {
        int64_t count = 0;

        FOREACH_ITEM(pod, sync->pods)
                count += controlled_pod_stays(pod) && !has_finished(pod);
        return count;
}

static bool is_past_backoff_limit(const Sync *sync) {
        const WorkloadSpec *spec = workload_spec(sync->workload);
        int64_t restarts = 0;

        FOREACH_ITEM(pod, sync->pods)
                if (controlled_pod_stays(pod) && !has_finished(pod) &&
                    spec->pod->restart_policy == RESTART_ON_FAILURE)
                        restarts += pod->restarts;
        return sync->workload->job.failed > spec->job.backoff_limit ||
               restarts >= MAX(spec->job.backoff_limit, 1);
}

static JobCondition find_condition(Sync *sync) {
        const JobSpec *spec = &workload_spec(sync->workload)->job;
        const JobStatus *status = &sync->workload->job;

        if (is_past_backoff_limit(sync))
                return JOB_BACKOFF_LIMIT_EXCEEDED;
        if (count_active(sync) == 0 &&
            status->succeeded >= (spec->completions.set ? spec->completions.value : 1))
                return JOB_COMPLETE;
        if (spec->deadline_seconds.set && status->started > 0 &&
            sync_is_due(sync, status->started + spec->deadline_seconds.value * USEC_PER_SEC))
                return JOB_DEADLINE_EXCEEDED;
        return JOB_UNFINISHED;
}

static void finish_if_due(Sync *sync) {
        JobStatus *status = &sync->workload->job;

        status->condition = find_condition(sync);
        if (status->condition == JOB_UNFINISHED)
                return;

        status->finished = sync->now;
        sync->workload->is_dirty = true;
        if (status->condition == JOB_COMPLETE)
                sync_event(sync, /* is_warning= */ false, "Completed", "Job completed");
        else
                sync_event(sync, /* is_warning= */ true, job_condition_names[status->condition], "%s",
                           status->condition == JOB_DEADLINE_EXCEEDED
                                   ? "Job was active longer than specified deadline"
                                   : "Job has reached the specified backoff limit");
}

static bool index_is_taken(const Sync *sync, int64_t index) {
        if (json_object_get(sync->workload->job.completed_indexes, index_key(index).text))
                return true;
        FOREACH_ITEM(pod, sync->pods)
                if (controlled_pod_index(pod, LABEL_COMPLETION_INDEX) == index &&
                    (!pod->has_stopped || (controlled_pod_stays(pod) && !has_finished(pod))))
                        return true;
        return false;
}

static usec_t retry_time(const JobStatus *status) {
        if (status->failed_in_a_row == 0)
                return 0;
        return status->last_failure +
               MIN(RETRY_FIRST_USEC << MIN(status->failed_in_a_row - 1, 10), RETRY_LIMIT_USEC);
}

/* A pod is replaced only once it has stopped, so that no more than "parallelism" ever run. */
static void sync_active_pods(Sync *sync) {
        const JobSpec *spec = &workload_spec(sync->workload)->job;
        const JobStatus *status = &sync->workload->job;
        int64_t active = count_active(sync), wanted = spec->parallelism, index = 0;

        if (spec->completions.set)
                wanted = CLAMP(spec->completions.value - status->succeeded, 0, wanted);
        else if (status->succeeded > 0)
                wanted = MIN(active, wanted);
        sync_delete_surplus(sync, NULL, active - wanted);

        FOREACH_ITEM(pod, sync->pods)
                active += !pod->has_stopped && (!controlled_pod_stays(pod) || has_finished(pod));
        if (active >= wanted || !sync_is_due(sync, retry_time(status)))
                return;

        for (; active < wanted; active++, index++) {
                while (spec->is_indexed && index_is_taken(sync, index))
                        index++;
                if (!spec->is_indexed || index < spec->completions.value)
                        sync_create_pod(sync, workload_update_revision(sync->workload), index);
        }
}

void job_sync(Sync *sync) {
        Workload *workload = sync->workload;
        JobStatus *status = &workload->job;
        bool is_suspended = workload_spec(workload)->job.is_suspended;

        /* The clock may have been set back. */
        status->last_failure = MIN(status->last_failure, sync->now);
        status->started = MIN(status->started, sync->now);

        recover_uid(sync);
        count_pods(sync);

        if (status->condition == JOB_UNFINISHED && is_suspended != (status->started == 0)) {
                status->started = is_suspended ? 0 : sync->now;
                workload->is_dirty = true;
        }
        if (status->condition == JOB_UNFINISHED)
                finish_if_due(sync);

        if (status->condition == JOB_UNFINISHED && !is_suspended)
                sync_active_pods(sync);
        else
                FOREACH_ITEM(pod, sync->pods)
                        if (!has_finished(pod) || pod->is_disrupted || job_has_expired(sync, workload))
                                pod->must_be_deleted = true;
}
