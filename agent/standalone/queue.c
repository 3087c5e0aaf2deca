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
                return SCHEDULING_BOUND; /* it starts again by itself */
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
                        .spec = pod_allocated_spec(pod),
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

/* Returns whether any pod was deleted. An adopted pod is left until its status is known, since it may have
 * finished and must then not run again. */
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

static void set_unschedulable(Pod *pod, const char *reason, const char *message) {
        StaticPod *self = static_pod(pod);

        if (!streq(self->wait_reason, reason) && !pod->state.name_in_use) {
                pod_log_event(pod, LOG_NOTICE, "Waiting", message);
                pod_event(pod, NULL, EVENT_WARNING, "FailedScheduling", "%s", message);
        }
        (void) text_replace(&self->wait_reason, pod->state.name_in_use ? NULL : reason);
        (void) text_replace(&self->wait_message, message);
}

static void set_scheduled(Pod *pod) {
        StaticPod *self = static_pod(pod);

        if (self->wait_reason)
                pod_event(pod, NULL, EVENT_NORMAL, "Scheduled", "The pod has its place now");
        free(TAKE_PTR(self->wait_reason));
        free(TAKE_PTR(self->wait_message));
        self->is_queued = false;
        pod->record.start_time = clock_realtime();
}

/* Applies the scheduler's result for a pod. Returns whether the pod was deleted. */
static bool apply_result(Pod *pod, const SchedulerPod *entry) {
        bool has_ended = pod->state.stop_reason != POD_STOP_NONE;

        if (entry->result == SCHEDULE_WAIT)
                set_unschedulable(pod, entry->reason, entry->message);
        else if (entry->result == SCHEDULE_START && has_ended && pod->state.has_node_state) {
                set_scheduled(pod);
                pod_resume(pod);
        } else if (entry->result != SCHEDULE_NONE && has_ended && !pod->state.has_node_state)
                pod_delete(pod);
        else if (entry->result == SCHEDULE_START)
                set_scheduled(pod);
        else if (entry->result == SCHEDULE_PREEMPT)
                pod_preempt(pod, &entry->preemptor->metadata);
        return entry->result != SCHEDULE_NONE && pod->state.deleted;
}

NodeInfo pod_queue_node_info(Arena *arena, const Standalone *owner) {
        NodeInfo info = node_info_standalone(arena, owner->node->name, owner->node->config,
                                             owner->node->machine, &owner->sources.policy);

        resource_manager_add_resources(pod_manager_context(owner->manager)->resources, arena,
                                       /* only_healthy= */ true, &info.allocatable);
        return info;
}

/* -ENOMEM also if the arena ran out while the entries were made. */
static int run_scheduler(Arena *arena, const Standalone *owner, const SchedulerPods *entries,
                         bool may_preempt) {
        const SchedulerNode node = { pod_queue_node_info(arena, owner), &owner->sources.policy,
                                     owner->cordon, may_preempt };

        return arena->exhausted ? -ENOMEM : schedule(arena, &node, entries);
}

const char *pod_queue_check_edit(Arena *arena, const Standalone *owner, const Pod *old,
                                 const PodSpec *edited, bool may_preempt) {
        SchedulerPods entries = pod_queue_entries(arena, owner->pods);

        FOREACH_ITEM(edit, entries) {
                if (edit->spec != pod_allocated_spec(old))
                        continue;
                *edit = (SchedulerPod){ edited, SCHEDULING_PENDING, .is_replacement = true };
                if (run_scheduler(arena, owner, &entries, may_preempt) >= 0 &&
                    edit->result == SCHEDULE_WAIT &&
                    !(may_preempt && streq(edit->reason, REASON_MAKING_ROOM)))
                        return edit->message;
        }
        return NULL;
}

int pod_queue_run(const Standalone *owner) {
        bool has_deleted, any_pending = false, may_preempt = true;
        _cleanup_(arena_done) Arena arena = {};
        size_t index = 0;

        if (owner->node->shutting_down)
                return 0;
        has_deleted = owner->cordon == CORDON_DRAINED && drain(owner->pods);

        FOREACH_POD(pod, owner->pods) {
                SchedulingState state = scheduling_state(pod);

                any_pending = any_pending || state == SCHEDULING_PENDING;
                /* An adopted pod may turn out to have finished, and a cluster's pod is not ours to stop. */
                if (pod->state.status_unknown || (pod->record.spec->assigned && state == SCHEDULING_BOUND))
                        may_preempt = false;
        }
        if (!any_pending)
                return has_deleted;

        const SchedulerPods entries = pod_queue_entries(&arena, owner->pods);
        if (run_scheduler(&arena, owner, &entries, may_preempt) < 0)
                return -ENOMEM;

        FOREACH_POD(pod, owner->pods)
                has_deleted = apply_result(pod, &entries.items[index++]) || has_deleted;
        return has_deleted;
}
