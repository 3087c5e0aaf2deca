/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The controller of CronJobs. */
#include <inttypes.h>

#include "controller/controllers.h"

/* As in cron(8), a larger step back means that the clock was wrong. */
#define CLOCK_CORRECTION_MAX_USEC (180 * USEC_PER_MINUTE)

#define ANNOTATION_SCHEDULED "batch.kubernetes.io/cronjob-scheduled-timestamp"

Workload *cron_job_make_job(const Workload *cron_job, usec_t scheduled, usec_t now) {
        const Metadata *metadata = workload_metadata(cron_job);
        _cleanup_json_ json_t *written = json_loads(cron_job->object->json, JSON_ALLOW_NUL, NULL);
        json_t *json = json_ensure_object(json_object_get(written, "spec"), "jobTemplate");
        json_t *own = JSON_PICK(json_object_get(json, "metadata"), "labels", "annotations");
        _cleanup_(policy_object_unrefp) PolicyObject *object = NULL;
        _cleanup_(workload_freep) Workload *job = NULL;
        _cleanup_(problems_done) Problems problems = {};

        (void) json_object_update_new(json, json_pack("{s:s, s:s, s:o}", "apiVersion",
                                                      kind_names[KIND_JOB].api_version, "kind",
                                                      kind_names[KIND_JOB].kind, "metadata", own));
        (void) json_object_set_new(own, "namespace", json_string(metadata->namespace));
        (void) json_object_set_new(own, "name",
                                   json_sprintf("%s-%" PRIi64, metadata->name, scheduled / USEC_PER_MINUTE));
        (void) json_object_set_new(json_ensure_object(own, "annotations"), ANNOTATION_SCHEDULED,
                                   json_timestamp(scheduled));
        (void) json_object_del(json_object_get(own, "annotations"), "helm.sh/hook");

        object = policy_object_decode(json, cron_job->object->file, &problems);
        job = object ? workload_new(object, now) : NULL;
        return job && text_replace(&job->cron_job, metadata->name) >= 0 ? TAKE_PTR(job) : NULL;
}

/* Returns whether any Job is still active. */
static bool prune_history(Sync *sync) {
        const CronJobSpec *spec = &workload_spec(sync->workload)->cron;
        int64_t successful_left = spec->successful_history, failed_left = spec->failed_history;
        CronJobStatus *status = &sync->workload->cron;
        bool any_active = false;

        for (size_t i = sync->jobs.count; i-- > 0;) {
                ControlledJob *job = &sync->jobs.items[i];
                const JobStatus *result = &job->workload->job;

                if (result->condition == JOB_COMPLETE && result->finished > status->last_success) {
                        status->last_success = result->finished;
                        sync->workload->is_dirty = true;
                }
                if (result->condition == JOB_UNFINISHED)
                        any_active = true;
                else
                        job->must_be_deleted =
                                job_has_expired(sync, job->workload) ||
                                (result->condition == JOB_COMPLETE ? successful_left-- : failed_left--) <= 0;
        }
        return any_active;
}

/* After a small correction of the clock, no run is repeated. But a clock that was years ahead must not
 * keep the CronJob waiting for those years. */
static void follow_clock(Sync *sync) {
        Workload *workload = sync->workload;
        CronJobStatus *status = &workload->cron;

        if (sync->now < status->last_sync)
                status->next_schedule = 0;
        status->last_sync = sync->now;
        if ((status->last_schedule ?: workload->created) <= sync->now + CLOCK_CORRECTION_MAX_USEC)
                return;

        sync_event(sync, /* is_warning= */ true, "ClockSetBack",
                   "The clock was set back from %s or later, so the schedule goes on from now",
                   timestamp_format(status->last_schedule ?: workload->created).text);
        workload->created = MIN(workload->created, sync->now);
        status->last_schedule = status->last_schedule > 0 ? sync->now : 0;
        status->last_success = MIN(status->last_success, sync->now);
        status->next_schedule = 0;
        workload->is_dirty = true;
}

/* The scheduled time for which a Job is due, or 0. Of several that were missed, only the last counts. */
static usec_t find_due_time(Sync *sync) {
        const CronJobSpec *spec = &workload_spec(sync->workload)->cron;
        CronJobStatus *status = &sync->workload->cron;
        usec_t after = status->last_schedule ?: sync->workload->created, due;

        if (status->next_schedule == 0)
                status->next_schedule = cron_next(&spec->schedule, after);
        if (!sync_is_due(sync, status->next_schedule))
                return 0;

        due = cron_latest(&spec->schedule, after, sync->now);
        if (due > 0 &&
            (!spec->starting_deadline_seconds.set ||
             sync->now / USEC_PER_SEC <= due / USEC_PER_SEC + spec->starting_deadline_seconds.value))
                return due;

        sync_event(sync, /* is_warning= */ true, "MissSchedule", "Missed scheduled time to start a job: %s",
                   timestamp_format(due).text);
        status->next_schedule = cron_next(&spec->schedule, sync->now);
        (void) sync_is_due(sync, status->next_schedule);
        return 0;
}

void cron_job_sync(Sync *sync) {
        Workload *workload = sync->workload;
        const CronJobSpec *spec = &workload_spec(workload)->cron;
        bool any_active = prune_history(sync);

        follow_clock(sync);

        /* Under Forbid, the end of the active Job causes the next sync. */
        if (spec->is_suspended || (any_active && spec->concurrency == CONCURRENCY_FORBID))
                return;
        sync->new_job = find_due_time(sync);
        if (sync->new_job == 0)
                return;

        FOREACH_ITEM(job, sync->jobs)
                if (spec->concurrency == CONCURRENCY_REPLACE &&
                    job->workload->job.condition == JOB_UNFINISHED)
                        job->must_be_deleted = true;
        workload->cron.last_schedule = sync->new_job;
        workload->cron.next_schedule = cron_next(&spec->schedule, sync->now);
        workload->is_dirty = true;
        (void) sync_is_due(sync, workload->cron.next_schedule);
}
