/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the static pods in step with what their manifests ask for. */
#include "admission/admission.h"
#include "manager/admit.h"
#include "pod-state/resize.h"
#include "pod/events.h"
#include "standalone/pending-edit.h"
#include "standalone/queue.h"

PodSpec *static_pod_admit(const Standalone *owner, const PodSpec *wanted) {
        _cleanup_(local_policy_done) LocalPolicy joined = { .in_cluster = true };
        _cleanup_(problems_done) Problems problems = {};

        if (owner->node->cluster && (local_policy_add_missing(&joined, &owner->sources.policy) < 0 ||
                                     local_policy_add_missing(&joined, owner->cluster_classes) < 0))
                return NULL;
        return pod_admit(wanted, owner->node->cluster ? &joined : &owner->sources.policy,
                         owner->node->machine, &problems);
}

static bool is_live_static_pod(const Pod *pod) {
        return !pod->record.spec->assigned && !pod_is_controlled(pod) && !pod->state.deleted;
}

/* Without a cluster, the scheduler does this for the pods that had started. */
void static_pod_retry_if_fits(Pod *pod) {
        bool was_displaced =
                pod->state.stop_reason == POD_STOP_PREEMPTED || pod->state.stop_reason == POD_STOP_SHUT_DOWN;

        if (!(was_displaced && pod->node->cluster) &&
            (!pod->stop.refusal_reason || streq(pod->stop.refusal_reason, REASON_REFUSED)))
                return;
        if (pod->state.resumes || !pod_has_stopped(&pod->state) ||
            !pod_fits_node(static_pod(pod)->owner->manager, pod))
                return;

        if (was_displaced && pod->state.has_node_state)
                pod_resume(pod);
        else
                pod_delete(pod);
}

/* Why the node would refuse an edited pod or make it wait; NULL if it would not. */
static const char *check_edit_admission(Arena *arena, const Pod *old, const PodSpec *edited) {
        const Standalone *owner = static_pod(old)->owner;
        _cleanup_(node_admission_done) NodeAdmission admission = {};

        if (edited->refusal)
                return edited->refusal;
        if (node_admit_replacement(owner->manager, old, edited, &admission) < 0)
                return "out of memory";
        if (!isempty(admission.admit_result.reason))
                return arena_strdup(arena, admission.admit_result.message) ?: "out of memory";
        return owner->node->cluster
                       ? NULL
                       : pod_queue_check_edit(arena, owner, old, edited, /* may_preempt= */ true);
}

static void set_edit_problem(Pod *old, const char *problem) {
        _cleanup_free_ char *message =
                text_printf("The last good version runs on, because the new one cannot start: %s", problem);

        if (message && !streq(message, static_pod(old)->edit_problem)) {
                pod_log_event(old, LOG_WARNING, "EditRefused", message);
                pod_event(old, NULL, EVENT_WARNING, "EditRefused", "%s", message);
        }
        free(static_pod(old)->edit_problem);
        static_pod(old)->edit_problem = TAKE_PTR(message);
}

void static_pod_clear_edit(Pod *pod) {
        static_pod_drop_pending_edit(pod);
        free(TAKE_PTR(static_pod(pod)->edit_problem));
}

bool static_pod_blocks_edit(Pod *old, PodSpec *edited) {
        _cleanup_(arena_done) Arena arena = {};
        const char *problem;

        if (!old->state.has_node_state || (pod_is_terminal(&old->state) && !pod_will_restart(&old->state)))
                return false;

        problem = check_edit_admission(&arena, old, edited);
        if (problem)
                static_pod_drop_pending_edit(old);
        else if (!(old->state.status_unknown || pod_has_run(&old->state)) ||
                 pending_edit_is_ready(&arena, old, edited, &problem))
                return false;

        if (problem)
                set_edit_problem(old, problem);
        return true;
}

/* Exclusive CPUs and pinned memory are assigned only to a pod that starts. */
static bool can_resize(const Pod *pod, const PodSpec *edited) {
        const TopologyPolicies *policies = &pod->node->config->topology.policies;
        const PodSpec *present = pod_allocated_spec(pod);

        return !pod->node->cluster && pod->state.has_node_state && !pod_is_terminal(&pod->state) &&
               !edited->refusal &&
               (streq(edited->metadata.uid, edited->origin.hash) ||
                streq(edited->metadata.uid, present->metadata.uid)) &&
               streq(edited->runtime_handler, present->runtime_handler) &&
               !((policies->pins_cpus || policies->pins_memory) &&
                 pod_qos_class(present) == QOS_GUARANTEED) &&
               pod_edit_is_resize(present, edited);
}

