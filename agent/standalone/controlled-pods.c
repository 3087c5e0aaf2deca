/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/controlled-pods.h"

#include "api/match.h"
#include "base/log.h"
#include "controller/controllers.h"
#include "controller/pod.h"
#include "controller/report.h"
#include "pod/status.h"
#include "standalone/claims.h"
#include "standalone/queue.h"
#include "standalone/services.h"
#include "standalone/workloads.h"

/* A pod that is no longer an endpoint gets this long to accept the connections that were on their way
 * to it. */
#define DRAIN_USEC USEC_PER_SEC
/* If the Services' rules cannot be updated, the pod is deleted after this long all the same. */
#define DRAIN_LIMIT_USEC (10 * USEC_PER_SEC)

/* Timers are monotonic, and a schedule must follow the clock when that is set. */
#define CLOCK_CHECK_USEC USEC_PER_MINUTE

typedef struct WorkloadPods {
        Sync sync;
        ARRAY(Pod *) pods; /* parallel to the sync's */
        bool is_unknown;   /* an adopted pod has no status yet, or the record cannot be read */
} WorkloadPods;

/* Parallel to the list of workloads. */
typedef struct Pass {
        ARRAY(WorkloadPods) entries;
        TextMap by_key;
        size_t n_pods; /* on the node */
} Pass;

static void pass_done(Pass *pass) {
        FOREACH_ITEM(entry, pass->entries) {
                sync_done(&entry->sync);
                free(entry->pods.items);
        }
        free(pass->entries.items);
        text_map_done(&pass->by_key);
}

static FieldPath key_of_pod(const Pod *pod) {
        return workload_key(pod_metadata(pod)->namespace, pod->record.spec->origin.workload);
}

static FieldPath key_of(const Workload *workload) {
        return workload_key(workload_metadata(workload)->namespace,
                            workload_reference(workload->object).text);
}

static bool is_terminating(const Pod *pod) {
        return pod->state.deleted || static_pod(pod)->terminating_since > 0;
}

static ControlledPod describe(const Pod *pod) {
        const PodState *state = &pod->state;
        bool is_ready = state->stop_reason == POD_STOP_NONE && pod_condition_holds(pod, CONDITION_READY);
        ControlledPod described = {
                .metadata = pod_metadata(pod),
                .revision = pod->record.spec->origin.spec_hash,
                .phase = pod_phase(state),
                .started = pod->record.start_time,
                .is_scheduled = !pod_is_queued(pod),
                .is_refused = state->stop_reason == POD_STOP_REFUSED,
                .is_disrupted = pod_will_restart(state),
                .is_terminating = is_terminating(pod),
                .has_stopped = pod_is_terminating(state) && pod_has_stopped(state),
        };

        if (is_ready)
                described.ready_since = pod->last.conditions[CONDITION_READY].holds
                                                ? pod->last.conditions[CONDITION_READY].since
                                                : clock_realtime();
        FOREACH_ITEM(container, state->containers)
                described.restarts += container_restart_count(container);
        return described;
}

/* A taint that only forbids scheduling does not remove a pod that is there. */
static bool daemon_set_fits(const Standalone *owner, const Sync *sync) {
        _cleanup_(arena_done) Arena arena = {};
        const NodeInfo node = pod_queue_node_info(&arena, owner);
        const Placement *placement = &workload_spec(sync->workload)->pod->placement;

        FOREACH_ITEM(taint, node.taints)
                if (!startswith(taint->key, "node.kubernetes.io/") &&
                    !placement_tolerates(placement, taint) && sync->pods.count == 0 &&
                    taint->effect != EFFECT_PREFER_NO_SCHEDULE)
                        return false;
        return arena.exhausted ? sync->pods.count > 0
                               : placement_selects(placement, node.name, &node.labels);
}

static int add_job(Pass *pass, const Workload *job) {
        WorkloadPods *entry = text_map_get(
                &pass->by_key,
                workload_key(workload_metadata(job)->namespace, AT("CronJob/%s", job->cron_job)).text);

        return !entry || ARRAY_PUSH(entry->sync.jobs, ((ControlledJob){ job })) ? 0 : -ENOMEM;
}

