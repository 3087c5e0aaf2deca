/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/statics.h"

#include "pod/announce.h"
#include "pod/queue.h"
#include "pod/room.h"
#include "policy/admission.h"
#include "policy/support.h"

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

static int index_by_hash(const PodList *pods, TextMap *index) {
        const Pod *pod;

        TAILQ_FOREACH(pod, pods, pods)
                if (is_static(pod) && pod->record.spec->origin.hash &&
                    text_map_add(index, pod->record.spec->origin.hash, pod) < 0)
                        return -ENOMEM;
        return 0;
}

/* An assigned pod that lost its place is replaced by its controller. A static one has only the node. Without
 * a cluster, the queue sees to those that had started. */
static void retry_if_room(Pod *pod, const PodList *pods) {
        bool lost_place = pod->state.verdict == VERDICT_PREEMPTED || pod->state.verdict == VERDICT_SHUT_DOWN;

        if (((lost_place && pod->context->cluster) ||
             (pod->refusal_reason && !streq(pod->refusal_reason, REASON_REFUSED))) &&
            pod_has_stopped(&pod->state) && pod_has_room(pod, pods))
                pod_delete(pod);
}

/* Returns whether the old pod stays. */
static bool shield(Pod *old, const PodSpec *edited, const PodList *pods) {
        const PodContext *context = old->context;
        _cleanup_free_ char *message = NULL;
        _cleanup_(arena_done) Arena arena = {};
        const char *obstacle = edited->refusal;
        Fit fit = {};

        if (!is_static(old) || old->is_wanted || !old->state.engaged || pod_is_over(&old->state))
                return false;
        if (!obstacle && !pod_is_supported(edited, context->config, context->machine,
                                           /* has_strict_groups= */ true, &fit))
                obstacle = fit.message;
        if (!obstacle && !context->cluster)
                obstacle = pod_queue_obstacle(&arena, pods, old, edited);
        if (!obstacle)
                return false;

        message =
                text_printf("The last good version runs on, because the new one cannot start: %s", obstacle);
        if (message && !streq(message, old->refused_edit)) {
                pod_log_turn(old, LOG_WARNING, "EditRefused", message);
                pod_event(old, NULL, EVENT_WARNING, "EditRefused", "%s", message);
        }
        free(old->refused_edit);
        old->refused_edit = TAKE_PTR(message);
        old->is_wanted = true;
        return true;
}

/* It runs already if its record was lost. */
static bool has_cgroup(const Pod *pod) {
        PodRecord probe = { .spec = pod->record.spec };

        pod_record_find_cgroup(&probe);
        return !isempty(probe.cgroup.text);
}

static bool admitted_alike(const PodSpec *a, const PodSpec *b) {
        _cleanup_json_ json_t *first = pod_spec_to_json(a), *second = pod_spec_to_json(b);

        return streq(a->refusal, b->refusal) && streq(a->runtime_handler, b->runtime_handler) &&
               json_equal(first, second);
}

static bool has_not_started(const Pod *pod) {
        const PodState *state = &pod->state;

        return pod->is_queued || state->verdict == VERDICT_REFUSED ||
               (pod->handler_missing_since > 0 && state->sandbox.state == RUN_NONE) ||
               (state->verdict == VERDICT_PREEMPTED && pod_has_stopped(state));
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

        pod->is_successor = old->is_queued ? old->is_successor
                                           : !old->is_readmitted && old->state.verdict != VERDICT_REFUSED;
        pod->is_meek = old->is_readmitted &&
                       (old->record.lacked_handler || (old->is_queued && old->is_meek)) &&
                       streq(old->record.spec->runtime_handler, pod->record.spec->runtime_handler);
        if (old->is_queued)
                pod->record.start_time = old->record.start_time;
}

typedef struct Follower {
        TextMap by_hash, by_name;
        PodSpecList missing; /* admitted */
} Follower;

static void follower_done(Follower *follower) {
        text_map_done(&follower->by_hash);
        text_map_done(&follower->by_name);
        pod_spec_list_done(&follower->missing);
}

/* Marks the pods that stay, and lists what is missing. */
static int compare(Follower *follower, const PodContext *context, const PodList *pods,
                   const PodSpecList *wanted) {
        Pod *pod;

        if (index_by_hash(pods, &follower->by_hash) < 0)
                return -ENOMEM;
        FOREACH_ITEM(spec, *wanted) {
                pod = text_map_get(&follower->by_hash, (*spec)->origin.hash);
                if (pod && reconsider(pod, *spec) < 0)
                        return -ENOMEM;
        }

        /* Where one is on its way out, it is the other that an edit replaces. */
        for (int deleted = 0; deleted <= 1; deleted++)
                TAILQ_FOREACH(pod, pods, pods) {
                        pod->is_wanted = false;
                        if (pod->state.deleted == deleted &&
                            pod_index_add(&follower->by_name, pod->record.spec, pod) < 0)
                                return -ENOMEM;
                }

        FOREACH_ITEM(spec, *wanted) {
                pod = text_map_get(&follower->by_hash, (*spec)->origin.hash);
                if (!pod)
                        continue;
                pod->is_wanted = true;
                free(TAKE_PTR(pod->refused_edit));
        }

        FOREACH_ITEM(spec, *wanted) {
                _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;

                pod = text_map_get(&follower->by_hash, (*spec)->origin.hash);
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
                if (r >= 0 && !context->cluster && pod->state.verdict == VERDICT_NONE)
                        enqueue(pod, old);
        }
        return result;
}