/* As in a cluster, a resize preempts no pod. It waits for room. */
static int resize(Pod *pod, const PodSpec *edited) {
        _cleanup_(arena_done) Arena arena = {};
        const char *problem =
                pod_queue_check_edit(&arena, static_pod(pod)->owner, pod, edited, /* may_preempt= */ false);
        PodSpec *next;

        if (problem && !resize_frees_room(pod_allocated_spec(pod), edited)) {
                static_pod_drop_pending_edit(pod);
                set_edit_problem(pod, problem);
                return 0;
        }

        next = pod_spec_with_metadata(edited, edited, pod_metadata(pod)->uid);
        if (!next)
                return -ENOMEM;
        static_pod_clear_edit(pod);
        pod_update_spec(pod, next);
        return 0;
}

/* Returns whether the old pod stays: because it takes the edit in place, or because the edited version could
 * not start. */
static int keep_old_pod(Pod *old, PodSpec *edited) {
        if (!is_live_static_pod(old) || static_pod(old)->is_wanted)
                return false;
        if (can_resize(old, edited)) {
                static_pod(old)->is_wanted = true;
                return resize(old, edited) ?: true;
        }
        return static_pod(old)->is_wanted = static_pod_blocks_edit(old, edited);
}

/* A new pod that has a cgroup is running already, and only its record was lost. */
static bool has_cgroup(const Pod *pod) {
        PodRecord record = { .spec = pod->record.spec };

        pod_record_find_cgroup(&record);
        return !isempty(record.cgroup.text);
}

static bool admitted_alike(const PodSpec *a, const PodSpec *b) {
        return streq(a->refusal, b->refusal) && streq(a->runtime_handler, b->runtime_handler) &&
               pod_specs_equivalent(a, b);
}

/* Whether nothing is lost if the pod is made anew. */
static bool has_not_started(const Pod *pod) {
        const PodState *state = &pod->state;

        return static_pod(pod)->is_queued || state->stop_reason == POD_STOP_REFUSED ||
               (pod->sandbox.handler_missing_since > 0 && state->sandbox.state == RUN_NONE &&
                !pod_has_run(state)) ||
               (state->stop_reason == POD_STOP_PREEMPTED && pod_has_stopped(state) &&
                !pod_has_empty_dir(state->spec));
}

int static_pod_readmit_if_changed(Pod *pod, const PodSpec *wanted) {
        _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;
        StaticPod *self = static_pod(pod);

        if (!self->needs_readmission || !has_not_started(pod))
                return 0;
        admitted = wanted ? static_pod_admit(self->owner, wanted) : NULL;
        if (wanted && !admitted)
                return -ENOMEM;

        self->needs_readmission = false;
        self->is_readmitted =
                !admitted || pod->record.lacked_handler || !admitted_alike(admitted, pod->record.spec);
        if (self->is_readmitted)
                pod_delete(pod);
        return 0;
}

/* Puts a new pod into the scheduling queue. old is the pod whose name or UID it takes, and may be NULL. */
static void enqueue(Pod *pod, const Pod *old) {
        const StaticPod *before;
        StaticPod *self = static_pod(pod);

        self->is_queued = old || !has_cgroup(pod);
        if (!old)
                return;

        /* The old pod may be left over from a cluster. */
        before = static_pod(old) ?: &(const StaticPod){};
        self->is_replacement =
                before->is_queued ? before->is_replacement
                                  : !before->is_readmitted && old->state.stop_reason != POD_STOP_REFUSED;
        self->skip_preemption =
                before->is_readmitted &&
                (old->record.lacked_handler || (before->is_queued && before->skip_preemption)) &&
                streq(old->record.spec->runtime_handler, pod->record.spec->runtime_handler);
        if (before->is_queued)
                pod->record.start_time = old->record.start_time;
}

typedef struct PodDiff {
        PodSpecList unmatched; /* the wanted specs that no pod has */
        TextMap by_name;       /* all pods, by name and by UID; empty if no spec is unmatched */
        PodSpecList missing;   /* the admitted specs that need a new pod */
} PodDiff;

static void diff_done(PodDiff *diff) {
        pod_spec_list_done(&diff->unmatched);
        text_map_done(&diff->by_name);
        pod_spec_list_done(&diff->missing);
}

/* Returns 1 if the pod is the one that this version of its manifest asks for, whatever its metadata. */
static int is_same_pod(const Pod *pod, const PodSpec *wanted) {
        const PodSpec *present = pod_allocated_spec(pod);
        bool gives_uid = !streq(wanted->metadata.uid, wanted->origin.hash);
        _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;

        if (streq(present->origin.hash, wanted->origin.hash))
                return 1;
        if (gives_uid && !streq(wanted->metadata.uid, present->metadata.uid))
                return 0;
        if (present->origin.spec_hash && streq(present->origin.spec_hash, wanted->origin.spec_hash))
                return 1;

        /* The pod is also unchanged if the edit only writes out values that admission had filled in. */
        admitted = static_pod_admit(static_pod(pod)->owner, wanted);
        return admitted ? pod_specs_equivalent(admitted, present) &&
                                  streq(admitted->refusal, present->refusal)
                        : -ENOMEM;
}

