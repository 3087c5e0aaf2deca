/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/queue.h"

#include "api/match.h"
#include "pod/events.h"

static SchedulingState scheduling_state(const Pod *pod) {
        const PodState *state = &pod->state;

        if (pod_is_queued(pod) && !state->deleted && state->stop_reason == POD_STOP_NONE)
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

        FOREACH_POD(pod, pods)
                count++;
        entries.items = arena_new(arena, SchedulerPod, count);
        if (!entries.items)
                return entries;

        FOREACH_POD(pod, pods)
                entries.items[entries.count++] = (SchedulerPod){
                        .spec = pod->record.spec,
                        .state = scheduling_state(pod),
                        .is_replacement = pod_is_queued(pod) ? static_pod(pod)->is_replacement
                                                             : pod->state.stop_reason == POD_STOP_SHUT_DOWN,
                        .since = pod->record.start_time,
                        .skip_preemption = static_pod(pod) && static_pod(pod)->skip_preemption,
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

        FOREACH_POD(pod, pods)
                if (!pod->state.status_unknown && scheduling_state(pod) == SCHEDULING_BOUND &&
                    pod_is_drainable(pod)) {
                        pod_event(pod, NULL, EVENT_NORMAL, "Drained",
                                  "Stopping the pod, because the node is being drained");
                        pod_delete(pod);
                        has_deleted = true;
                }
        return has_deleted;
}

static void make_wait(Pod *pod, const char *reason, const char *message) {
        if (!streq(static_pod(pod)->wait_reason, reason) && !pod->state.name_in_use) {
                pod_log_event(pod, LOG_NOTICE, "Waiting", message);
                pod_event(pod, NULL, EVENT_WARNING, "FailedScheduling", "%s", message);
        }
        (void) text_replace(&static_pod(pod)->wait_reason, pod->state.name_in_use ? NULL : reason);
        (void) text_replace(&static_pod(pod)->wait_message, message);
}

static void let_start(Pod *pod) {
        if (static_pod(pod)->wait_reason)
                pod_event(pod, NULL, EVENT_NORMAL, "Scheduled", "The pod has its place now");
        free(TAKE_PTR(static_pod(pod)->wait_reason));
        free(TAKE_PTR(static_pod(pod)->wait_message));
        static_pod(pod)->is_queued = false;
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

NodeInfo pod_queue_node_info(Arena *arena, const StaticPods *owner) {
        NodeInfo offer = node_info_standalone(arena, owner->node->name, owner->node->config,
                                              owner->node->machine, owner->policy);

        devices_add_resources(pod_manager_context(owner->manager)->devices, arena, /* only_healthy= */ true,
                              &offer.allocatable);
        return offer;
}

const char *pod_queue_obstacle(Arena *arena, const StaticPods *owner, const Pod *old,
                               const PodSpec *edited) {
        const PodList *pods = owner->pods;
        SchedulerNode site = { pod_queue_node_info(arena, owner), owner->policy, owner->cordon,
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

int pod_queue_run(const StaticPods *owner) {
        const PodList *pods = owner->pods;
        SchedulerNode site = { .policy = owner->policy, .cordon = owner->cordon, .may_preempt = true };
        bool has_deleted, any_waits = false;
        _cleanup_(arena_done) Arena arena = {};
        SchedulerPods entries;
        size_t index = 0;

        if (owner->node->shutting_down)
                return false;
        has_deleted = owner->cordon == CORDON_DRAINED && drain(pods);

        FOREACH_POD(pod, pods) {
                any_waits = any_waits || scheduling_state(pod) == SCHEDULING_PENDING;
                site.may_preempt =
                        site.may_preempt && !pod->state.status_unknown &&
                        !(pod->record.spec->assigned && scheduling_state(pod) == SCHEDULING_BOUND);
        }
        if (!any_waits)
                return has_deleted;

        site.node = pod_queue_node_info(&arena, owner);
        entries = pod_queue_entries(&arena, pods);
        if (arena.exhausted || schedule(&arena, &site, &entries) < 0)
                return -ENOMEM;

        FOREACH_POD(pod, pods)
                has_deleted = carry_out(pod, &entries.items[index++]) || has_deleted;
        return has_deleted;
}
