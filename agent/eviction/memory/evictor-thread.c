/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One round of the eviction thread: measure, decide, act. Nothing here allocates or logs. */
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "cgroup/memory-qos.h"
#include "eviction/memory/evictor-internal.h"

/* Sample again this long after usage changed, to notice when growth has stopped. */
#define RECHECK_USEC USEC_PER_SEC
/* Freeing memory does not wake the sensor, so the end of pressure is polled for. */
#define PRESSURE_POLL_USEC USEC_PER_SEC

#define GRACE_POLL_USEC (100 * USEC_PER_MSEC)
#define KILL_POLL_USEC (2 * USEC_PER_MSEC)
#define RELEASE_POLL_USEC (20 * USEC_PER_MSEC)

/* How long a victim's memory may fail to fall before it is no longer counted on. A tmpfs is freed only once
 * it is unmounted, and a process may be stuck in the kernel. */
#define RELEASE_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define URGENT_RELEASE_TIMEOUT_USEC (250 * USEC_PER_MSEC)

#define RESIDUE_BYTES MIB

const HistogramBounds reaction_bounds = { 100,   250,   500,   1000,   2500,   5000,
                                          10000, 25000, 50000, 100000, 250000, 1000000 };

typedef struct Round {
        usec_t woke_at;
        usec_t now, next; /* next is the latest time for another round */
        WakeCause woken_by;
        Shortage shortage; /* by the thresholds, so never a squeeze */
        bool must_notify;
} Round;

static void schedule_round(Round *round, usec_t time) {
        round->next = MIN(round->next, time);
}

static bool is_terminating(const EvictorPod *pod) {
        return pod->state != VICTIM_NONE && pod->state != VICTIM_DONE;
}

static void measure_victim(Evictor *evictor, EvictorPod *pod, const Round *round) {
        int64_t held =
                cgroup_meter_use(&pod->tracker.meter).unreclaimable_bytes + pod->tracker.pinned_slab_bytes;

        if (pod->state == VICTIM_KILLED && held < pod->held_bytes) {
                if (pod->freed_at == 0 && pod->is_timed) {
                        evictor->status.kill_time =
                                kill_time_update(evictor->status.kill_time, round->now - pod->kill_at);
                        evictor->kill_timed_at = round->now;
                }
                pod->freed_at = round->now;
        }
        pod->held_bytes = held;
        pod->first_held_bytes = pod->first_held_bytes ?: held;
}

static void kill_all(const EvictorPod *pod) {
        (void) !write(pod->kill_fd, "1", 1);
}

/* In a squeeze, whatever more the victim takes comes out of the working set of a pod within its request. */
static bool worsens_squeeze(const EvictorPod *pod) {
        return pod->eviction.kind == SHORTAGE_SQUEEZE && pod->first_held_bytes > 0 &&
               pod->held_bytes - pod->first_held_bytes > SQUEEZE_GROWTH_MAX_BYTES;
}

/* A grace period that was granted for a less urgent shortage ends as soon as memory is exhausted. */
static bool is_out_of_grace(const EvictorPod *pod, const Round *round) {
        bool was_urgent = pod->eviction.signal == SIGNAL_MEMORY && pod->eviction.kind == SHORTAGE_EXHAUSTION;

        return round->now >= pod->kill_at || round->shortage.critical || worsens_squeeze(pod) ||
               (round->shortage.kind == SHORTAGE_EXHAUSTION && !was_urgent);
}