static int update_in_place(Pod *pod, const PodSpec *wanted) {
        const PodSpec *present = pod_allocated_spec(pod);
        PodSpec *next;

        if (streq(present->origin.hash, wanted->origin.hash) &&
            streq(present->origin.spec_hash, wanted->origin.spec_hash))
                return 0;

        next = pod_spec_with_metadata(present, wanted, present->metadata.uid);
        if (!next)
                return -ENOMEM;
        pod_update_spec(pod, next);
        return 0;
}

/* Marks the pods whose manifests have not changed, apart from metadata, and lists the other specs. */
static int mark_unchanged(PodDiff *diff, const PodList *pods, const PodSpecList *wanted) {
        _cleanup_(text_map_done) TextMap present = {};

        FOREACH_POD(pod, pods) {
                if (!is_live_static_pod(pod))
                        continue;
                static_pod(pod)->is_wanted = false;
                if (pod->record.spec->origin.file &&
                    text_map_add(&present, static_pod_key(pod->record.spec).text, pod) < 0)
                        return -ENOMEM;
        }

        FOREACH_ITEM(spec, *wanted) {
                Pod *pod = text_map_get(&present, static_pod_key(*spec).text);
                int r = pod ? is_same_pod(pod, *spec) : 0;
                bool is_matched = false;

                if (r > 0) {
                        static_pod(pod)->is_wanted = true;
                        static_pod_clear_edit(pod);
                        r = update_in_place(pod, *spec) ?: static_pod_readmit_if_changed(pod, *spec);
                        is_matched = is_live_static_pod(pod); /* readmission may have deleted it */
                }
                if (r >= 0 && !is_matched)
                        r = pod_spec_list_add(&diff->unmatched, *spec);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Marks the pods that stay, and lists what is missing. */
static int compare(PodDiff *diff, const Standalone *owner) {
        const PodList *pods = owner->pods;

        if (mark_unchanged(diff, pods, &owner->sources.wanted) < 0)
                return -ENOMEM;
        if (diff->unmatched.count == 0)
                return 0;

        /* If two pods share a name, an edit replaces the one that is not deleted yet, so that one is indexed
         * first. */
        for (int deleted = 0; deleted <= 1; deleted++)
                FOREACH_POD(pod, pods)
                        if (pod->state.deleted == deleted && !pod_is_controlled(pod) &&
                            pod_index_add(&diff->by_name, pod->record.spec, pod) < 0)
                                return -ENOMEM;

        FOREACH_ITEM(spec, diff->unmatched) {
                _cleanup_(pod_spec_unrefp) PodSpec *admitted = static_pod_admit(owner, *spec);
                Pod *pod;
                int r;

                if (!admitted)
                        return -ENOMEM;
                pod = pod_index_find(&diff->by_name, admitted);
                r = pod ? keep_old_pod(pod, admitted) : 0;
                if (r < 0 || (r == 0 && pod_spec_list_add(&diff->missing, admitted) < 0))
                        return -ENOMEM;
        }
        return 0;
}

int static_pod_add(const Standalone *owner, PodSpec *spec, const Pod *old, Pod **ret) {
        _cleanup_(node_admission_done) NodeAdmission admission = {};
        int r = node_admit(owner->manager, spec, &admission);
        Pod *pod = r < 0 ? NULL : pod_manager_add(owner->manager, spec);

        if (!pod)
                return r ?: -ENOMEM;

        node_admission_apply(&admission, pod);
        if (!owner->node->cluster && pod->state.stop_reason == POD_STOP_NONE)
                enqueue(pod, old);
        if (ret)
                *ret = pod;
        return 0;
}

int static_pods_sync(const Standalone *owner) {
        _cleanup_(diff_done) PodDiff diff = {};
        const PodList *pods = owner->pods;
        int result = compare(&diff, owner);

        if (result < 0)
                return result;

        FOREACH_POD(pod, pods)
                if (is_live_static_pod(pod) && !static_pod(pod)->is_wanted)
                        pod_delete(pod);
        FOREACH_POD(pod, pods)
                if (is_live_static_pod(pod))
                        static_pod_retry_if_fits(pod);

        FOREACH_ITEM(spec, diff.missing) {
                int r = static_pod_add(owner, *spec, pod_index_find(&diff.by_name, *spec), NULL);

                result = result ?: r;
        }
        return result;
}