static int pass_init(Pass *pass, const Standalone *owner) {
        const WorkloadList *all = &owner->workloads->all;

        pass->entries.items = calloc(all->count + 1, sizeof(WorkloadPods));
        if (!pass->entries.items)
                return -ENOMEM;
        FOREACH_ITEM(workload, *all) {
                WorkloadPods *entry = &pass->entries.items[pass->entries.count++];

                entry->sync = (Sync){ *workload, clock_realtime() };
                entry->is_unknown = (*workload)->has_unreadable_record;
                if (text_map_add(&pass->by_key, key_of(*workload).text, entry) < 0)
                        return -ENOMEM;
        }

        FOREACH_POD(pod, owner->pods) {
                WorkloadPods *entry =
                        pod_is_controlled(pod) ? text_map_get(&pass->by_key, key_of_pod(pod).text) : NULL;

                pass->n_pods++;
                if (!entry || pod->state.removed)
                        continue;
                if (!ARRAY_PUSH(entry->pods, pod) || !ARRAY_PUSH(entry->sync.pods, describe(pod)))
                        return -ENOMEM;
                entry->is_unknown = entry->is_unknown || pod->state.status_unknown;
        }

        FOREACH_ITEM(entry, pass->entries) {
                if (entry->sync.workload->cron_job && add_job(pass, entry->sync.workload) < 0)
                        return -ENOMEM;
                if (entry->sync.workload->object->kind == KIND_DAEMON_SET)
                        entry->sync.fits_node = daemon_set_fits(owner, &entry->sync);
        }
        return 0;
}

static void report(const Standalone *owner, const Workload *workload, bool is_warning, const char *reason,
                   const char *message) {
        Metadata metadata = *workload_metadata(workload);

        metadata.uid = workload->uid.text;
        if (is_warning)
                log_warning("%s: %s", key_of(workload).text, message);
        node_event(owner->node,
                   &(Event){ &metadata, .type = is_warning ? EVENT_WARNING : EVENT_NORMAL, .reason = reason,
                             .message = message, .kind = kind_names[workload->object->kind].kind });
}

/* Every pass tries again, and only a new message is reported. */
static void report_failed_create(const Standalone *owner, Workload *workload, const char *message) {
        uint32_t hash = text_fnv1a(FNV1A_START, message);

        if (hash != workload->last_failure_hash)
                report(owner, workload, /* is_warning= */ true, "FailedCreate", message);
        workload->last_failure_hash = hash;
}

void controlled_pod_terminate(Pod *pod) {
        StaticPod *self = static_pod(pod);

        if (!self->is_endpoint && self->terminating_since == 0)
                pod_delete(pod);
        else
                self->terminating_since = self->terminating_since ?: clock_monotonic();
}

usec_t controlled_pods_delete_terminating(const Standalone *owner) {
        usec_t synced = services_synced_since(owner->services), now = clock_monotonic(),
               delay = USEC_INFINITY;

        FOREACH_POD(pod, owner->pods) {
                usec_t since = static_pod(pod) && !pod->state.deleted ? static_pod(pod)->terminating_since
                                                                      : 0,
                       due;

                if (since == 0)
                        continue;
                due = since + DRAIN_LIMIT_USEC;
                if (synced != USEC_INFINITY && !static_pod(pod)->is_endpoint)
                        due = MIN(due, MAX(since, synced) + DRAIN_USEC);
                if (now >= due)
                        pod_delete(pod);
                else
                        delay = MIN(delay, due - now);
        }
        return delay;
}

void controlled_pods_remove_workload(const Standalone *owner, Workload *workload) {
        const FieldPath key = key_of(workload);

        FOREACH_POD(pod, owner->pods)
                if (pod_is_controlled(pod) && streq(key_of_pod(pod).text, key.text))
                        controlled_pod_terminate(pod);
        workloads_remove(owner->workloads, workload);
}

int controlled_pods_apply_policy(const Standalone *owner) {
        for (Workload *workload;
             (workload = workloads_find_unwanted(owner->workloads, &owner->sources.policy));)
                controlled_pods_remove_workload(owner, workload);
        return workloads_update(owner->workloads, &owner->sources.policy);
}

/* Makes the pod, and admits it. *ret_admitted stays NULL if the pod is not valid, which is reported. */
static int make_pod(const Standalone *owner, Workload *workload, const NewPod *request, const char *uid,
                    PodSpec **ret, PodSpec **ret_admitted) {
        _cleanup_(problems_done) Problems problems = {};

        *ret = controlled_pod_new(workload, request, uid, owner->node->name, clock_realtime(), &problems);
        if (!*ret) {
                _cleanup_free_ char *text = problems_join(&problems, SEVERITY_ERROR);

                report_failed_create(owner, workload, strempty(text));
                return 0;
        }
        *ret_admitted = static_pod_admit(owner, *ret);
        return *ret_admitted ? 0 : -ENOMEM;
}

static bool name_is_taken(const Standalone *owner, const Metadata *metadata) {
        FOREACH_POD(pod, owner->pods)
                if (!pod->state.deleted && streq(pod_metadata(pod)->name, metadata->name) &&
                    streq(pod_metadata(pod)->namespace, metadata->namespace))
                        return true;
        return false;
}

