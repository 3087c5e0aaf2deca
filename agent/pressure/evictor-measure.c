/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the eviction thread reads, and when. Reading every pod takes longer than all else before a kill, so
 * it reads those that the sensor saw charged, and then checks only whom it would evict. */
#include "pressure/evictor-internal.h"

/* Pods are read only once the total has moved this much, so churn in the page cache is cheap. */
#define SAMPLE_STEP_BYTES MIB
/* Page cache that gets locked is growth without a charge. */
#define READ_ALL_USEC USEC_PER_MINUTE
#define STRAIN_WINDOW_USEC USEC_PER_SEC
/* A slow kill says more of its moment than of the node. */
#define KILL_TIME_LIFE_USEC (10 * USEC_PER_MINUTE)

int evictor_measure(const Evictor *evictor, Scope scope, int64_t *ret_bytes) {
        if (scope == SCOPE_NODE)
                return node_meter_available(&evictor->node_meter, ret_bytes);
        *ret_bytes = MAX(evictor->settings.tree_limit_bytes -
                                 cgroup_meter_use(&evictor->tree.meter).unreclaimable_bytes,
                         0);
        return 0;
}

Watched *evictor_find(const Evictor *evictor, int64_t id) {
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

static void read_pod(const Evictor *evictor, Watched *pod) {
        if (pod->read_in_round != evictor->round)
                tracker_read(&pod->tracker);
        pod->read_in_round = evictor->round;
}

static void sample_growth(Evictor *evictor, usec_t now, bool read_all) {
        usec_t elapsed = now - evictor->sampled_at;
        Tracker *system = &evictor->system;
        int64_t total_rise = 0;

        for (size_t i = 0; i < evictor->n_pods; i++) {
                Tracker *tracker = &evictor->pods[i]->tracker;

                if (read_all || tracker_may_have_grown(tracker))
                        read_pod(evictor, evictor->pods[i]);
                total_rise += growth_rise(&tracker->growth, tracker->use.unreclaimable_bytes);
        }
        for (size_t i = 0; i < evictor->n_pods; i++) {
                Tracker *tracker = &evictor->pods[i]->tracker;

                growth_update(&tracker->growth, tracker->use.unreclaimable_bytes, elapsed, total_rise);
        }

        if (read_all || tracker_may_have_grown(system))
                tracker_read(system);
        growth_update(&system->growth, system->use.unreclaimable_bytes, elapsed,
                      total_rise + growth_rise(&system->growth, system->use.unreclaimable_bytes));

        evictor->sampled_at = now;
        if (read_all)
                evictor->all_read_at = now;
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                evictor->sampled_available[scope] = evictor->situation.gauges[scope].available;
}

bool evictor_measure_gauges(Evictor *evictor, usec_t now) {
        Situation *situation = &evictor->situation;
        bool moved = false;

        evictor->round++;
        situation->now = now;
        situation->capacity = evictor->settings.node_memory_bytes;
        if (now - evictor->kill_timed_at > KILL_TIME_LIFE_USEC)
                evictor->status.kill_time = KILL_TIME_INITIAL;
        situation->kill_time = evictor->status.kill_time;

        for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
                Gauge *gauge = &situation->gauges[scope];
                int64_t available;

                if (evictor_measure(evictor, scope, &available) >= 0)
                        gauge_update(gauge, &evictor->anchors[scope], available, clock_monotonic());
                gauge->before = evictor->breaches[scope];
                evictor->breaches[scope] = gauge_breach(gauge, &evictor->status.rules.levels, now);
                moved = moved ||
                        llabs(gauge->available - evictor->sampled_available[scope]) >= SAMPLE_STEP_BYTES;
        }

        if (moved)
                sample_growth(evictor, now, now - evictor->all_read_at >= READ_ALL_USEC);
        return moved;
}

Candidate watched_candidate(const Watched *pod) {
        Candidate candidate = {
                .id = pod->id,
                .priority = pod->priority,
                .request = pod->request_bytes,
                .kubelet_request_bytes = pod->kubelet_request_bytes,
        };

        tracker_fill_candidate(&pod->tracker, &candidate);
        return candidate;
}

/* Returns whether that was new. */
static bool check_victim(const Evictor *evictor, Watched *pod) {
        if (pod->checked_in_round == evictor->round)
                return false;

        read_pod(evictor, pod);
        growth_update(&pod->tracker.growth, pod->tracker.use.unreclaimable_bytes, 0, 0);
        pod->is_empty = !cgroup_meter_has_processes(&pod->tracker.meter);
        pod->checked_in_round = evictor->round;
        return true;
}

