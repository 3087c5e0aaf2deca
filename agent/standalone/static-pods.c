/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/static-pods.h"

#include "admission/admission.h"
#include "admission/support.h"
#include "manager/admit.h"
#include "pod/events.h"
#include "standalone/pending-edit.h"
#include "standalone/queue.h"

/* NULL when out of memory. */
static PodSpec *admit(const StaticPods *owner, const PodSpec *wanted) {
        _cleanup_(local_policy_done) LocalPolicy joined = { .in_cluster = true };
        _cleanup_(problems_done) Problems problems = {};

        if (owner->node->cluster && (local_policy_add_missing(&joined, owner->policy) < 0 ||
                                     local_policy_add_missing(&joined, owner->cluster_classes) < 0))
                return NULL;
        return pod_admit(wanted, owner->node->cluster ? &joined : owner->policy, owner->node->machine,
                         &problems);
}

static bool is_static(const Pod *pod) {
        return !pod->record.spec->assigned && !pod->state.deleted;
}

static int index_statics(const PodList *pods, TextMap *index) {

        FOREACH_POD(pod, pods)
                if (is_static(pod) && pod->record.spec->origin.file &&
                    text_map_add(index, static_pod_key(pod->record.spec).text, pod) < 0)
                        return -ENOMEM;
        return 0;
}

/* An assigned pod that lost its place is replaced by its controller. A static one has only the node. Without
 * a cluster, the queue sees to those that had started. */
static void retry_if_room(const StaticPods *owner, Pod *pod) {
        bool lost_place =
                pod->state.stop_reason == POD_STOP_PREEMPTED || pod->state.stop_reason == POD_STOP_SHUT_DOWN;

        if (!(lost_place && pod->node->cluster) &&
            (!pod->stop.refusal_reason || streq(pod->stop.refusal_reason, REASON_REFUSED)))
                return;
        if (pod->state.resumes || !pod_has_stopped(&pod->state) || !pod_fits_node(owner->manager, pod))
                return;

        if (lost_place && pod->state.has_node_state)
                pod_resume(pod);
        else
                pod_delete(pod);
}

/* Why the node would refuse an edited pod or make it wait; NULL if it would not. */
static const char *find_admission_obstacle(Arena *arena, const Pod *old, const PodSpec *edited) {
        const StaticPods *owner = static_pod(old)->owner;
        _cleanup_(node_admission_done) NodeAdmission admission = {};

        if (edited->refusal)
                return edited->refusal;
        if (node_admit_replacement(owner->manager, old, edited, &admission) < 0)
                return "out of memory";
        if (!isempty(admission.fit.reason))
                return arena_strdup(arena, admission.fit.message) ?: "out of memory";
        return owner->node->cluster ? NULL : pod_queue_obstacle(arena, owner, old, edited);
}

/* Returns whether the old pod stays. */
static bool keep_old_version(Pod *old, PodSpec *edited) {
        _cleanup_free_ char *message = NULL;
        _cleanup_(arena_done) Arena arena = {};
        const char *obstacle;

        if (!is_static(old) || static_pod(old)->is_wanted || !old->state.has_node_state ||
            (pod_is_terminal(&old->state) && !pod_will_restart(&old->state)))
                return false;

        obstacle = find_admission_obstacle(&arena, old, edited);
        if (obstacle)
                static_pod_drop_pending_edit(old);
        else if (!(old->state.status_unknown || pod_has_run(&old->state)) ||
                 pending_edit_is_ready(&arena, old, edited, &obstacle))
                return false;

        static_pod(old)->is_wanted = true;
        if (!obstacle)
                return true;

        message =
                text_printf("The last good version runs on, because the new one cannot start: %s", obstacle);
        if (message && !streq(message, static_pod(old)->edit_problem)) {
                pod_log_event(old, LOG_WARNING, "EditRefused", message);
                pod_event(old, NULL, EVENT_WARNING, "EditRefused", "%s", message);
        }
        free(static_pod(old)->edit_problem);
        static_pod(old)->edit_problem = TAKE_PTR(message);
        return true;
}

/* It runs already if its record was lost. */
static bool has_cgroup(const Pod *pod) {
        PodRecord probe = { .spec = pod->record.spec };

        pod_record_find_cgroup(&probe);
        return !isempty(probe.cgroup.text);
}

