/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/memory/tracker.h"

const char *const cause_names[] = { "container", "pod", "tree", "machine", NULL };

/* The BPF sensor may be writing the counter at the same time. */
#define READ(counter) __atomic_load_n(&(counter), __ATOMIC_RELAXED)

static bool is_fed_by(const Tracker *tracker, AttachPoint point) {
        return tracker->account && tracker->attach_points & ATTACH_BIT(point);
}

int tracker_open(Tracker *tracker, const CgroupPath *path) {
        int r;

        *tracker = (Tracker){
                .cgroup_id = cgroup_id(path),
                .growth.noise_bytes =
                        2 * charge_batch_bytes(&(MachineSize){ .page_bytes = sysconf(_SC_PAGESIZE) }),
        };
        r = cgroup_meter_open(&tracker->meter, path);
        if (r < 0)
                return r;

        tracker_read(tracker);
        growth_update(&tracker->growth, tracker_usage(tracker), 0, 0);
        tracker_update_thrashing(tracker, &(ReclaimConditions){});
        return 0;
}

void tracker_close(Tracker *tracker) {
        cgroup_meter_close(&tracker->meter);
}

void tracker_open_account(Tracker *tracker, const Sensor *sensor, AccountKind kind) {
        if (!sensor || !sensor_bpf(sensor) || tracker->cgroup_id == 0)
                return;

        tracker->account = bpf_sensor_open_account(sensor_bpf(sensor), tracker->cgroup_id, kind);
        tracker->attach_points = sensor_attach_points(sensor);
        tracker->charged_pages = UINT64_MAX; /* earlier charges were missed: force a reading */
        tracker_reset_thrashing(tracker);
        tracker_update_thrashing(tracker, &(ReclaimConditions){});
}

void tracker_close_account(Tracker *tracker, const Sensor *sensor) {
        if (tracker->account)
                bpf_sensor_close_account(sensor_bpf(sensor), tracker->cgroup_id, TAKE_PTR(tracker->account));
}

void tracker_read(Tracker *tracker) {
        if (tracker->account)
                tracker->charged_pages = READ(tracker->account->charged_pages);
        tracker->use = cgroup_meter_use(&tracker->meter);
        tracker->pinned_slab_bytes = MIN(tracker->pinned_slab_bytes, tracker->use.slab_bytes);
        tracker->use.unreclaimable_bytes += tracker->pinned_slab_bytes;
        tracker->swap_bytes = tracker->swap_limits.most_bytes > 0 ? cgroup_meter_swap(&tracker->meter) : 0;
        tracker->peak_bytes = MAX(tracker->peak_bytes, tracker_usage(tracker));
}

static int64_t swapped_out(const Tracker *tracker) {
        return MAX(tracker->swap_bytes - tracker->use.swap_cache_bytes, 0);
}

int64_t tracker_usage(const Tracker *tracker) {
        return tracker->use.unreclaimable_bytes + swapped_out(tracker);
}

ChargedMemory tracker_charged_memory(const Tracker *tracker) {
        return (ChargedMemory){ tracker->use.charged_bytes + swapped_out(tracker), tracker_usage(tracker) };
}

void tracker_set_swap_limits(Tracker *tracker, const SwapLimits *limits) {
        int64_t before = swapped_out(tracker);

        /* What was in swap before the limits were known is not growth. */
        tracker->swap_limits = *limits;
        tracker->swap_bytes = limits->most_bytes > 0 ? cgroup_meter_swap(&tracker->meter) : 0;
        if (before == 0) {
                tracker->growth.usage_bytes += swapped_out(tracker);
                tracker->growth.step_usage_bytes += swapped_out(tracker);
        }
}

void tracker_set_pinned_slab(Tracker *tracker, int64_t bytes) {
        /* What the first test finds may have been pinned for long, and is not growth. */
        if (tracker->pinned_slab_bytes == 0) {
                tracker->growth.usage_bytes += bytes;
                tracker->growth.step_usage_bytes += bytes;
        }
        tracker->use.unreclaimable_bytes += bytes - tracker->pinned_slab_bytes;
        tracker->pinned_slab_bytes = bytes;
}

bool tracker_may_have_grown(const Tracker *tracker) {
        return !is_fed_by(tracker, ATTACH_CHARGE) ||
               tracker->charged_pages != READ(tracker->account->charged_pages);
}

static ThrashingCounters read_counters(Tracker *tracker) {
        const struct account *account = tracker->account;
        ThrashingCounters mark = {};

        if (account)
                mark = (ThrashingCounters){
                        .refaults = READ(account->refaults),
                        .active_refaults = READ(account->active_refaults),
                        .paged_out_by_own = READ(account->paged_out[CAUSE_CONTAINER]) +
                                            READ(account->paged_out[CAUSE_POD]),
                        .paged_out_by_shared = READ(account->paged_out[CAUSE_TREE]) +
                                               READ(account->paged_out[CAUSE_MACHINE]),
                };
        tracker_read(tracker);
        mark.refaulted_bytes = tracker->use.refaulted_bytes;
        mark.restored_bytes = tracker->use.restored_bytes;
        mark.cache_bytes = tracker->use.charged_bytes - tracker->use.unreclaimable_bytes;
        mark.own_limit_hits = cgroup_meter_limit_hits(&tracker->meter, METER_EVENTS).reclaims;
        mark.stall = cgroup_meter_stall(&tracker->meter, METER_PRESSURE);
        mark.io_stall = cgroup_meter_stall(&tracker->meter, METER_IO_PRESSURE);
        return mark;
}

