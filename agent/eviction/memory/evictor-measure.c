/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the eviction thread reads, and when. Reading every pod would be the slowest step before a kill. So
 * the thread reads only the pods that the sensor saw charged, and then rechecks only those that it would
 * evict. */
#include <sys/eventfd.h>

#include "base/file.h"
#include "cgroup/memory-qos.h"
#include "eviction/memory/evictor-internal.h"

/* Pods are read only once the total has moved this much, so churn in the page cache is cheap. */
#define SAMPLE_STEP_BYTES MIB
/* How often every pod is reread while the pod tree's usage changes: in a quiet round, and in any round. */
#define READ_ALL_USEC USEC_PER_MINUTE
#define READ_ALL_LATEST_USEC (5 * USEC_PER_MINUTE)
#define THRASHING_WINDOW_USEC USEC_PER_SEC
/* How often the kernel's reserve is read, while less than half of the node's memory is available and
 * otherwise. */
#define RESERVE_SHORT_USEC USEC_PER_SEC
#define RESERVE_AMPLE_USEC USEC_PER_MINUTE
/* The measured kill time expires, because one slow kill says little about later ones. */
#define KILL_TIME_LIFE_USEC (10 * USEC_PER_MINUTE)

EvictorPod *evictor_find(const Evictor *evictor, int64_t id) {
        for (size_t low = 0, high = evictor->n_pods; low < high;) {
                size_t middle = (low + high) / 2;

                if (evictor->pods[middle]->id == id)
                        return evictor->pods[middle];
                if (evictor->pods[middle]->id < id)
                        low = middle + 1;
                else
                        high = middle;
        }
        return NULL;
}

static void read_pod(const Evictor *evictor, EvictorPod *pod) {
        if (pod->read_in_round != evictor->round)
                tracker_read(&pod->tracker);
        pod->read_in_round = evictor->round;
}

static void sample_growth(Evictor *evictor, usec_t now, bool read_all) {
        usec_t elapsed = now - evictor->sampled_at;
        Tracker *system = &evictor->system;
        bool is_short = is_under_pressure(evictor->thresholds_met[SCOPE_POD_TREE]) ||
                        is_under_pressure(evictor->thresholds_met[SCOPE_NODE]);
        int64_t total_rise = 0;

        for (size_t i = 0; i < evictor->n_pods; i++) {
                Tracker *tracker = &evictor->pods[i]->tracker;

                if (read_all || tracker_may_have_grown(tracker))
                        read_pod(evictor, evictor->pods[i]);
                total_rise += growth_rise(&tracker->growth, tracker_usage(tracker));
        }
        for (size_t i = 0; i < evictor->n_pods; i++) {
                Tracker *tracker = &evictor->pods[i]->tracker;

                growth_update(&tracker->growth, tracker_usage(tracker), elapsed, total_rise);
                if (!is_short)
                        tracker->growth.rise = 0;
        }

        if (read_all || tracker_may_have_grown(system))
                tracker_read(system);
        growth_update(&system->growth, system->use.unreclaimable_bytes, elapsed,
                      total_rise + growth_rise(&system->growth, system->use.unreclaimable_bytes));

        evictor->sampled_at = now;
        if (read_all) {
                evictor->all_read_at = now;
                evictor->tree_has_moved = false;
        }
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                evictor->sampled_available[scope] = evictor->observation.by_scope[scope].available;
}

/* Rereads each pod that has pinned slab, so that slab freed since its last reading does not count. */
static int64_t read_pinned_slab(const Evictor *evictor) {
        int64_t total = 0;

        for (size_t i = 0; i < evictor->n_pods; i++) {
                EvictorPod *pod = evictor->pods[i];

                if (pod->tracker.pinned_slab_bytes == 0)
                        continue;
                if (!cgroup_meter_has_processes(&pod->tracker.meter))
                        pod->tracker.pinned_slab_bytes = 0;
                read_pod(evictor, pod);
                total += pod->tracker.pinned_slab_bytes;
        }
        return total;
}

