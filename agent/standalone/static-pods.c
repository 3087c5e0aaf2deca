/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/static-pods.h"

#include "admission/admission.h"
#include "admission/support.h"
#include "cluster/pod-updates.h"
#include "manager/admit.h"
#include "pod/events.h"
#include "standalone/pending-edit.h"
#include "standalone/queue.h"

/* NULL when out of memory. */
static PodSpec *admit(const PodContext *context, const PodSpec *wanted) {
        _cleanup_(local_policy_done) LocalPolicy joined = { .in_cluster = true };
        _cleanup_(problems_done) Problems problems = {};

        if (context->cluster && (local_policy_add_missing(&joined, context->policy) < 0 ||
                                 local_policy_add_missing(&joined, &context->cluster->classes) < 0))
                return NULL;
        return pod_admit(wanted, context->cluster ? &joined : context->policy, context->machine, &problems);
}

static bool is_static(const Pod *pod) {
        return !pod->record.spec->assigned && !pod->state.deleted;
}

static int index_statics(const PodList *pods, TextMap *index) {
        const Pod *pod;

        TAILQ_FOREACH(pod, pods, pods)
                if (is_static(pod) && pod->record.spec->origin.file &&
                    text_map_add(index, static_pod_key(pod->record.spec).text, pod) < 0)
                        return -ENOMEM;
        return 0;
}

/* An assigned pod that lost its place is replaced by its controller. A static one has only the node. Without
 * a cluster, the queue sees to those that had started. */
static void retry_if_room(Pod *pod, const PodList *pods) {
        bool lost_place =
                pod->state.stop_reason == POD_STOP_PREEMPTED || pod->state.stop_reason == POD_STOP_SHUT_DOWN;

        if (!(lost_place && pod->context->cluster) &&
            (!pod->refusal_reason || streq(pod->refusal_reason, REASON_REFUSED)))
                return;
        if (pod->state.resumes || !pod_has_stopped(&pod->state) || !pod_fits_node(pod, pods))
                return;

        if (lost_place && pod->state.has_node_state)
                pod_resume(pod);
        else
                pod_delete(pod);
}

/* Why the node would refuse an edited pod or make it wait; NULL if it would not. */
static const char *find_admission_obstacle(Arena *arena, const Pod *old, const PodSpec *edited,
                                           const PodList *pods) {
        const PodContext *context = old->context;
        _cleanup_(node_admission_done) NodeAdmission room = {};

        if (edited->refusal)
                return edited->refusal;
        if (node_admit_replacement(old, pods, edited, &room) < 0)
                return "out of memory";
        if (!isempty(room.fit.reason))
                return arena_strdup(arena, room.fit.message) ?: "out of memory";
        return context->cluster ? NULL : pod_queue_obstacle(arena, pods, old, edited);
}

/* Returns whether the old pod stays. */
static bool shield(Pod *old, PodSpec *edited, const PodList *pods) {
        _cleanup_free_ char *message = NULL;
        _cleanup_(arena_done) Arena arena = {};
        const char *obstacle;

        if (!is_static(old) || old->is_wanted || !old->state.has_node_state ||
            (pod_is_terminal(&old->state) && !pod_will_restart(&old->state)))
                return false;

        obstacle = find_admission_obstacle(&arena, old, edited, pods);
        if (obstacle)
                old->pending_edit = pod_free(old->pending_edit);
        else if (!(old->unseen || pod_has_run(&old->state)) ||
                 pending_edit_is_ready(&arena, old, edited, &obstacle))
                return false;

        old->is_wanted = true;
        if (!obstacle)
                return true;

        message =
                text_printf("The last good version runs on, because the new one cannot start: %s", obstacle);
        if (message && !streq(message, old->refused_edit)) {
                pod_log_event(old, LOG_WARNING, "EditRefused", message);
                pod_event(old, NULL, EVENT_WARNING, "EditRefused", "%s", message);
        }
        free(old->refused_edit);
        old->refused_edit = TAKE_PTR(message);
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

        return pod->is_queued || state->stop_reason == POD_STOP_REFUSED ||
               (pod->handler_missing_since > 0 && state->sandbox.state == RUN_NONE && !pod_has_run(state)) ||
               (state->stop_reason == POD_STOP_PREEMPTED && pod_has_stopped(state) &&
                !pod_has_empty_dir(state->spec));
}