static int add_template_claims(const Standalone *owner, const Workload *workload, const PodSpec *spec) {
        FOREACH_ITEM(template, workload_spec(workload)->claim_templates) {
                _cleanup_json_ json_t *claim =
                        stateful_set_make_claim(workload, template, spec->metadata.name);

                if (claims_add_from_template(owner->claims, claim) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int create_pod(const Standalone *owner, Workload *workload, const NewPod *request) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL, *admitted = NULL;
        Pod *pod;
        int r = make_pod(owner, workload, request, uid_new().text, &spec, &admitted);

        if (r < 0 || !admitted)
                return r;
        if (name_is_taken(owner, &spec->metadata)) {
                report_failed_create(owner, workload, AT("Another pod is named %s", spec->metadata.name));
                return -EEXIST;
        }

        if (add_template_claims(owner, workload, spec) < 0)
                return -ENOMEM;
        r = static_pod_add(owner, admitted, NULL, &pod);
        if (r < 0)
                return r;
        report(owner, workload, /* is_warning= */ false, "SuccessfulCreate",
               AT("Created pod: %s", spec->metadata.name));
        workload->last_failure_hash = 0;
        static_pod(pod)->unadmitted = TAKE_PTR(spec);
        return 0;
}

/* Returns whether a pod that must be gone before its successor starts has to stay, because that could not
 * start. */
static int awaits_replacement(const Standalone *owner, Workload *workload, Pod *pod,
                              const ControlledPod *decided) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL, *admitted = NULL;
        const NewPod request = { decided->replacement,
                                 MAX(controlled_pod_index(decided, LABEL_POD_INDEX), 0) };
        int r;

        if (owner->cordon != CORDON_NONE && pod_is_drainable(pod))
                return true;
        /* The UID stays the same from one pass to the next, so that the images' pulls go on. */
        r = make_pod(owner, workload, &request, request.revision->hash.text, &spec, &admitted);
        if (r < 0 || !admitted)
                return r ?: true;
        return add_template_claims(owner, workload, spec) ?: static_pod_blocks_edit(pod, admitted);
}

/* A pod names its workload's file, which may be renamed. */
static int follow_file(Pod *pod, const char *file) {
        const PodSpec *present = pod_allocated_spec(pod);
        _cleanup_(pod_spec_unrefp) PodSpec *moved = NULL;
        PodOrigin origin = present->origin;
        PodSpec *next;

        if (streq(origin.file, file))
                return 0;
        origin.file = file;
        moved = pod_spec_copy(present);
        next = moved && pod_spec_set_origin(moved, &origin) >= 0
                       ? pod_spec_with_metadata(present, moved, present->metadata.uid)
                       : NULL;
        if (!next)
                return -ENOMEM;
        pod_update_spec(pod, next);
        return 0;
}

static int carry_out_for_pod(const Standalone *owner, Workload *workload, Pod *pod,
                             const ControlledPod *decided) {
        StaticPod *self = static_pod(pod);
        int r = decided->must_be_deleted && decided->replacement
                        ? awaits_replacement(owner, workload, pod, decided)
                        : 0;

        if (r < 0)
                return r;
        if (r == 0)
                static_pod_clear_edit(pod);
        if (r == 0 && decided->must_be_deleted) {
                report(owner, workload, /* is_warning= */ false, "SuccessfulDelete",
                       AT("Deleted pod: %s", pod_metadata(pod)->name));
                controlled_pod_terminate(pod);
                return 0;
        }

        if (pod_has_run(&pod->state))
                self->unadmitted = pod_spec_unref(self->unadmitted);
        static_pod_retry_if_fits(pod);
        return static_pod_readmit_if_changed(pod, self->unadmitted)
                       ?: follow_file(pod, workload->object->file);
}

static int carry_out(const Standalone *owner, Pass *pass, const WorkloadPods *entry) {
        const Sync *sync = &entry->sync;
        int result = 0;

        FOREACH_ITEM(event, sync->events)
                report(owner, sync->workload, event->is_warning, event->reason, event->message.text);

        for (size_t i = 0; i < entry->pods.count; i++)
                if (!is_terminating(entry->pods.items[i]))
                        result = carry_out_for_pod(owner, sync->workload, entry->pods.items[i],
                                                   &sync->pods.items[i])
                                         ?: result;

        FOREACH_ITEM(request, sync->new_pods) {
                if (pass->n_pods++ >= SOURCE_PODS_MAX) {
                        report_failed_create(
                                owner, sync->workload,
                                AT("The node has %u pods; lower some replicas", SOURCE_PODS_MAX));
                        break;
                }
                result = create_pod(owner, sync->workload, request) ?: result;
        }
        return result;
}

static int create_job(const Standalone *owner, const Sync *sync) {
        _cleanup_(workload_freep) Workload *job =
                cron_job_make_job(sync->workload, sync->new_job, sync->now);

        if (!job)
                return -ENOMEM;
        if (workloads_find(owner->workloads, KIND_JOB, workload_metadata(job)->namespace,
                           workload_metadata(job)->name))
                return 0;
        report(owner, sync->workload, /* is_warning= */ false, "SuccessfulCreate",
               AT("Created job %s", workload_metadata(job)->name));
        return workloads_add(owner->workloads, TAKE_PTR(job));
}

/* After a reboot, the runtime may have lost the containers that show that a Job's pod has finished. */
static void hold_finished_pods(const WorkloadPods *entry) {
        const JobStatus *job = &entry->sync.workload->job;

        FOREACH_ITEM(pod, entry->pods)
                static_pod(*pod)->must_not_start =
                        job->condition != JOB_UNFINISHED || job_has_counted(job, pod_metadata(*pod)->uid);
}

/* Runs the controllers. CronJobs come last, so that they see their Jobs' latest status. A workload whose
 * decisions must not be carried out is marked as unknown. */
static int run_controllers(const Standalone *owner, Pass *pass) {
        int result = 0;

        for (int cron_jobs = 0; cron_jobs <= 1; cron_jobs++)
                FOREACH_ITEM(entry, pass->entries) {
                        int r;

                        if ((entry->sync.workload->object->kind == KIND_CRON_JOB) != cron_jobs)
                                continue;
                        r = entry->is_unknown ? 0 : controller_sync(&entry->sync);
                        if (r >= 0 && entry->sync.new_job > 0)
                                r = create_job(owner, &entry->sync);
                        entry->is_unknown = entry->is_unknown || r < 0;
                        hold_finished_pods(entry);
                        result = result ?: r;
                }
        return result;
}

bool controlled_pod_is_orphan(const Pod *pod) {
        if (!pod_is_controlled(pod) || is_terminating(pod))
                return false;
        FOREACH_ITEM(workload, static_pod(pod)->owner->workloads->all)
                if (streq(key_of(*workload).text, key_of_pod(pod).text))
                        return false;
        return true;
}

/* A pod has no workload if keelet restarted while it was being deleted, or if its workload's record was
 * lost. */
static void terminate_orphans(const Standalone *owner, const Pass *pass) {
        FOREACH_POD(pod, owner->pods)
                if (pod_is_controlled(pod) && !text_map_get(&pass->by_key, key_of_pod(pod).text) &&
                    (owner->sources.is_complete || owner->node->cluster))
                        controlled_pod_terminate(pod);
}

usec_t controlled_pods_sync(const Standalone *owner) {
        _cleanup_(pass_done) Pass pass = {};
        usec_t delay = USEC_INFINITY;
        int result;

        if (pass_init(&pass, owner) < 0)
                return reconcile_delay_after(-ENOMEM);
        terminate_orphans(owner, &pass);
        if (owner->node->shutting_down)
                return pass.entries.count > 0 ? CLOCK_CHECK_USEC : USEC_INFINITY;

        /* The records come first, so that after a crash no pod is ahead of its workload. But a full disk
         * must not keep pods from starting. */
        result = run_controllers(owner, &pass);
        result = workloads_save(owner->workloads) ?: result;

        FOREACH_ITEM(entry, pass.entries) {
                if (entry->is_unknown)
                        continue;
                result = carry_out(owner, &pass, entry) ?: result;
                if (entry->sync.new_job > 0)
                        delay = 0;
                if (entry->sync.again > 0)
                        delay = MIN(delay, CLAMP(entry->sync.again - clock_realtime(), 0, CLOCK_CHECK_USEC));
        }

        FOREACH_ITEM(entry, pass.entries)
                FOREACH_ITEM(job, entry->sync.jobs)
                        if (job->must_be_deleted)
                                controlled_pods_remove_workload(owner, (Workload *) job->workload);
        return usec_earlier(delay, reconcile_delay_after(result));
}

json_t *controlled_pods_list_workloads(const Standalone *owner, Kind kind) {
        _cleanup_(pass_done) Pass pass = {};
        json_t *items = pass_init(&pass, owner) < 0 ? NULL : json_array();

        FOREACH_ITEM(entry, pass.entries) {
                const Workload *workload = entry->sync.workload;

                if (workload->object->kind == kind)
                        json_append(&items, workload_to_json(&entry->sync));
                FOREACH_ITEM(revision, workload->revisions)
                        if (kind == KIND_REPLICA_SET && workload->object->kind == KIND_DEPLOYMENT)
                                json_append(&items, replica_set_to_json(&entry->sync, revision));
        }
        return items;
}