/* Kills a victim whose grace period is over. Returns how much memory it can still be expected to free. */
static int64_t follow_victim(const Evictor *evictor, EvictorPod *pod, Round *round) {
        const ScopeObservation *observed = &evictor->observation.by_scope[round->shortage.scope];
        /* At this rate, the available memory runs out within a second. */
        bool urgent = round->shortage.critical && observed->fall_rate > observed->available;

        if (pod->state == VICTIM_SIMULATED) {
                if (round->shortage.kind == SHORTAGE_NONE)
                        pod->state = VICTIM_NONE;
                return pod->state == VICTIM_SIMULATED ? pod->held_bytes : 0;
        }

        if (pod->state == VICTIM_IN_GRACE && is_out_of_grace(pod, round)) {
                pod->is_timed = pod->checked_in_round == evictor->round ||
                                cgroup_meter_has_processes(&pod->tracker.meter);
                kill_all(pod);
                pod->state = VICTIM_KILLED;
                pod->kill_at = clock_monotonic();
        }

        if (pod->state == VICTIM_IN_GRACE) {
                schedule_round(round, MIN(pod->kill_at, round->now + GRACE_POLL_USEC));
                return pod->held_bytes;
        }

        usec_t stalled = round->now - MAX(pod->kill_at, pod->freed_at);

        if (stalled > RELEASE_TIMEOUT_USEC || (pod->freed_at > 0 && pod->held_bytes < RESIDUE_BYTES))
                pod->state = VICTIM_DONE;
        else
                schedule_round(round,
                               round->now + (pod->freed_at == 0 && stalled < URGENT_RELEASE_TIMEOUT_USEC
                                                     ? KILL_POLL_USEC
                                                     : RELEASE_POLL_USEC));
        return pod->state == VICTIM_DONE || (urgent && stalled > URGENT_RELEASE_TIMEOUT_USEC)
                       ? 0
                       : pod->held_bytes;
}

static PodName name_of(int64_t id, void *userdata) {
        return evictor_find(userdata, id)->name;
}

static void evict(Evictor *evictor, Round *round, const Decision *decision, const Candidate *victim) {
        EvictorPod *pod = evictor_find(evictor, victim->id);

        pod->eviction = (Eviction){
                .time = clock_realtime(),
                .grace = eviction_grace(SIGNAL_MEMORY, &decision->shortage, pod->grace,
                                        &evictor->settings.config),
                .woken_by = round->woken_by,
        };
        eviction_describe(decision, victim, name_of, evictor, &pod->eviction);
        pod->held_bytes = victim->usage - victim->swapped;

        if (evictor->observes) {
                pod->state = decision->shortage.kind == SHORTAGE_SQUEEZE ? VICTIM_NONE : VICTIM_SIMULATED;
                return;
        }

        /* The checkpoint comes first, so that the pod is reported as Evicted even if keelet dies right after
         * the kill. */
        (void) eviction_checkpoint_save_before_kill(pod->name.uid, &pod->eviction);
        pod->state = VICTIM_IN_GRACE;
        pod->kill_at = round->now + pod->eviction.grace;
        (void) follow_victim(evictor, pod, round);
        evictor->status.evictions++;
        histogram_add(&evictor->status.reactions, reaction_bounds, clock_monotonic() - round->woke_at);
}

static void record(Evictor *evictor, Round *round, Decision *decision) {
        PendingRecord *pending = &evictor->pending[evictor->n_recorded % PENDING_RECORDS_MAX];

        round->must_notify = evictor->awaits_relief = true;
        if (evictor->n_recorded - evictor->n_collected == PENDING_RECORDS_MAX) {
                evictor->status.lost_records++;
                return;
        }

        pending->n_ranked = decision->n_pods;
        pending->woken_by = round->woken_by;
        decision_copy_for_record(decision, pending->pods, &pending->decision);
        evictor->n_recorded++;
}

static void act(Evictor *evictor, Round *round) {
        Decision decision = evictor_decide(evictor, round->now);
        ShortageKind kind = decision.shortage.kind;
        bool has_no_victim = decision.n_victims == 0 || (evictor->observes && kind == SHORTAGE_SQUEEZE);

        /* A decision that evicts no pod repeats in every round, and is recorded only once. */
        if (kind == SHORTAGE_NONE || (has_no_victim && kind <= evictor->reported))
                return;
        if (has_no_victim)
                evictor->reported = kind;

        for (size_t i = 0; i < decision.n_pods; i++)
                if (decision.pods[i].victim)
                        evict(evictor, round, &decision, &decision.pods[i]);
        record(evictor, round, &decision);

        /* Thrashing must be observed anew before another pod is evicted for it. */
        if (!has_no_victim && !evictor->observes)
                evictor_reset_thrashing(evictor);
}

