/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "controller/report.h"

#include <inttypes.h>

#include "controller/controllers.h"

static json_t *condition(const char *type, bool holds, const char *reason) {
        return json_pack("{s:s, s:s, s:s*}", "type", type, "status", holds ? "True" : "False", "reason",
                         reason);
}

static json_t *replicas_status(PodCounts counts) {
        return json_build((JsonMembers){
                { "replicas", json_integer(counts.all) },
                { "readyReplicas", json_integer(counts.ready) },
                { "availableReplicas", json_integer(counts.available) },
                { "terminatingReplicas", json_integer(counts.terminating) },
        });
}

static json_t *deployment_conditions(Sync *sync) {
        const WorkloadSpec *spec = workload_spec(sync->workload);
        const RolloutProgress *progress = &sync->workload->progress;
        bool is_available =
                sync_count_pods(sync, NULL).available >= spec->replicas - deployment_max_unavailable(spec);

        return json_pack("[o, o]",
                         condition("Available", is_available,
                                   is_available ? "MinimumReplicasAvailable" : "MinimumReplicasUnavailable"),
                         condition("Progressing", !progress->has_timed_out,
                                   spec->is_paused           ? "DeploymentPaused"
                                   : progress->has_timed_out ? "ProgressDeadlineExceeded"
                                   : progress->is_complete   ? "NewReplicaSetAvailable"
                                                             : "ReplicaSetUpdated"));
}

static json_t *revision_name(const Workload *workload, const char *hash) {
        return isempty(hash) ? NULL : json_sprintf("%s-%s", workload_metadata(workload)->name, hash);
}

static json_t *replicated_status(Sync *sync) {
        const Workload *workload = sync->workload;
        const Revision *update = workload_update_revision(workload);
        Kind kind = workload->object->kind;
        json_t *status = replicas_status(sync_count_pods(sync, NULL));

        if (kind == KIND_REPLICA_SET)
                return status;
        (void) json_object_update_new(
                status,
                json_build((JsonMembers){
                        { "updatedReplicas", json_integer(update ? sync_count_pods(sync, update).all : 0) },
                        { "conditions", kind == KIND_DEPLOYMENT ? deployment_conditions(sync) : NULL },
                        { "currentRevision", revision_name(workload, workload->current_revision.text) },
                        { "updateRevision", kind == KIND_STATEFUL_SET && update
                                                    ? revision_name(workload, update->hash.text)
                                                    : NULL },
                }));
        return status;
}

static json_t *daemon_set_status(Sync *sync) {
        const Revision *update = workload_update_revision(sync->workload);
        PodCounts all = sync_count_pods(sync, NULL),
                  updated = update ? sync_count_pods(sync, update) : (PodCounts){};
        bool is_surging = updated.all > 0 && all.all > updated.all; /* then the old pod is the node's */

        return json_build((JsonMembers){
                { "desiredNumberScheduled", json_integer(sync->fits_node) },
                { "currentNumberScheduled", json_integer(all.all > 0) },
                { "updatedNumberScheduled", json_integer(updated.all > 0 && !is_surging) },
                { "numberReady", json_integer(all.ready > 0) },
                { "numberAvailable", json_integer(all.available > 0) },
        });
}

static json_t *job_status(const Sync *sync) {
        const JobStatus *job = &sync->workload->job;
        json_t *conditions = json_array();
        int64_t active = 0;

        FOREACH_ITEM(pod, sync->pods)
                active += controlled_pod_stays(pod) && (pod->phase < PHASE_SUCCEEDED || pod->is_refused);
        if (job->condition == JOB_COMPLETE)
                json_append(&conditions, condition("Complete", true, "CompletionsReached"));
        else if (job->condition != JOB_UNFINISHED)
                json_append(&conditions, condition("Failed", true, job_condition_names[job->condition]));
        else if (workload_spec(sync->workload)->job.is_suspended)
                json_append(&conditions, condition("Suspended", true, "JobSuspended"));

        return json_build((JsonMembers){
                { "conditions", conditions },
                { "startTime", json_timestamp(job->started) },
                { "completionTime", job->condition == JOB_COMPLETE ? json_timestamp(job->finished) : NULL },
                { "active", json_integer(active) },
                { "succeeded", json_integer(job->succeeded) },
                { "failed", json_integer(job->failed) },
        });
}