/* The page cache that memory.min keeps from being reclaimed, which only MemoryQoS gives any pod. */
static void read_protected_cache(const Evictor *evictor, int64_t ret[static SCOPE_COUNT]) {
        MinProtected by_class[QOS_COUNT] = {}, all = {};

        for (size_t i = 0; i < evictor->n_pods && evictor->settings.memory.has_qos; i++) {
                EvictorPod *pod = evictor->pods[i];
                int64_t min_bytes =
                        request_protection(pod->request_bytes, pod->qos, &evictor->settings.memory)
                                .min_bytes;

                if (tracker_may_have_grown(&pod->tracker) || pod->state != VICTIM_NONE)
                        read_pod(evictor, pod);
                min_protected_add(&by_class[pod->qos], &pod->tracker.use, min_bytes);
                /* The tree's own memory.min covers the Burstable pods even if they have none. */
                min_protected_add(
                        &all, &pod->tracker.use,
                        request_protection(pod->request_bytes, QOS_GUARANTEED, &evictor->settings.memory)
                                .min_bytes);
        }
        ret[SCOPE_POD_TREE] =
                by_class[QOS_GUARANTEED].kept_bytes + min_protected_bytes(&by_class[QOS_BURSTABLE]);
        ret[SCOPE_NODE] =
                MAX(ret[SCOPE_POD_TREE], MIN(all.charged_bytes, all.min_bytes) - all.unreclaimable_bytes);
}

/* Rereads each pod that may swap, since swapping out charges nothing. */
static int64_t read_swappable(const Evictor *evictor) {
        int64_t total = 0;

        for (size_t i = 0; i < evictor->n_pods && !evictor->settings.machine.swap.is_avoided; i++) {
                EvictorPod *pod = evictor->pods[i];
                const Tracker *tracker = &pod->tracker;

                if (tracker->swap_limits.least_bytes == 0 || pod->state != VICTIM_NONE ||
                    (!tracker_may_have_grown(tracker) &&
                     tracker->use.unreclaimable_bytes <= pod->request_bytes))
                        continue;
                read_pod(evictor, pod);
                total += swappable_bytes(&tracker->use, tracker->swap_bytes, &tracker->swap_limits,
                                         pod->request_bytes);
        }
        return total;
}

/* How far the pod tree's memory.max still is above the limit that it is being lowered to. */
static int64_t read_limit_lag(const Evictor *evictor) {
        const EvictorSettings *settings = &evictor->settings;
        char text[32];

        if (file_reread(evictor->tree_max_fd, text, sizeof(text)) < 0)
                return 0;
        return MAX((startswith(text, "max") ? settings->machine.memory_bytes : strtoll(text, NULL, 10)) -
                           settings->tree_limit_bytes,
                   0);
}

typedef struct KernelMemory {
        int64_t available_bytes; /* counts all reclaimable memory as available, even if pinned */
        int64_t pinned_bytes, dirty_bytes, writeback_bytes, swappable_bytes;
} KernelMemory;

static void update_scope(Evictor *evictor, Scope scope, KernelMemory kernel) {
        ScopeObservation *observed = &evictor->observation.by_scope[scope];
        Writeback *writeback = &evictor->writebacks[scope];
        bool was_stuck = writeback->is_stuck;
        usec_t now = clock_monotonic();
        int64_t stuck = writeback_update(writeback, kernel.dirty_bytes, kernel.writeback_bytes,
                                         &evictor->status.rules.thresholds, now);
        int64_t headroom = kernel.available_bytes + kernel.swappable_bytes - kernel.pinned_bytes - stuck -
                           evictor->status.margin_bytes[scope];

        evictor->status.pinned_bytes[scope] = kernel.pinned_bytes + stuck;
        evictor->status.swappable_bytes[scope] = kernel.swappable_bytes;
        /* Memory that turns out to be pinned must not count as a fast fall. */
        if (writeback->is_stuck != was_stuck || evictor->slab_test_state == SLAB_TEST_DONE) {
                evictor->anchors[scope].time = 0;
                observed->fall_rate = 0;
        }
        scope_observation_update(observed, &evictor->anchors[scope], MAX(headroom, 0), now);
        if (scope == SCOPE_POD_TREE) {
                observed->above_limit = MAX(-headroom, 0);
                observed->limit_lag = read_limit_lag(evictor);
        }
}

static void ask_for_slab_test(Evictor *evictor, const SlabTestInputs *inputs) {
        if (evictor->slab_test_state == SLAB_TEST_DONE) {
                evictor->slab_tested = *inputs;
                evictor->slab_test_state = SLAB_TEST_IDLE;
        } else if (evictor->slab_test_state == SLAB_TEST_IDLE && !evictor->observes &&
                   slab_test_is_due(&evictor->slab_tested, inputs, &evictor->status.rules.thresholds)) {
                evictor->slab_test_state = SLAB_TEST_WANTED;
                (void) eventfd_write(evictor->notify_fd, 1);
        }
}

