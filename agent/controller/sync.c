/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "controller/sync.h"

void sync_done(Sync *sync) {
        free(sync->pods.items);
        free(sync->jobs.items);
        free(sync->new_pods.items);
        free(sync->events.items);
}

void sync_create_pod(Sync *sync, const Revision *revision, int64_t index) {
        if (revision->template && !ARRAY_PUSH(sync->new_pods, ((NewPod){ revision, index })))
                sync->is_out_of_memory = true;
}

void sync_event(Sync *sync, bool is_warning, const char *reason, const char *format, ...) {
        ControllerEvent *event = ARRAY_APPEND(sync->events);
        va_list arguments;

        if (!event)
                return;
        *event = (ControllerEvent){ is_warning, reason };
        va_start(arguments, format);
        (void) vsnprintf(event->message.text, sizeof(event->message.text), format, arguments);
        va_end(arguments);
}

bool sync_is_due(Sync *sync, usec_t time) {
        if (time > sync->now && time != USEC_INFINITY)
                sync->again = MIN(sync->again ?: time, time);
        return time <= sync->now;
}

bool sync_pod_is_available(Sync *sync, const ControlledPod *pod) {
        int64_t seconds = workload_spec(sync->workload)->min_ready_seconds;

        return controlled_pod_stays(pod) && pod->ready_since > 0 &&
               (seconds == 0 || sync_is_due(sync, pod->ready_since + seconds * USEC_PER_SEC));
}

int64_t controlled_pod_index(const ControlledPod *pod, const char *label) {
        int64_t index;

        return text_to_int64(strempty(string_map_get(&pod->metadata->labels, label)), &index) < 0 ? -1
                                                                                                  : index;
}

PodCounts sync_count_pods(Sync *sync, const Revision *revision) {
        PodCounts counts = {};

        FOREACH_ITEM(pod, sync->pods) {
                if (revision && !controlled_pod_has(pod, revision))
                        continue;
                counts.terminating += !controlled_pod_stays(pod);
                counts.all += controlled_pod_stays(pod);
                counts.ready += controlled_pod_stays(pod) && pod->ready_since > 0;
                counts.available += sync_pod_is_available(sync, pod);
        }
        return counts;
}

/* The ReplicaSet controller's order. */
static bool is_missed_less(const ControlledPod *a, const ControlledPod *b) {
        if (a->is_scheduled != b->is_scheduled)
                return b->is_scheduled;
        if ((a->phase == PHASE_RUNNING) != (b->phase == PHASE_RUNNING))
                return b->phase == PHASE_RUNNING;
        if (a->ready_since != b->ready_since)
                return (a->ready_since ?: USEC_INFINITY) > (b->ready_since ?: USEC_INFINITY);
        return a->restarts != b->restarts ? a->restarts > b->restarts : a->started >= b->started;
}

void sync_delete_surplus(Sync *sync, const Revision *revision, int64_t count) {
        for (; count > 0; count--) {
                ControlledPod *least = NULL;

                FOREACH_ITEM(pod, sync->pods)
                        if (controlled_pod_stays(pod) && (!revision || controlled_pod_has(pod, revision)) &&
                            (pod->phase < PHASE_SUCCEEDED || pod->is_refused || pod->is_disrupted) &&
                            (!least || is_missed_less(pod, least)))
                                least = pod;
                if (!least)
                        return;
                least->must_be_deleted = true;
        }
}