/* A reading that is not fresh is too high if anything, and a fresh one can only move its pod down the
 * ranking. That does not hold for the kubelet's measure, nor for page cache. */
Decision evictor_decide(Evictor *evictor, usec_t now) {
        bool read_all = evictor->status.rules.ranking == RANKING_KUBELET || evictor->reclaim.is_squeezed;
        Decision decision = { .rules = evictor->status.rules, .pods = evictor->candidates };
        bool learnt;

        if (read_all || evictor->sampled_at != now)
                sample_growth(evictor, now, read_all);
        decision.situation = evictor->situation;
        tracker_fill_candidate(&evictor->system, &decision.situation.system);

        do {
                decision.n_pods = 0;
                for (size_t i = 0; i < evictor->n_pods; i++) {
                        const Watched *pod = evictor->pods[i];

                        if (pod->fate == FATE_RUNNING &&
                            !(pod->is_empty && pod->checked_in_round == evictor->round))
                                decision.pods[decision.n_pods++] = watched_candidate(pod);
                }
                decide(&decision);

                learnt = false;
                for (size_t i = 0; i < decision.n_pods; i++)
                        if (decision.pods[i].victim)
                                learnt |= check_victim(evictor, evictor_find(evictor, decision.pods[i].id));
        } while (learnt);
        return decision;
}

void evictor_forget_strain(Evictor *evictor) {
        for (size_t i = 0; i < evictor->n_pods; i++)
                tracker_forget_strain(&evictor->pods[i]->tracker);
        tracker_forget_strain(&evictor->system);
        evictor->reclaim.is_following = evictor->reclaim.is_strained = evictor->reclaim.is_squeezed = false;
}

static Holding holding(const Tracker *tracker) {
        return (Holding){ tracker->use.charged_bytes, tracker->use.unreclaimable_bytes };
}

static void follow_strain(Evictor *evictor, usec_t elapsed, bool tree_is_full, bool machine_is_full) {
        Tracker *system = &evictor->system;
        bool strained, squeezed;

        tracker_follow_strain(system, elapsed, machine_is_full, evictor->settings.node_memory_bytes);
        strained = system->strain.duration > 0;
        squeezed = strain_system_shortfall(&system->strain, holding(system)) > 0;

        for (size_t i = 0; i < evictor->n_pods; i++) {
                Watched *pod = evictor->pods[i];
                Tracker *tracker = &pod->tracker;

                if (pod->fate != FATE_RUNNING || pod->request_bytes == 0)
                        continue;
                tracker_follow_strain(tracker, elapsed, tree_is_full || machine_is_full,
                                      2 * MIN(pod->request_bytes, evictor->settings.node_memory_bytes));
                strained = strained || tracker->strain.duration > 0;
                squeezed = squeezed ||
                           strain_pod_shortfall(&tracker->strain, holding(tracker), pod->request_bytes) > 0;
        }

        evictor->reclaim.is_squeezed = squeezed;
        evictor->reclaim.is_strained = strained;
        evictor->reclaim.is_following = strained || tree_is_full || machine_is_full;
}

/* Refaults are charged, so thrashing wakes the thread like any other use of memory. */
usec_t evictor_measure_strain(Evictor *evictor, usec_t now) {
        ReclaimWatch *watch = &evictor->reclaim;
        const ReclaimWatch last = *watch;

        if (evictor->status.rules.squeeze == SQUEEZE_OFF) {
                if (watch->is_following)
                        evictor_forget_strain(evictor);
                return USEC_INFINITY;
        }

        if (now - last.looked_at >= STRAIN_WINDOW_USEC) {
                watch->looked_at = now;
                watch->tree_hits =
                        cgroup_meter_limit_hits(&evictor->tree.meter, METER_LOCAL_EVENTS).reclaims;
                watch->machine_pages = node_meter_reclaimed(&evictor->node_meter);

                bool tree_is_full = last.looked_at > 0 && watch->tree_hits != last.tree_hits;
                bool machine_is_full = last.looked_at > 0 && watch->machine_pages != last.machine_pages;

                if (tree_is_full || machine_is_full)
                        evictor->situation.machine_is_full = !tree_is_full;
                if (tree_is_full || machine_is_full || last.is_following)
                        follow_strain(evictor, last.is_following ? now - last.looked_at : 0, tree_is_full,
                                      machine_is_full);
        }
        return watch->is_following ? watch->looked_at + STRAIN_WINDOW_USEC : USEC_INFINITY;
}