static void read_scopes(Evictor *evictor, usec_t now) {
        int64_t pinned = read_pinned_slab(evictor), swappable = read_swappable(evictor),
                protected[SCOPE_COUNT];
        MemoryUse tree = cgroup_meter_use(&evictor->tree.meter);
        int64_t available = evictor->settings.tree_limit_bytes - tree.unreclaimable_bytes;
        usec_t elapsed = now - evictor->measured_at;
        NodeMemory node = {};
        bool has_node = node_meter_read(&evictor->node_meter, &node) >= 0;

        pinned = MIN(pinned, tree.slab_bytes);
        swappable = MIN(swappable, node.free_swap_bytes);
        read_protected_cache(evictor, protected);
        update_scope(evictor, SCOPE_POD_TREE,
                     (KernelMemory){ available, pinned + MIN(protected[SCOPE_POD_TREE], tree.cache_bytes),
                                     tree.dirty_bytes, tree.writeback_bytes, swappable });
        growth_update(&evictor->tree_growth, tree.unreclaimable_bytes, elapsed, 0);
        evictor->sample_schedule.tree_activity = tree.charged_bytes + tree.refaulted_bytes;

        if (has_node) {
                /* Swap on zram takes memory outside the pod tree, and pages that do not compress
                 * free none. */
                if (evictor->settings.machine.swap.is_in_memory)
                        swappable = 0;
                node.available_bytes -= evictor->status.reserve_bytes;
                update_scope(evictor, SCOPE_NODE,
                             (KernelMemory){ node.available_bytes,
                                             MAX(pinned, node.pinned_slab_bytes) +
                                                     MIN(protected[SCOPE_NODE], tree.cache_bytes),
                                             node.dirty_bytes, node.writeback_bytes, swappable });
                growth_update(&evictor->host_growth,
                              evictor->settings.machine.memory_bytes - node.available_bytes -
                                      tree.unreclaimable_bytes +
                                      MAX(node.pinned_slab_bytes - tree.slab_bytes, 0),
                              elapsed, 0);
                evictor->host_peak_bytes = MAX(evictor->host_peak_bytes, evictor->host_growth.usage_bytes);
                available = MIN(available, node.available_bytes);
        }
        evictor->measured_at = now;
        evictor->observation.host_growth_rate = evictor->host_growth.rate;

        ask_for_slab_test(
                evictor,
                &(SlabTestInputs){
                        .now = now,
                        .headroom_bytes = available - tree.slab_bytes,
                        .growth_rate = evictor->tree_growth.rate + evictor->host_growth.rate,
                        .untested_bytes = slab_maybe_pinned(tree.slab_bytes - pinned, tree.cache_bytes),
                        .pinned_bytes = pinned,
                });
}

bool evictor_observe_scopes(Evictor *evictor, usec_t now) {
        SignalObservation *observation = &evictor->observation;
        bool moved = false;

        evictor->round++;
        observation->now = now;
        observation->capacity = evictor->settings.machine.memory_bytes;
        if (now - evictor->kill_timed_at > KILL_TIME_LIFE_USEC)
                evictor->status.kill_time = KILL_TIME_INITIAL;
        observation->kill_time = evictor->status.kill_time;
        observation->tree_limit_bytes = evictor->settings.tree_limit_bytes;
        read_scopes(evictor, now);

        for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
                ScopeObservation *observed = &observation->by_scope[scope];

                observed->before = evictor->thresholds_met[scope];
                evictor->thresholds_met[scope] =
                        scope_thresholds_met(observed, &evictor->status.rules.thresholds, now);
                if (llabs(observed->available - evictor->sampled_available[scope]) >= SAMPLE_STEP_BYTES) {
                        moved = true;
                        evictor->tree_has_moved |= scope == SCOPE_POD_TREE;
                }
        }

        /* mlock() makes page cache unreclaimable without a charge, and only its own hook shows whose. */
        if (moved)
                sample_growth(evictor, now,
                              !(sensor_attach_points(evictor->sensor) & ATTACH_BIT(ATTACH_MLOCK)) &&
                                      now - evictor->all_read_at >= READ_ALL_USEC);
        return moved;
}

