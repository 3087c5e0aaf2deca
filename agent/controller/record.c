/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "controller/record.h"

static json_t *number(int64_t value) {
        return value != 0 ? json_integer(value) : NULL;
}

static json_t *text(const char *value) {
        return isempty(value) ? NULL : json_string(value);
}

/* A damaged record must not make a later sum overflow. */
static int64_t get_number(const json_t *object, const char *key) {
        return CLAMP(json_get_integer(object, key), 0, INT64_MAX / 4);
}

static NameSuffix get_hash(const json_t *object, const char *key) {
        NameSuffix hash = {};

        (void) TEXT_FORMAT(hash.text, "%s", strempty(json_get_string(object, key)));
        return hash;
}

static json_t *get_object(const json_t *object, const char *key) {
        return json_is_object(json_object_get(object, key)) ? json_incref(json_object_get(object, key))
                                                            : NULL;
}

static json_t *job_format(const JobStatus *job) {
        return json_build((JsonMembers){
                { "condition", text(job_condition_names[job->condition]) },
                { "startedUsec", number(job->started) },
                { "finishedUsec", number(job->finished) },
                { "succeeded", number(job->succeeded) },
                { "failed", number(job->failed) },
                { "failedInARow", number(job->failed_in_a_row) },
                { "lastFailureUsec", number(job->last_failure) },
                { "counted", json_incref(job->counted) },
                { "completedIndexes", json_incref(job->completed_indexes) },
        });
}

static JobStatus job_parse(const json_t *json) {
        return (JobStatus){
                .condition = (JobCondition) MAX(
                        text_index(job_condition_names, json_get_string(json, "condition")), 0),
                .started = get_number(json, "startedUsec"),
                .finished = get_number(json, "finishedUsec"),
                .succeeded = get_number(json, "succeeded"),
                .failed = get_number(json, "failed"),
                .failed_in_a_row = get_number(json, "failedInARow"),
                .last_failure = get_number(json, "lastFailureUsec"),
                .counted = get_object(json, "counted"),
                .completed_indexes = get_object(json, "completedIndexes"),
        };
}

json_t *workload_record_format(const Workload *workload) {
        json_t *revisions = json_array();

        FOREACH_ITEM(revision, workload->revisions)
                json_append(&revisions, json_build((JsonMembers){
                                                { "number", number(revision->number) },
                                                { "hash", text(revision->hash.text) },
                                                { "createdUsec", number(revision->created) },
                                                { "replicas", number(revision->replicas) },
                                                { "template", json_incref(revision->template) },
                                        }));

        return json_build((JsonMembers){
                { "file", json_text(workload->object->file) },
                { "object", json_loads(workload->object->json, JSON_ALLOW_NUL, NULL) },
                { "uid", text(workload->uid.text) },
                { "createdUsec", number(workload->created) },
                { "cronJob", text(workload->cron_job) },
                { "revisions", revisions },
                { "templateOverride", json_incref(workload->template_override) },
                { "rolledBack", workload->is_rolled_back ? json_true() : NULL },
                { "scaledTo", number(workload->scaled_to) },
                { "currentRevision", text(workload->current_revision.text) },
                { "job", workload->object->kind == KIND_JOB ? job_format(&workload->job) : NULL },
                { "lastScheduleUsec", number(workload->cron.last_schedule) },
                { "lastSuccessUsec", number(workload->cron.last_success) },
        });
}

Workload *workload_record_parse(const json_t *record) {
        const json_t *written = json_object_get(record, "object");
        const char *file = json_get_string(record, "file"), *uid = json_get_string(record, "uid");
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(policy_object_unrefp) PolicyObject *object =
                file && kind_is_workload(kind_of(written)) ? policy_object_decode(written, file, &problems)
                                                           : NULL;
        _cleanup_(workload_freep) Workload *workload =
                object ? workload_new(object, get_number(record, "createdUsec")) : NULL;

        if (!workload || !name_is_uid(uid) || TEXT_FORMAT(workload->uid.text, "%s", uid) < 0 ||
            text_replace(&workload->cron_job, json_get_string(record, "cronJob")) < 0)
                return NULL;

        FOREACH_JSON(json, json_object_get(record, "revisions"))
                if (!ARRAY_PUSH(workload->revisions,
                                ((Revision){
                                        .number = get_number(json, "number"),
                                        .hash = get_hash(json, "hash"),
                                        .template = get_object(json, "template"),
                                        .created = get_number(json, "createdUsec"),
                                        .replicas = MIN(get_number(json, "replicas"), WORKLOAD_REPLICAS_MAX),
                                })))
                        return NULL;

        workload->template_override = get_object(record, "templateOverride");
        workload->is_rolled_back = json_is_true(json_object_get(record, "rolledBack"));
        workload->scaled_to = MIN(get_number(record, "scaledTo"), WORKLOAD_REPLICAS_MAX);
        workload->current_revision = get_hash(record, "currentRevision");
        workload->job = job_parse(json_object_get(record, "job"));
        workload->cron.last_schedule = get_number(record, "lastScheduleUsec");
        workload->cron.last_success = get_number(record, "lastSuccessUsec");
        workload->is_dirty = false;
        return TAKE_PTR(workload);
}
