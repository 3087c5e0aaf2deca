/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/queue.h"

#include "api/match.h"
#include "pod/events.h"

static SchedulingState scheduling_state(const Pod *pod) {
        const PodState *state = &pod->state;

        if (pod->is_queued && !state->deleted && state->stop_reason == POD_STOP_NONE)
                return SCHEDULING_PENDING;
        if (state->deleted || (state->spec->assigned && state->stop_reason != POD_STOP_NONE))
                return pod_has_stopped(state) ? SCHEDULING_IGNORED : SCHEDULING_TERMINATING;
        if (state->resumes)
                return SCHEDULING_BOUND;

        switch (state->stop_reason) {
        case POD_STOP_EVICTED:
                return SCHEDULING_BOUND; /* it comes back by itself */
        case POD_STOP_SHUT_DOWN:
                return pod_has_stopped(state) ? SCHEDULING_PENDING : SCHEDULING_BOUND;
        case POD_STOP_PREEMPTED:
                return pod_has_stopped(state) ? SCHEDULING_PENDING : SCHEDULING_TERMINATING;
        case POD_STOP_REFUSED:
                return pod_has_stopped(state) ? SCHEDULING_IGNORED : SCHEDULING_TERMINATING;
        case POD_STOP_NONE:
        case POD_STOP_EXPIRED:
                break;
        }
        return !pod_is_terminal(state)  ? SCHEDULING_BOUND
               : pod_has_stopped(state) ? SCHEDULING_FINISHED
                                        : SCHEDULING_TERMINATING;
}

SchedulerPods pod_queue_entries(Arena *arena, const PodList *pods) {
        SchedulerPods entries = {};
        size_t count = 0;
        const Pod *pod;

        TAILQ_FOREACH(pod, pods, pods)
                count++;
        entries.items = arena_new(arena, SchedulerPod, count);
        if (!entries.items)
                return entries;

        TAILQ_FOREACH(pod, pods, pods)
                entries.items[entries.count++] = (SchedulerPod){
                        .spec = pod->record.spec,
                        .state = scheduling_state(pod),
                        .is_replacement = pod->is_queued ? pod->is_replacement
                                                         : pod->state.stop_reason == POD_STOP_SHUT_DOWN,
                        .since = pod->record.start_time,
                        .skip_preemption = pod->skip_preemption,
                };
        return entries;
}

bool pod_is_drainable(const Pod *pod) {
        SchedulingState state = scheduling_state(pod);

        return (state == SCHEDULING_BOUND || state == SCHEDULING_TERMINATING) &&
               !pod->record.spec->assigned &&
               !placement_tolerates(&pod->record.spec->placement, &taint_unschedulable);
}

/* One that was adopted may turn out to have finished, and must not be made to run again. */
static bool drain(const PodList *pods) {
        bool has_deleted = false;
        Pod *pod;

        TAILQ_FOREACH(pod, pods, pods)
                if (!pod->unseen && scheduling_state(pod) == SCHEDULING_BOUND && pod_is_drainable(pod)) {
                        pod_event(pod, NULL, EVENT_NORMAL, "Drained",
                                  "Stopping the pod, because the node is being drained");
                        pod_delete(pod);
                        has_deleted = true;
                }
        return has_deleted;
}

static void make_wait(Pod *pod, const char *reason, const char *message) {
        if (!streq(pod->wait_reason, reason) && !pod->state.blocked) {
                pod_log_event(pod, LOG_NOTICE, "Waiting", message);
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
static bool carry_out(Pod *pod, const SchedulerPod *entry) {
        bool has_ended = pod->state.stop_reason != POD_STOP_NONE;

        if (entry->result == SCHEDULE_WAIT)
                make_wait(pod, entry->reason, entry->message);
        else if (entry->result == SCHEDULE_START && has_ended && pod->state.has_node_state) {
                let_start(pod);
                pod_resume(pod);
        } else if (entry->result != SCHEDULE_NONE && has_ended && !pod->state.has_node_state)
                pod_delete(pod);
        else if (entry->result == SCHEDULE_START)
                let_start(pod);
        else if (entry->result == SCHEDULE_PREEMPT)
                pod_preempt(pod, &entry->preemptor->metadata);
        return entry->result != SCHEDULE_NONE && pod->state.deleted;
}

NodeInfo pod_queue_node_info(Arena *arena, const PodContext *context) {
        NodeInfo offer = node_info_standalone(arena, context->node_name, context->config, context->machine,
                                              context->policy);

        devices_add_resources(context->devices, arena, /* only_healthy= */ true, &offer.allocatable);
        return offer;
}

const char *pod_queue_obstacle(Arena *arena, const PodList *pods, const Pod *old, const PodSpec *edited) {
        const PodContext *context = old->context;
        SchedulerNode site = { pod_queue_node_info(arena, context), context->policy, context->cordon,
                               .may_preempt = true };
        SchedulerPods entries = pod_queue_entries(arena, pods);
        SchedulerPod *own = NULL;

        FOREACH_ITEM(entry, entries)
                if (entry->spec == old->record.spec)
                        own = entry;
        if (!own || arena->exhausted)
                return NULL;

        *own = (SchedulerPod){ edited, SCHEDULING_PENDING, .is_replacement = true };
        return schedule(arena, &site, &entries) >= 0 && own->result == SCHEDULE_WAIT &&
                               !streq(own->reason, REASON_MAKING_ROOM)
                       ? own->message
                       : NULL;
}

int pod_queue_run(const PodContext *context, const PodList *pods) {
        SchedulerNode site = { .policy = context->policy, .cordon = context->cordon, .may_preempt = true };
        bool has_deleted, any_waits = false;
        _cleanup_(arena_done) Arena arena = {};
        SchedulerPods entries;
        size_t index = 0;
        Pod *pod;

        if (context->shutting_down)
                return false;
        has_deleted = context->cordon == CORDON_DRAINED && drain(pods);

        TAILQ_FOREACH(pod, pods, pods) {
                any_waits = any_waits || scheduling_state(pod) == SCHEDULING_PENDING;
                site.may_preempt =
                        site.may_preempt && !pod->unseen &&
                        !(pod->record.spec->assigned && scheduling_state(pod) == SCHEDULING_BOUND);
        }
        if (!any_waits)
                return has_deleted;

        site.node = pod_queue_node_info(&arena, context);
        entries = pod_queue_entries(&arena, pods);
        if (arena.exhausted || schedule(&arena, &site, &entries) < 0)
                return -ENOMEM;

        TAILQ_FOREACH(pod, pods, pods)
                has_deleted = carry_out(pod, &entries.items[index++]) || has_deleted;
        return has_deleted;
}