/* Victims are read before the scopes. Memory freed between the two readings is then counted twice, which at
 * worst delays an eviction by a round. The other order would not count that memory at all, and evict one pod
 * too many. */
static void handle_thresholds(Evictor *evictor, Round *round) {
        SignalObservation *observation = &evictor->observation;

        for (size_t i = 0; i < evictor->n_pods; i++)
                if (is_terminating(evictor->pods[i]))
                        measure_victim(evictor, evictor->pods[i], round);
        if (evictor_observe_scopes(evictor, round->now))
                schedule_round(round, round->now + RECHECK_USEC);
        round->shortage = observation_shortage(observation, &evictor->status.rules);

        observation->expected_bytes = 0;
        for (size_t i = 0; i < evictor->n_pods; i++) {
                EvictorPod *pod = evictor->pods[i];

                /* A container that the runtime was just starting may have come in after the kill. */
                if (round->shortage.deficit > 0 && pod->state >= VICTIM_KILLED &&
                    cgroup_meter_has_processes(&pod->tracker.meter))
                        kill_all(pod);
                if (is_terminating(pod))
                        observation->expected_bytes += follow_victim(evictor, pod, round);
        }

        if (round->shortage.deficit > observation->expected_bytes)
                act(evictor, round);
}

static bool is_relieving_squeeze(const Evictor *evictor) {
        for (size_t i = 0; i < evictor->n_pods; i++)
                if (is_terminating(evictor->pods[i]) &&
                    evictor->pods[i]->eviction.kind == SHORTAGE_SQUEEZE &&
                    (evictor->pods[i]->state == VICTIM_KILLED ||
                     evictor->pods[i]->held_bytes >= RESIDUE_BYTES))
                        return true;
        return false;
}

/* Runs last in a round, so that its readings delay no kill. */
static void handle_squeeze(Evictor *evictor, Round *round) {
        if (round->shortage.kind == SHORTAGE_EXHAUSTION && evictor->reported != SHORTAGE_EXHAUSTION)
                return;
        if (is_relieving_squeeze(evictor))
                return;

        schedule_round(round, evictor_measure_thrashing(evictor, round->now));
        if (evictor->reclaim.is_squeezed && evictor->reclaim.checked_at == round->now &&
            round->shortage.kind == SHORTAGE_NONE && evictor->observation.expected_bytes < RESIDUE_BYTES)
                act(evictor, round);
}

/* A shortage that no eviction could end may hover at its threshold. Each crossing would make a record, and
 * push those of the evictions out of the history. */
static bool is_hovering(const Evictor *evictor) {
        const Thresholds *thresholds = &evictor->status.rules.thresholds;
        int64_t threshold = evictor->reported == SHORTAGE_SOFT ? thresholds->soft : thresholds->hard;

        for (Scope scope = 0; scope < SCOPE_COUNT && evictor->reported >= SHORTAGE_SOFT; scope++)
                if (evictor->observation.by_scope[scope].available <
                    threshold + min_useful_reclaim(SIGNAL_MEMORY, threshold))
                        return true;
        return false;
}

static void update_host_usage(Evictor *evictor, Round *round) {
        int64_t step = unprotected_cache_bytes(evictor->settings.machine.memory_bytes) / 8,
                usage = MAX(evictor->host_growth.usage_bytes, 0);

        if (llabs(usage - evictor->status.host_bytes) >= step) {
                evictor->status.host_bytes = usage;
                round->must_notify = true;
        }
}