static json_t *cron_job_status(const Sync *sync) {
        json_t *active = json_array();

        FOREACH_ITEM(job, sync->jobs)
                if (job->workload->job.condition == JOB_UNFINISHED)
                        json_append(&active, json_pack("{s:s, s:s, s:s}", "kind", "Job", "namespace",
                                                       workload_metadata(job->workload)->namespace, "name",
                                                       workload_metadata(job->workload)->name));
        return json_build((JsonMembers){
                { "active", active },
                { "lastScheduleTime", json_timestamp(sync->workload->cron.last_schedule) },
                { "lastSuccessfulTime", json_timestamp(sync->workload->cron.last_success) },
        });
}

static json_t *owner_references(Kind kind, const char *name) {
        return json_pack("[{s:s, s:s, s:s, s:b}]", "apiVersion", kind_names[kind].api_version, "kind",
                         kind_names[kind].kind, "name", name, "controller", true);
}

static void set_annotation(json_t *object, const char *key, json_t *value) {
        json_t *annotations = json_ensure_object(json_object_get(object, "metadata"), "annotations");

        (void) json_object_del(annotations, key);
        (void) json_object_set_new(annotations, key, value);
}

json_t *workload_to_json(Sync *sync) {
        const Workload *workload = sync->workload;
        const WorkloadSpec *spec = workload_spec(workload);
        const Revision *update = workload_update_revision(workload);
        Kind kind = workload->object->kind;
        json_t *json = policy_object_to_json(workload->object);
        bool is_replicated =
                kind == KIND_DEPLOYMENT || kind == KIND_REPLICA_SET || kind == KIND_STATEFUL_SET;

        (void) json_object_update_new(
                json_object_get(json, "metadata"),
                json_build((JsonMembers){
                        { "uid", json_string(workload->uid.text) },
                        { "creationTimestamp", json_timestamp(workload->created) },
                        { "ownerReferences",
                          workload->cron_job ? owner_references(KIND_CRON_JOB, workload->cron_job) : NULL },
                }));
        (void) json_object_update_new(
                json_object_get(json, "spec"),
                json_build((JsonMembers){
                        { "template", json_incref(workload->template_override) },
                        { "replicas", is_replicated ? json_integer(spec->replicas) : NULL },
                        { "completions", kind == KIND_JOB && spec->job.completions.set
                                                 ? json_integer(spec->job.completions.value)
                                                 : NULL },
                }));
        set_annotation(json, ANNOTATION_REVISION,
                       kind == KIND_DEPLOYMENT && update ? json_sprintf("%" PRIi64, update->number) : NULL);
        set_annotation(json, ANNOTATION_ROLLED_BACK, workload->is_rolled_back ? json_string("true") : NULL);

        (void) json_object_set_new(json, "status",
                                   is_replicated             ? replicated_status(sync)
                                   : kind == KIND_DAEMON_SET ? daemon_set_status(sync)
                                   : kind == KIND_JOB        ? job_status(sync)
                                                             : cron_job_status(sync));
        return json;
}

json_t *replica_set_to_json(Sync *sync, const Revision *revision) {
        const Metadata *owner = workload_metadata(sync->workload);
        json_t *labels =
                json_deep_copy(json_object_get(json_object_get(revision->template, "metadata"), "labels"))
                        ?: json_object();

        (void) json_object_set_new(labels, "pod-template-hash", json_string(revision->hash.text));
        json_t *metadata = json_build((JsonMembers){
                { "namespace", json_string(owner->namespace) },
                { "name", revision_name(sync->workload, revision->hash.text) },
                { "labels", labels },
                { "annotations",
                  json_pack("{s:o}", ANNOTATION_REVISION, json_sprintf("%" PRIi64, revision->number)) },
                { "creationTimestamp", json_timestamp(revision->created) },
                { "ownerReferences", owner_references(KIND_DEPLOYMENT, owner->name) },
        });
        return json_pack("{s:s, s:s, s:o, s:{s:I, s:O*}, s:o}", "apiVersion",
                         kind_names[KIND_REPLICA_SET].api_version, "kind", kind_names[KIND_REPLICA_SET].kind,
                         "metadata", metadata, "spec", "replicas", (json_int_t) revision->replicas,
                         "template", revision->template, "status",
                         replicas_status(sync_count_pods(sync, revision)));
}

json_t *workload_history_to_json(const Workload *workload) {
        json_t *items = json_array();

        FOREACH_ITEM(revision, workload->revisions)
                if (revision->template)
                        json_append(&items,
                                    json_build((JsonMembers){
                                            { "revision", json_integer(revision->number) },
                                            { "hash", json_string(revision->hash.text) },
                                            { "creationTimestamp", json_timestamp(revision->created) },
                                            { "template", json_incref(revision->template) },
                                    }));
        return items;
}