static bool admitted_alike(const PodSpec *a, const PodSpec *b) {
        return streq(a->refusal, b->refusal) && streq(a->runtime_handler, b->runtime_handler) &&
               pod_specs_run_alike(a, b);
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

/* Deletes the pod if it has not started and would now be admitted otherwise, so that it is made anew. */
static int reconsider(Pod *pod, const PodSpec *wanted) {
        _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;

        if (!static_pod(pod)->needs_readmission || !has_not_started(pod))
                return 0;
        admitted = admit(static_pod(pod)->owner, wanted);
        if (!admitted)
                return -ENOMEM;

        static_pod(pod)->needs_readmission = false;
        static_pod(pod)->is_readmitted =
                pod->record.lacked_handler || !admitted_alike(admitted, pod->record.spec);
        if (static_pod(pod)->is_readmitted)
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
        TextMap statics; /* by static_pod_key(), those that the files ask for as they are */
        TextMap by_name;
        PodSpecList missing; /* admitted */
} PodDiff;

static void diff_done(PodDiff *diff) {
        text_map_done(&diff->statics);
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

        /* An edit may only spell out what the policy had added. */
        admitted = admit(static_pod(pod)->owner, wanted);
        return admitted
                       ? pod_specs_run_alike(admitted, present) && streq(admitted->refusal, present->refusal)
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

/* Marks the pods that the files ask for as they are. */
static int mark_unchanged(PodDiff *diff, const PodList *pods, const PodSpecList *wanted) {
        _cleanup_(text_map_done) TextMap present = {};
        int r = index_statics(pods, &present);

        if (r < 0)
                return r;
        FOREACH_POD(pod, pods)
                if (static_pod(pod))
                        static_pod(pod)->is_wanted = false;

        FOREACH_ITEM(spec, *wanted) {
                FieldPath key = static_pod_key(*spec);
                Pod *pod = text_map_get(&present, key.text);
                r = pod ? is_same_pod(pod, *spec) : 0;
                if (r > 0) {
                        static_pod(pod)->is_wanted = true;
                        static_pod_drop_pending_edit(pod);
                        free(TAKE_PTR(static_pod(pod)->edit_problem));
                        r = update_in_place(pod, *spec) ?: reconsider(pod, *spec) ?: text_map_add(&diff->statics, key.text, pod);
                }
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Marks the pods that stay, and lists what is missing. */
static int compare(PodDiff *diff, const StaticPods *owner) {
        const PodSpecList *wanted = owner->wanted;
        const PodList *pods = owner->pods;

        if (mark_unchanged(diff, pods, wanted) < 0)
                return -ENOMEM;

        /* Where one is on its way out, it is the other that an edit replaces. */
        for (int deleted = 0; deleted <= 1; deleted++)
                FOREACH_POD(pod, pods)
                        if (pod->state.deleted == deleted &&
                            pod_index_add(&diff->by_name, pod->record.spec, pod) < 0)
                                return -ENOMEM;

        FOREACH_ITEM(spec, *wanted) {
                _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;

                Pod *pod = text_map_get(&diff->statics, static_pod_key(*spec).text);
                if (pod && is_static(pod))
                        continue;
                admitted = admit(owner, *spec);
                if (!admitted)
                        return -ENOMEM;
                pod = pod_index_find(&diff->by_name, admitted);
                if (!(pod && keep_old_version(pod, admitted)) &&
                    pod_spec_list_add(&diff->missing, admitted) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int add(const StaticPods *owner, PodSpec *spec, const Pod *old) {
        _cleanup_(node_admission_done) NodeAdmission admission = {};
        int r = node_admit(owner->manager, spec, &admission);
        Pod *pod = r < 0 ? NULL : pod_manager_add(owner->manager, spec);

        if (!pod)
                return r ?: -ENOMEM;

        node_admission_apply(&admission, pod);
        if (!owner->node->cluster && pod->state.stop_reason == POD_STOP_NONE)
                enqueue(pod, old);
        return 0;
}

int static_pods_sync(const StaticPods *owner) {
        _cleanup_(diff_done) PodDiff diff = {};
        const PodList *pods = owner->pods;
        int result = compare(&diff, owner);

        if (result < 0)
                return result;

        FOREACH_POD(pod, pods)
                if (is_static(pod) && !static_pod(pod)->is_wanted)
                        pod_delete(pod);
        FOREACH_POD(pod, pods)
                if (is_static(pod))
                        retry_if_room(owner, pod);

        FOREACH_ITEM(spec, diff.missing) {
                int r = add(owner, *spec, pod_index_find(&diff.by_name, *spec));

                result = result ?: r;
        }
        return result;
}