/* When the timer began the round, no charge budget was spent, so a kill is unlikely to wait for this. */
void evictor_refresh_pods(Evictor *evictor, usec_t now, WakeCause woken_by) {
        if (evictor->tree_has_moved &&
            now - evictor->all_read_at >= (woken_by == WAKE_TIMER ? READ_ALL_USEC : READ_ALL_LATEST_USEC))
                sample_growth(evictor, now, /* read_all= */ true);
}

usec_t evictor_measure_reserve(Evictor *evictor, usec_t now) {
        const ScopeObservation *node = &evictor->observation.by_scope[SCOPE_NODE];
        bool is_ample = node->available > evictor->settings.machine.memory_bytes / 2;
        int64_t before = evictor->status.reserve_bytes;
        KernelReserve reserve;

        /* The file is long on a big machine, and must not be read while a kill is near. */
        if (node->fall_rate > node->available)
                return USEC_INFINITY;
        if (now - evictor->reserve_read_at < (is_ample ? RESERVE_AMPLE_USEC : RESERVE_SHORT_USEC))
                return USEC_INFINITY;

        /* kswapd usually takes a boost back at once. One that lasts from one reading to the next counts. */
        reserve = node_meter_reserve(&evictor->node_meter);
        evictor->status.reserve_bytes = reserve.bytes + MIN(reserve.boost_bytes, evictor->boost_bytes);
        evictor->boost_bytes = reserve.boost_bytes;
        evictor->reserve_read_at = now;
        if (evictor->status.reserve_bytes == before)
                return reserve.boost_bytes > 0 && !is_ample ? now + RESERVE_SHORT_USEC : USEC_INFINITY;

        /* A larger reserve is neither a fast fall of the headroom nor growth of the host. */
        evictor->anchors[SCOPE_NODE].time = 0;
        evictor->host_growth = (Growth){ .is_of_many = true };
        return now;
}

Candidate evictor_pod_candidate(const EvictorPod *pod) {
        Candidate candidate = {
                .id = pod->id,
                .priority = pod->priority,
                .request = pod->request_bytes,
                .kubelet_request_bytes = pod->kubelet_request_bytes,
                .limit = pod->limit_bytes,
                .retained = pod->reaches_host_tmpfs ? pod->tracker.use.unmapped_tmpfs_bytes : 0,
        };

        tracker_fill_candidate(&pod->tracker, &candidate);
        return candidate;
}

/* Rereads a victim. Returns false if that was done in this round already. */
static bool check_victim(const Evictor *evictor, EvictorPod *pod) {
        if (pod->checked_in_round == evictor->round)
                return false;

        read_pod(evictor, pod);
        growth_update(&pod->tracker.growth, tracker_usage(&pod->tracker), 0, 0);
        pod->is_empty = !cgroup_meter_has_processes(&pod->tracker.meter);
        pod->checked_in_round = evictor->round;
        return true;
}

/* A stale reading can only be too high, so a fresh one can only move its pod down the ranking, and rereading
 * the victims is enough. That is not true of the kubelet's working set, nor of page cache. */
Decision evictor_decide(Evictor *evictor, usec_t now) {
        bool read_all = evictor->status.rules.ranking == RANKING_KUBELET || evictor->reclaim.is_squeezed;
        Decision decision = { .rules = evictor->status.rules, .pods = evictor->candidates };
        bool reread;

        if (read_all || evictor->sampled_at != now)
                sample_growth(evictor, now, read_all);
        decision.observation = evictor->observation;
        tracker_fill_candidate(&evictor->system, &decision.observation.system);

        do {
                decision.n_pods = 0;
                for (size_t i = 0; i < evictor->n_pods; i++) {
                        const EvictorPod *pod = evictor->pods[i];

                        if (pod->state == VICTIM_NONE &&
                            !(pod->is_empty && pod->checked_in_round == evictor->round))
                                decision.pods[decision.n_pods++] = evictor_pod_candidate(pod);
                }
                decide(&decision);

                reread = false;
                for (size_t i = 0; i < decision.n_pods; i++)
                        if (decision.pods[i].victim)
                                reread |= check_victim(evictor, evictor_find(evictor, decision.pods[i].id));
        } while (reread);
        return decision;
}