static double distinct_share(const Tracker *tracker) {
        uint32_t refaults = is_fed_by(tracker, ATTACH_REFAULT) ? READ(tracker->account->sketch_refaults) : 0;

        return refaults > 0 ? sketch_estimate(tracker->account->sketch, SKETCH_REGISTERS) / refaults : 0;
}

void tracker_reset_thrashing(Tracker *tracker) {
        tracker->thrashing = (Thrashing){};
        if (tracker->account && READ(tracker->account->sketch_refaults) > 0) {
                __atomic_store_n(&tracker->account->sketch_refaults, 0, __ATOMIC_RELAXED);
                memset(tracker->account->sketch, 0, SKETCH_REGISTERS);
        }
}

/* Without the BPF sensor, memory.stat gives a lower bound. */
static int64_t active_bytes_between(const ThrashingCounters *last, const ThrashingCounters *now) {
        uint64_t all = now->refaults - last->refaults, active = now->active_refaults - last->active_refaults;

        if (all == 0)
                return now->restored_bytes - last->restored_bytes;
        return (int64_t) ((double) (now->refaulted_bytes - last->refaulted_bytes) * (double) active /
                          (double) all);
}

void tracker_update_thrashing(Tracker *tracker, const ReclaimConditions *conditions) {
        const ThrashingCounters last = tracker->mark, *now = &tracker->mark;
        usec_t elapsed = conditions->elapsed;

        /* With no refault there is nothing to read. The stalls on the disk until the next refault may then
         * have another cause, and make one window count at most. */
        if (!is_fed_by(tracker, ATTACH_REFAULT) || READ(tracker->account->refaults) != last.refaults)
                tracker->mark = read_counters(tracker);

        const ThrashingWindow window = {
                .elapsed = elapsed,
                .stall = MIN(now->stall - last.stall, elapsed),
                .io_stall = MIN(now->io_stall - last.io_stall, elapsed),
                .refaulted_bytes = now->refaulted_bytes - last.refaulted_bytes,
                .active_bytes = active_bytes_between(&last, now),
                .cache_bytes = now->cache_bytes,
                .cache_change_bytes = now->cache_bytes - last.cache_bytes,
                .is_last_cache = now->cache_bytes > conditions->spare_bytes,
                .shared = conditions->is_shared && (now->own_limit_hits == last.own_limit_hits ||
                                                    now->paged_out_by_shared - last.paged_out_by_shared >
                                                            now->paged_out_by_own - last.paged_out_by_own),
        };

        if (elapsed > 0)
                thrashing_update(&tracker->thrashing, &window, distinct_share(tracker),
                                 conditions->most_bytes);
        if (tracker->thrashing.duration == 0)
                tracker_reset_thrashing(tracker);
}

void tracker_fill_candidate(const Tracker *tracker, Candidate *candidate) {
        candidate->usage = tracker_usage(tracker);
        candidate->swapped = swapped_out(tracker);
        candidate->growth_bytes = growth_bytes(&tracker->growth);
        candidate->growth_rate = tracker->growth.rate;
        candidate->steady = tracker->growth.since_step;
        candidate->rise = tracker->growth.rise;
        candidate->charged_bytes = tracker_charged_memory(tracker).charged_bytes;
        candidate->working_set_bytes = tracker->use.working_set_bytes;
        candidate->thrashing = tracker->thrashing;
}

ReclaimStats tracker_reclaim_stats(const Tracker *tracker, const Sensor *sensor) {
        const struct account *account = tracker->account;
        ReclaimStats activity = {
                .stall = cgroup_meter_stall(&tracker->meter, METER_PRESSURE),
                .refaulted_bytes = tracker->use.refaulted_bytes,
                .has_causes = is_fed_by(tracker, ATTACH_STALL) && is_fed_by(tracker, ATTACH_LIMIT_RECLAIM),
        };

        if (!activity.has_causes)
                return activity;

        activity.total_charged_bytes = (int64_t) READ(account->charged_pages) * sysconf(_SC_PAGESIZE);
        for (ReclaimCause cause = 0; cause < CAUSE_COUNT; cause++) {
                activity.stall_by_cause[cause] = (usec_t) (READ(account->stall_nsec[cause]) / 1000);
                activity.reclaims[cause] = (int64_t) READ(account->reclaims[cause]);
                activity.oom_kills[cause] = (int64_t) READ(account->oom_kills[cause]);
        }
        bpf_sensor_add_open_stalls(sensor_bpf(sensor), account, activity.stall_by_cause);
        return activity;
}