static void update_status(Evictor *evictor, Round *round) {
        EvictorStatus *status = &evictor->status;
        bool is_pressure = is_relieving_squeeze(evictor);
        ShortageKind kind = round->shortage.kind;

        /* A recorded squeeze lasts while any cgroup is thrashing, so a short pause does not end it. */
        if (kind == SHORTAGE_NONE &&
            (is_pressure || (evictor->reported == SHORTAGE_SQUEEZE && evictor->reclaim.is_thrashing)))
                kind = SHORTAGE_SQUEEZE;

        for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
                ThresholdsMet met = evictor->thresholds_met[scope];

                is_pressure = is_pressure || is_under_pressure(met) || kind > SHORTAGE_SQUEEZE;
                if (met.soft_since > 0 && !met.soft_due)
                        schedule_round(round, met.soft_since + status->rules.thresholds.soft_grace);
                schedule_round(round, writeback_next_check(&evictor->writebacks[scope]));
        }
        if (is_pressure) {
                status->last_pressure = round->now;
                schedule_round(round, round->now + PRESSURE_POLL_USEC);
        }

        if (kind < evictor->reported && !is_hovering(evictor))
                evictor->reported = SHORTAGE_NONE;
        if (kind == SHORTAGE_NONE && evictor->reported == SHORTAGE_NONE && evictor->awaits_relief) {
                evictor->awaits_relief = false;
                status->last_relief = round->now;
                round->must_notify = true;
        }

        if (round->must_notify || kind != status->shortage || is_pressure != status->is_pressure)
                (void) eventfd_write(evictor->notify_fd, 1);
        status->shortage = kind;
        status->is_pressure = is_pressure;
}

static PodName no_name(int64_t id, void *userdata) {
        return (PodName){ .name = "" };
}

/* With MCL_ONFAULT, keelet's pages are locked only once they are touched. Without this dry run, the first
 * eviction would read its code and strings from disk, just when that is slowest. */
static void dry_run(void) {
        Candidate pod = { .usage = GIB, .growth_bytes = GIB };
        Decision decision = { .rules.thresholds.hard = GIB, .pods = &pod, .n_pods = 1 };
        Eviction eviction = {};

        decide(&decision);
        eviction_describe(&decision, &pod, no_name, NULL, &eviction);
        (void) eviction_checkpoint_save_before_kill(".rehearsal", &eviction);
        eviction_checkpoint_remove(".rehearsal");
}

/* False if the thread is to stop. */
static bool run_round(Evictor *evictor, Round *round, Thresholds *ret_thresholds) {
        LOCK_UNTIL_RETURN(evictor);

        if (evictor->stopping)
                return false;

        round->now = clock_monotonic();
        evictor->status.wakeups[round->woken_by]++;
        sensor_mark(evictor->sensor);
        handle_thresholds(evictor, round);
        handle_squeeze(evictor, round);
        update_host_usage(evictor, round);
        update_status(evictor, round);
        if (!round->shortage.critical)
                schedule_round(round, evictor_measure_reserve(evictor, round->now));
        if (round->shortage.kind == SHORTAGE_NONE)
                evictor_refresh_pods(evictor, round->now, round->woken_by);
        schedule_round(round, evictor_schedule_sample(evictor, round->now));
        *ret_thresholds = evictor->status.rules.thresholds;
        return true;
}

void *evictor_run(void *userdata) {
        WakeCause woken_by = WAKE_AGENT;
        Evictor *evictor = userdata;

        (void) pthread_setname_np(pthread_self(), "keelet-evictor");
        (void) setpriority(PRIO_PROCESS, (id_t) gettid(), PRIO_MIN);
        if (!evictor->observes)
                dry_run();

        for (;;) {
                Round round = { .woke_at = clock_monotonic(), .next = USEC_INFINITY, .woken_by = woken_by };
                Thresholds thresholds;

                if (!run_round(evictor, &round, &thresholds))
                        return NULL;
                woken_by = sensor_wait(evictor->sensor, &evictor->observation, &thresholds, evictor->wake_fd,
                                       round.next - clock_monotonic());
        }
}