void evictor_reset_thrashing(Evictor *evictor) {
        for (size_t i = 0; i < evictor->n_pods; i++)
                tracker_reset_thrashing(&evictor->pods[i]->tracker);
        tracker_reset_thrashing(&evictor->system);
        evictor->reclaim.is_tracking = evictor->reclaim.is_thrashing = evictor->reclaim.is_squeezed = false;
}

static int64_t thrashing_cache(const EvictorPod *pod) {
        return pod->tracker.thrashing.duration > 0 ? pod->tracker.use.cache_bytes : 0;
}

/* How far the headroom would be above the hard threshold if the thrashing pods kept their page cache. */
static int64_t spare_headroom(const Evictor *evictor) {
        const ScopeObservation *scopes = evictor->observation.by_scope;
        int64_t hard = evictor->status.rules.thresholds.hard;
        int64_t spare = MIN(scopes[SCOPE_POD_TREE].available, scopes[SCOPE_NODE].available) - hard;

        if (hard == 0)
                return evictor->settings.machine.memory_bytes;
        for (size_t i = 0; i < evictor->n_pods; i++)
                spare -= thrashing_cache(evictor->pods[i]);
        return spare;
}

static void update_thrashing(Evictor *evictor, usec_t elapsed, bool tree_is_full, bool machine_is_full) {
        int64_t memory_bytes = evictor->settings.machine.memory_bytes, spare_bytes = spare_headroom(evictor);
        Tracker *system = &evictor->system;
        bool thrashing, squeezed;

        tracker_update_thrashing(
                system, &(ReclaimConditions){ elapsed, machine_is_full, memory_bytes, spare_bytes });
        thrashing = system->thrashing.duration > 0;
        squeezed = thrashing_system_shortfall(&system->thrashing, tracker_charged_memory(system)) > 0;

        for (size_t i = 0; i < evictor->n_pods; i++) {
                EvictorPod *pod = evictor->pods[i];
                Tracker *tracker = &pod->tracker;

                if (pod->state != VICTIM_NONE || pod->request_bytes == 0)
                        continue;
                tracker_update_thrashing(tracker,
                                         &(ReclaimConditions){
                                                 .elapsed = elapsed,
                                                 .is_shared = tree_is_full || machine_is_full,
                                                 .most_bytes = 2 * MIN(pod->request_bytes, memory_bytes),
                                                 .spare_bytes = spare_bytes + thrashing_cache(pod),
                                         });
                thrashing = thrashing || tracker->thrashing.duration > 0;
                squeezed = squeezed ||
                           thrashing_pod_shortfall(&tracker->thrashing, tracker_charged_memory(tracker),
                                                   pod->request_bytes) > 0;
        }

        evictor->reclaim.is_squeezed = squeezed;
        evictor->reclaim.is_thrashing = thrashing;
        evictor->reclaim.is_tracking = thrashing || tree_is_full || machine_is_full;
}

/* Refaults are charged, so thrashing wakes the thread like any other use of memory. */
usec_t evictor_measure_thrashing(Evictor *evictor, usec_t now) {
        ReclaimWatch *watch = &evictor->reclaim;
        const ReclaimWatch last = *watch;

        if (evictor->status.rules.squeeze == SQUEEZE_OFF) {
                if (watch->is_tracking)
                        evictor_reset_thrashing(evictor);
                return USEC_INFINITY;
        }

        if (now - last.checked_at >= THRASHING_WINDOW_USEC) {
                watch->checked_at = now;
                watch->tree_hits =
                        cgroup_meter_limit_hits(&evictor->tree.meter, METER_LOCAL_EVENTS).reclaims;
                watch->machine_pages = node_meter_reclaimed(&evictor->node_meter);

                bool tree_is_full = last.checked_at > 0 && watch->tree_hits != last.tree_hits;
                bool machine_is_full = last.checked_at > 0 && watch->machine_pages != last.machine_pages;

                if (tree_is_full || machine_is_full)
                        evictor->observation.machine_is_full = !tree_is_full;
                if (tree_is_full || machine_is_full || last.is_tracking)
                        update_thrashing(evictor, last.is_tracking ? now - last.checked_at : 0, tree_is_full,
                                         machine_is_full);
        }
        return watch->is_tracking ? watch->checked_at + THRASHING_WINDOW_USEC : USEC_INFINITY;
}