/* Deletes the pod if it has not started and would now be admitted otherwise, so that it is made anew. */
static int reconsider(Pod *pod, const PodSpec *wanted) {
        _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;

        if (!pod->owes_readmission || !has_not_started(pod))
                return 0;
        admitted = admit(pod->context, wanted);
        if (!admitted)
                return -ENOMEM;

        pod->owes_readmission = false;
        pod->is_readmitted = pod->record.lacked_handler || !admitted_alike(admitted, pod->record.spec);
        if (pod->is_readmitted)
                pod_delete(pod);
        return 0;
}

/* What a new pod takes over from the one that it replaces, which may be NULL. */
static void enqueue(Pod *pod, const Pod *old) {
        pod->is_queued = old || !has_cgroup(pod);
        if (!old)
                return;

        pod->is_replacement = old->is_queued
                                      ? old->is_replacement
                                      : !old->is_readmitted && old->state.stop_reason != POD_STOP_REFUSED;
        pod->skip_preemption = old->is_readmitted &&
                               (old->record.lacked_handler || (old->is_queued && old->skip_preemption)) &&
                               streq(old->record.spec->runtime_handler, pod->record.spec->runtime_handler);
        if (old->is_queued)
                pod->record.start_time = old->record.start_time;
}

typedef struct Follower {
        TextMap statics; /* by static_pod_key(), those that the files ask for as they are */
        TextMap by_name;
        PodSpecList missing; /* admitted */
} Follower;

static void follower_done(Follower *follower) {
        text_map_done(&follower->statics);
        text_map_done(&follower->by_name);
        pod_spec_list_done(&follower->missing);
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
        admitted = admit(pod->context, wanted);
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
        pod_spec_unref(pod->next_spec);
        pod->next_spec = next;
        pod->state.spec_stale = true;
        pod_wake(pod);
        return 0;
}

/* Marks the pods that the files ask for as they are. */
static int mark_unchanged(Follower *follower, const PodList *pods, const PodSpecList *wanted) {
        _cleanup_(text_map_done) TextMap present = {};
        int r = index_statics(pods, &present);
        Pod *pod;

        if (r < 0)
                return r;
        TAILQ_FOREACH(pod, pods, pods)
                pod->is_wanted = false;

        FOREACH_ITEM(spec, *wanted) {
                FieldPath key = static_pod_key(*spec);

                pod = text_map_get(&present, key.text);
                r = pod ? is_same_pod(pod, *spec) : 0;
                if (r > 0) {
                        pod->is_wanted = true;
                        pod->pending_edit = pod_free(pod->pending_edit);
                        free(TAKE_PTR(pod->refused_edit));
                        r = update_in_place(pod, *spec) ?: reconsider(pod, *spec) ?: text_map_add(&follower->statics, key.text, pod);
                }
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Marks the pods that stay, and lists what is missing. */
static int compare(Follower *follower, const PodContext *context, const PodList *pods,
                   const PodSpecList *wanted) {
        Pod *pod;

        if (mark_unchanged(follower, pods, wanted) < 0)
                return -ENOMEM;

        /* Where one is on its way out, it is the other that an edit replaces. */
        for (int deleted = 0; deleted <= 1; deleted++)
                TAILQ_FOREACH(pod, pods, pods)
                        if (pod->state.deleted == deleted &&
                            pod_index_add(&follower->by_name, pod->record.spec, pod) < 0)
                                return -ENOMEM;

        FOREACH_ITEM(spec, *wanted) {
                _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;

                pod = text_map_get(&follower->statics, static_pod_key(*spec).text);
                if (pod && is_static(pod))
                        continue;
                admitted = admit(context, *spec);
                if (!admitted)
                        return -ENOMEM;
                pod = pod_index_find(&follower->by_name, admitted);
                if (!(pod && shield(pod, admitted, pods)) &&
                    pod_spec_list_add(&follower->missing, admitted) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int statics_follow(const PodContext *context, const PodList *pods, const PodSpecList *wanted,
                   StaticPodAdder add, void *userdata) {
        _cleanup_(follower_done) Follower follower = {};
        int result = compare(&follower, context, pods, wanted);
        Pod *pod;

        if (result < 0)
                return result;

        TAILQ_FOREACH(pod, pods, pods)
                if (is_static(pod) && !pod->is_wanted)
                        pod_delete(pod);
        TAILQ_FOREACH(pod, pods, pods)
                if (is_static(pod))
                        retry_if_room(pod, pods);

        FOREACH_ITEM(spec, follower.missing) {
                const Pod *old = pod_index_find(&follower.by_name, *spec);
                int r = add(userdata, *spec, &pod);

                result = result ?: r;
                if (r >= 0 && !context->cluster && pod->state.stop_reason == POD_STOP_NONE)
                        enqueue(pod, old);
        }
        return result;
}
