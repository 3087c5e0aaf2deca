/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/memory/evictor-sample.h"

#include <sys/eventfd.h>

#include "eviction/memory/evictor-internal.h"
#include "eviction/memory/evictor.h"

/* Probes and log lines move less than this, and must not keep the sampling going. */
#define ACTIVITY_MIN_BYTES MIB

static int64_t sensed_oom_kills(const Tracker *tracker) {
        int64_t count = 0;

        for (ReclaimCause cause = 0; tracker->account && cause < CAUSE_COUNT; cause++)
                count += (int64_t) __atomic_load_n(&tracker->account->oom_kills[cause], __ATOMIC_RELAXED);
        return count;
}

usec_t evictor_schedule_sample(Evictor *evictor, usec_t now) {
        SampleSchedule *schedule = &evictor->sample_schedule;
        bool has_new_kill = false;

        for (size_t i = 0; i < evictor->n_pods; i++) {
                EvictorPod *pod = evictor->pods[i];
                int64_t kills = sensed_oom_kills(&pod->tracker);

                has_new_kill = has_new_kill || kills > pod->kills_announced;
                pod->kills_announced = kills;
        }

        if (!has_new_kill &&
            llabs(schedule->tree_activity - schedule->sampled_activity) < ACTIVITY_MIN_BYTES)
                return USEC_INFINITY;
        if (has_new_kill || now >= schedule->due) {
                schedule->sampled_activity = schedule->tree_activity;
                schedule->due = now + SAMPLE_USEC;
                (void) eventfd_write(evictor->sample_fd, 1);
        }
        return schedule->due;
}

static int on_sample_due(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        const Evictor *evictor = userdata;
        eventfd_t count;

        (void) eventfd_read(fd, &count);
        evictor->subscriber.on_sample_due(evictor->subscriber.userdata);
        return 0;
}

int evictor_subscribe(Evictor *evictor, const EvictorSubscriber *subscriber) {
        evictor->subscriber = subscriber ? *subscriber : (EvictorSubscriber){};
        evictor->sample_source = sd_event_source_disable_unref(evictor->sample_source);
        return subscriber ? sd_event_add_io(sd_event_source_get_event(evictor->notify_source),
                                            &evictor->sample_source, evictor->sample_fd, EPOLLIN,
                                            on_sample_due, evictor)
                          : 0;
}

static Tracker take_tracker(Evictor *evictor, EvictorPod *pod) {
        LOCK_UNTIL_RETURN(evictor);
        Tracker copy = pod->tracker;

        pod->tracker.peak_bytes = 0;
        return copy;
}

bool evictor_sample_pod(Evictor *evictor, EvictorPod *pod, bool always, PodSample *ret) {
        Tracker tracker = take_tracker(evictor, pod);
        const struct account *account = tracker.account;
        uint32_t refaults =
                account ? __atomic_load_n(&account->advice_sketch_refaults, __ATOMIC_RELAXED) : 0;

        tracker.charged_pages = pod->sampled_pages;
        if (!always && !tracker_may_have_grown(&tracker))
                return false;

        tracker_read(&tracker);
        pod->sampled_pages = tracker.charged_pages;
        *ret = (PodSample){
                .memory = tracker_charged_memory(&tracker),
                .peak_bytes = tracker.peak_bytes,
                .may_swap = tracker.swap_limits.most_bytes > 0,
                .reclaim = tracker_reclaim_stats(&tracker, evictor->sensor),
                .own_limits = cgroup_meter_limit_hits(&tracker.meter, METER_EVENTS),
                .distinct_share =
                        refaults > 0 ? MIN(sketch_estimate(account->advice_sketch, ADVICE_SKETCH_REGISTERS) /
                                                   refaults,
                                           1)
                                     : 0,
        };

        if (account && tracker.attach_points & ATTACH_BIT(ATTACH_OOM_KILL)) {
                ret->has_sensed_kills = true;
                ret->own_limits.kills = sensed_oom_kills(&tracker);
                ret->own_limits.ooms =
                        (int64_t) (account->oom_kills[CAUSE_CONTAINER] + account->oom_kills[CAUSE_POD]);
                memcpy(ret->oom_child, account->oom_child, sizeof(ret->oom_child) - 1);
        }
        return true;
}

void evictor_reset_refaults(EvictorPod *pod) {
        struct account *account = pod->tracker.account;

        if (account && __atomic_exchange_n(&account->advice_sketch_refaults, 0, __ATOMIC_RELAXED) > 0)
                memset(account->advice_sketch, 0, ADVICE_SKETCH_REGISTERS);
}

static bool take_host_usage(Evictor *evictor, NodeSample *sample) {
        LOCK_UNTIL_RETURN(evictor);

        sample->host_bytes = evictor->host_growth.usage_bytes;
        sample->host_peak_bytes = MAX(evictor->host_peak_bytes, sample->host_bytes);
        evictor->host_peak_bytes = 0;
        return evictor->host_growth.sampled;
}

bool evictor_sample_node(Evictor *evictor, NodeSample *ret) {
        EvictorStatus status = evictor_status(evictor);

        *ret = (NodeSample){
                .headroom_bytes =
                        MIN(status.available_bytes[SCOPE_POD_TREE], status.available_bytes[SCOPE_NODE]),
                .threshold_bytes = MAX(status.rules.thresholds.hard, status.rules.thresholds.soft),
                .reserved_bytes = evictor->settings.reserved_bytes,
                .services = cgroup_meter_use(&evictor->system.meter),
        };
        return take_host_usage(evictor, ret) && evictor->started;
}
