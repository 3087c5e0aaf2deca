/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/queue.h"

#include "pod/announce.h"
#include "policy/match.h"

static Standing standing_of(const Pod *pod) {
        const PodState *state = &pod->state;

        if (pod->is_queued && !state->deleted && state->verdict == VERDICT_NONE)
                return STANDING_WAITING;
        if (state->deleted || (state->spec->assigned && state->verdict != VERDICT_NONE))
                return pod_has_stopped(state) ? STANDING_ABSENT : STANDING_LEAVING;
        if (state->resumes)
                return STANDING_SEATED;

        switch (state->verdict) {
        case VERDICT_EVICTED:
                return STANDING_SEATED; /* it comes back by itself */
        case VERDICT_SHUT_DOWN:
                return pod_has_stopped(state) ? STANDING_WAITING : STANDING_SEATED;
        case VERDICT_PREEMPTED:
                return pod_has_stopped(state) ? STANDING_WAITING : STANDING_LEAVING;
        case VERDICT_REFUSED:
                return pod_has_stopped(state) ? STANDING_ABSENT : STANDING_LEAVING;
        case VERDICT_NONE:
        case VERDICT_EXPIRED:
                break;
        }
        return !pod_is_over(state)      ? STANDING_SEATED
               : pod_has_stopped(state) ? STANDING_FINISHED
                                        : STANDING_LEAVING;
}

Contenders pod_queue_contenders(Arena *arena, const PodList *pods) {
        Contenders contenders = {};
        size_t count = 0;
        const Pod *pod;

        TAILQ_FOREACH(pod, pods, pods)
                count++;
        contenders.items = arena_new(arena, Contender, count);
        if (!contenders.items)
                return contenders;

        TAILQ_FOREACH(pod, pods, pods)
                contenders.items[contenders.count++] = (Contender){
                        .spec = pod->record.spec,
                        .standing = standing_of(pod),
                        .is_successor =
                                pod->is_queued ? pod->is_successor : pod->state.verdict == VERDICT_SHUT_DOWN,
                        .since = pod->record.start_time,
                        .is_meek = pod->is_meek,
                };
        return contenders;
}

bool pod_is_drainable(const Pod *pod) {
        Standing standing = standing_of(pod);

        return (standing == STANDING_SEATED || standing == STANDING_LEAVING) &&
               !pod->record.spec->assigned &&
               !placement_tolerates(&pod->record.spec->placement, &taint_unschedulable);
}

/* One that was adopted may turn out to have finished, and must not be made to run again. */
static bool drain(const PodList *pods) {
        bool has_deleted = false;
        Pod *pod;

        TAILQ_FOREACH(pod, pods, pods)
                if (!pod->unseen && standing_of(pod) == STANDING_SEATED && pod_is_drainable(pod)) {
                        pod_event(pod, NULL, EVENT_NORMAL, "Drained",
                                  "Stopping the pod, because the node is being drained");
                        pod_delete(pod);
                        has_deleted = true;
                }
        return has_deleted;
}

static void make_wait(Pod *pod, const char *reason, const char *message) {
        if (!streq(pod->wait_reason, reason) && !pod->state.blocked) {
                pod_log_turn(pod, LOG_NOTICE, "Waiting", message);
                pod_event(pod, NULL, EVENT_WARNING, "FailedScheduling", "%s", message);
        }
        (void) text_replace(&pod->wait_reason, pod->state.blocked ? NULL : reason);
        (void) text_replace(&pod->wait_message, message);
}

static void let_start(Pod *pod) {
        if (pod->wait_reason)
                pod_event(pod, NULL, EVENT_NORMAL, "Scheduled", "The pod has its place now");
        free(TAKE_PTR(pod->wait_reason));
        free(TAKE_PTR(pod->wait_message));
        pod->is_queued = false;
        pod->record.start_time = clock_realtime();
}

/* Returns whether the pod was deleted. */
static bool carry_out(Pod *pod, const Contender *contender) {
        bool has_ended = pod->state.verdict != VERDICT_NONE;

        if (contender->ruling == RULING_WAIT)
                make_wait(pod, contender->reason, contender->message);
        else if (contender->ruling == RULING_START && has_ended && pod->state.engaged) {
                let_start(pod);
                pod_resume(pod);
        } else if (contender->ruling != RULING_NONE && has_ended && !pod->state.engaged)
                pod_delete(pod);
        else if (contender->ruling == RULING_START)
                let_start(pod);
        else if (contender->ruling == RULING_PREEMPT)
                pod_preempt(pod, &contender->beneficiary->metadata);
        return contender->ruling != RULING_NONE && pod->state.deleted;
}

NodeOffer pod_queue_offer(Arena *arena, const PodContext *context) {
        NodeOffer offer = node_offer_alone(arena, context->node_name, context->config, context->machine,
                                           context->policy);

        devices_add_resources(context->devices, arena, /* only_healthy= */ true, &offer.allocatable);
        return offer;
}

const char *pod_queue_obstacle(Arena *arena, const PodList *pods, const Pod *old, const PodSpec *edited) {
        const PodContext *context = old->context;
        Site site = { pod_queue_offer(arena, context), context->policy, context->cordon,
                      .may_preempt = true };
        Contenders contenders = pod_queue_contenders(arena, pods);
        Contender *own = NULL;

        FOREACH_ITEM(contender, contenders)
                if (contender->spec == old->record.spec)
                        own = contender;
        if (!own || arena->exhausted)
                return NULL;

        *own = (Contender){ edited, STANDING_WAITING, .is_successor = true };
        return schedule(arena, &site, &contenders) >= 0 && own->ruling == RULING_WAIT &&
                               !streq(own->reason, REASON_MAKING_ROOM)
                       ? own->message
                       : NULL;
}

int pod_queue_run(const PodContext *context, const PodList *pods) {
        Site site = { .policy = context->policy, .cordon = context->cordon, .may_preempt = true };
        bool has_deleted, any_waits = false;
        _cleanup_(arena_done) Arena arena = {};
        Contenders contenders;
        size_t index = 0;
        Pod *pod;

        if (context->shutting_down)
                return false;
        has_deleted = context->cordon == CORDON_DRAINED && drain(pods);

        TAILQ_FOREACH(pod, pods, pods) {
                any_waits = any_waits || standing_of(pod) == STANDING_WAITING;
                site.may_preempt = site.may_preempt && !pod->unseen &&
                                   !(pod->record.spec->assigned && standing_of(pod) == STANDING_SEATED);
        }
        if (!any_waits)
                return has_deleted;

        site.node = pod_queue_offer(&arena, context);
        contenders = pod_queue_contenders(&arena, pods);
        if (arena.exhausted || schedule(&arena, &site, &contenders) < 0)
                return -ENOMEM;

        TAILQ_FOREACH(pod, pods, pods)
                has_deleted = carry_out(pod, &contenders.items[index++]) || has_deleted;
        return has_deleted;
}
