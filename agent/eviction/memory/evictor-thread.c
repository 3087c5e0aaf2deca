/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One round of the eviction thread: measure, decide, act. Nothing here allocates or logs. */
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "eviction/memory/evictor-internal.h"
#include "eviction/selection.h"

/* One more look after things moved, so that growth which then stopped is known to be old. */
#define AFTERTHOUGHT_USEC USEC_PER_SEC
/* Memory that is freed wakes nobody. */
#define PRESSURE_POLL_USEC USEC_PER_SEC

#define GRACE_POLL_USEC (100 * USEC_PER_MSEC)
#define KILL_POLL_USEC (2 * USEC_PER_MSEC)
#define RELEASE_POLL_USEC (20 * USEC_PER_MSEC)

/* How long a victim's memory may fail to fall before it is no longer counted on. A tmpfs is freed only once
 * it is unmounted, and a process may be stuck in the kernel. */
#define PATIENCE_USEC (10 * USEC_PER_SEC)
#define PATIENCE_WHILE_FALLING_USEC (250 * USEC_PER_MSEC)

#define RESIDUE_BYTES MIB

const HistogramBounds reaction_bounds = { 100,   250,   500,   1000,   2500,   5000,
                                          10000, 25000, 50000, 100000, 250000, 1000000 };

typedef struct Round {
        usec_t woke_at;
        usec_t now, next; /* next is the latest time for another round */
        WakeCause woken_by;
        Shortage shortage; /* by the gauges */
        bool has_news;
} Round;

static void look_again_at(Round *round, usec_t time) {
        round->next = MIN(round->next, time);
}

static bool is_leaving(const EvictorPod *pod) {
        return pod->fate != FATE_RUNNING && pod->fate != FATE_SETTLED;
}

static void measure_victim(Evictor *evictor, EvictorPod *pod, const Round *round) {
        int64_t held =
                cgroup_meter_use(&pod->tracker.meter).unreclaimable_bytes + pod->tracker.pinned_slab_bytes;

        if (pod->fate == FATE_KILLED && held < pod->held_bytes) {
                if (pod->freed_at == 0 && pod->is_timed) {
                        evictor->status.kill_time =
                                kill_time_update(evictor->status.kill_time, round->now - pod->kill_at);
                        evictor->kill_timed_at = round->now;
                }
                pod->freed_at = round->now;
        }
        pod->held_bytes = held;
}

static void kill_all(const EvictorPod *pod) {
        (void) !write(pod->kill_fd, "1", 1);
}

/* Grace that was granted in calmer times ends with the first sign of exhaustion. */
static bool is_out_of_grace(const EvictorPod *pod, const Round *round) {
        bool was_urgent = pod->eviction.signal == SIGNAL_MEMORY && pod->eviction.kind == SHORTAGE_EXHAUSTION;

        return round->now >= pod->kill_at || round->shortage.critical ||
               (round->shortage.kind == SHORTAGE_EXHAUSTION && !was_urgent);
}

/* Moves a victim along, and returns how much memory can still be expected from it. */
static int64_t follow_victim(const Evictor *evictor, EvictorPod *pod, Round *round) {
        const Gauge *gauge = &evictor->situation.gauges[round->shortage.scope];
        /* What is left would be gone within a second. */
        bool urgent = round->shortage.critical && gauge->fall_rate > gauge->available;

        if (pod->fate == FATE_SPARED) {
                if (round->shortage.kind == SHORTAGE_NONE)
                        pod->fate = FATE_RUNNING;
                return pod->fate == FATE_SPARED ? pod->held_bytes : 0;
        }

        if (pod->fate == FATE_IN_GRACE && is_out_of_grace(pod, round)) {
                pod->is_timed = pod->checked_in_round == evictor->round ||
                                cgroup_meter_has_processes(&pod->tracker.meter);
                kill_all(pod);
                pod->fate = FATE_KILLED;
                pod->kill_at = clock_monotonic();
        }

        if (pod->fate == FATE_IN_GRACE) {
                look_again_at(round, MIN(pod->kill_at, round->now + GRACE_POLL_USEC));
                return pod->held_bytes;
        }

        usec_t stalled = round->now - MAX(pod->kill_at, pod->freed_at);

        if (stalled > PATIENCE_USEC || (pod->freed_at > 0 && pod->held_bytes < RESIDUE_BYTES))
                pod->fate = FATE_SETTLED;
        else
                look_again_at(round,
                              round->now + (pod->freed_at == 0 && stalled < PATIENCE_WHILE_FALLING_USEC
                                                    ? KILL_POLL_USEC
                                                    : RELEASE_POLL_USEC));
        return pod->fate == FATE_SETTLED || (urgent && stalled > PATIENCE_WHILE_FALLING_USEC)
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
                .grace = eviction_grace(SIGNAL_MEMORY, decision->shortage.kind, pod->grace,
                                        &evictor->settings.config),
                .woken_by = round->woken_by,
        };
        eviction_describe(decision, victim, name_of, evictor, &pod->eviction);
        pod->held_bytes = victim->usage;

        if (evictor->observes) {
                pod->fate = decision->shortage.kind == SHORTAGE_SQUEEZE ? FATE_RUNNING : FATE_SPARED;
                return;
        }

        /* Noted first, so that the pod reads Evicted even if the agent dies right after the kill. */
        (void) eviction_checkpoint_save(pod->name.uid, &pod->eviction);
        pod->fate = FATE_IN_GRACE;
        pod->kill_at = round->now + pod->eviction.grace;
        (void) follow_victim(evictor, pod, round);
        evictor->status.evictions++;
        histogram_add(&evictor->status.reactions, reaction_bounds, clock_monotonic() - round->woke_at);
}

static void record(Evictor *evictor, Round *round, Decision *decision) {
        PendingRecord *pending = &evictor->pending[evictor->n_recorded % PENDING_RECORDS_MAX];

        round->has_news = evictor->awaits_relief = true;
        if (evictor->n_recorded - evictor->n_collected == PENDING_RECORDS_MAX) {
                evictor->status.lost_records++;
                return;
        }

        pending->n_ranked = decision->n_pods;
        pending->woken_by = round->woken_by;
        decision_excerpt(decision, pending->pods, &pending->decision);
        evictor->n_recorded++;
}

static void act(Evictor *evictor, Round *round) {
        Decision decision = evictor_decide(evictor, round->now);
        ShortageKind kind = decision.shortage.kind;
        bool removes_nobody = decision.n_victims == 0 || (evictor->observes && kind == SHORTAGE_SQUEEZE);

        /* Such a decision comes out the same round after round, and is told once. */
        if (kind == SHORTAGE_NONE || (removes_nobody && kind <= evictor->reported))
                return;
        if (removes_nobody)
                evictor->reported = kind;

        for (size_t i = 0; i < decision.n_pods; i++)
                if (decision.pods[i].victim)
                        evict(evictor, round, &decision, &decision.pods[i]);
        record(evictor, round, &decision);

        /* Suffering must be shown anew before it costs another pod. */
        if (!removes_nobody && !evictor->observes)
                evictor_forget_thrashing(evictor);
}

/* Victims are read before the gauges: memory freed between the two readings is then counted twice, which at
 * worst delays an eviction by a round. The other order would not count it at all, and evict one too many. */
static void meet_thresholds(Evictor *evictor, Round *round) {
        Situation *situation = &evictor->situation;

        for (size_t i = 0; i < evictor->n_pods; i++)
                if (is_leaving(evictor->pods[i]))
                        measure_victim(evictor, evictor->pods[i], round);
        if (evictor_measure_gauges(evictor, round->now))
                look_again_at(round, round->now + AFTERTHOUGHT_USEC);
        round->shortage = situation_shortage(situation, &evictor->status.rules);

        situation->expected_bytes = 0;
        for (size_t i = 0; i < evictor->n_pods; i++) {
                EvictorPod *pod = evictor->pods[i];

                /* A container that the runtime was just starting may have come in after the kill. */
                if (round->shortage.deficit > 0 && pod->fate >= FATE_KILLED &&
                    cgroup_meter_has_processes(&pod->tracker.meter))
                        kill_all(pod);
                if (is_leaving(pod))
                        situation->expected_bytes += follow_victim(evictor, pod, round);
        }

        if (round->shortage.deficit > situation->expected_bytes)
                act(evictor, round);
}

static bool is_relieving_squeeze(const Evictor *evictor) {
        for (size_t i = 0; i < evictor->n_pods; i++)
                if (is_leaving(evictor->pods[i]) && evictor->pods[i]->eviction.kind == SHORTAGE_SQUEEZE &&
                    (evictor->pods[i]->fate == FATE_KILLED || evictor->pods[i]->held_bytes >= RESIDUE_BYTES))
                        return true;
        return false;
}

/* Last, so that the reading it takes delays no kill. */
static void meet_squeeze(Evictor *evictor, Round *round) {
        if (round->shortage.kind == SHORTAGE_EXHAUSTION && evictor->reported != SHORTAGE_EXHAUSTION)
                return;
        if (is_relieving_squeeze(evictor))
                return;

        look_again_at(round, evictor_measure_thrashing(evictor, round->now));
        if (evictor->reclaim.is_squeezed && evictor->reclaim.looked_at == round->now &&
            round->shortage.kind == SHORTAGE_NONE && evictor->situation.expected_bytes < RESIDUE_BYTES)
                act(evictor, round);
}

/* A shortage that no eviction could end may hover at its threshold. Each crossing would make a record, and
 * push those of the evictions out of the history. */
static bool is_hovering(const Evictor *evictor) {
        const Levels *levels = &evictor->status.rules.levels;
        int64_t threshold = evictor->reported == SHORTAGE_SOFT ? levels->soft : levels->hard;

        for (Scope scope = 0; scope < SCOPE_COUNT && evictor->reported >= SHORTAGE_SOFT; scope++)
                if (evictor->situation.gauges[scope].available <
                    threshold + least_relief(SIGNAL_MEMORY, threshold))
                        return true;
        return false;
}

static void update_status(Evictor *evictor, Round *round) {
        EvictorStatus *status = &evictor->status;
        bool is_pressure = is_relieving_squeeze(evictor);
        ShortageKind kind = round->shortage.kind;

        /* A squeeze that was told of goes on for as long as any strain does, so a lull is no news. */
        if (kind == SHORTAGE_NONE &&
            (is_pressure || (evictor->reported == SHORTAGE_SQUEEZE && evictor->reclaim.is_thrashinged)))
                kind = SHORTAGE_SQUEEZE;

        for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
                Breach breach = evictor->breaches[scope];

                is_pressure = is_pressure || breach_is_pressure(breach) || kind > SHORTAGE_SQUEEZE;
                if (breach.soft_since > 0 && !breach.soft_due)
                        look_again_at(round, breach.soft_since + status->rules.levels.soft_grace);
                look_again_at(round, writeback_next_look(&evictor->writebacks[scope]));
        }
        if (is_pressure) {
                status->last_pressure = round->now;
                look_again_at(round, round->now + PRESSURE_POLL_USEC);
        }

        if (kind < evictor->reported && !is_hovering(evictor))
                evictor->reported = SHORTAGE_NONE;
        if (kind == SHORTAGE_NONE && evictor->reported == SHORTAGE_NONE && evictor->awaits_relief) {
                evictor->awaits_relief = false;
                status->last_relief = round->now;
                round->has_news = true;
        }

        if (round->has_news || kind != status->shortage || is_pressure != status->is_pressure)
                (void) eventfd_write(evictor->news_fd, 1);
        status->shortage = kind;
        status->is_pressure = is_pressure;
}

static PodName no_name(int64_t id, void *userdata) {
        return (PodName){ .name = "" };
}

/* Memory is locked as it is first touched. Without this, the first eviction would be the one to read the
 * library code and the strings for its note from disk, when that is slowest. */
static void rehearse(void) {
        Candidate pod = { .usage = GIB, .growth_bytes = GIB };
        Decision decision = { .rules.levels.hard = GIB, .pods = &pod, .n_pods = 1 };
        Eviction eviction = {};

        decide(&decision);
        eviction_describe(&decision, &pod, no_name, NULL, &eviction);
        (void) eviction_checkpoint_save(".rehearsal", &eviction);
        eviction_checkpoint_remove(".rehearsal");
}

/* False if the thread is to stop. */
static bool run_round(Evictor *evictor, Round *round, Levels *ret_levels) {
        LOCK_UNTIL_RETURN(evictor);

        if (evictor->stopping)
                return false;

        round->now = clock_monotonic();
        evictor->status.wakeups[round->woken_by]++;
        sensor_mark(evictor->sensor);
        meet_thresholds(evictor, round);
        meet_squeeze(evictor, round);
        update_status(evictor, round);
        *ret_levels = evictor->status.rules.levels;
        return true;
}

void *evictor_run(void *userdata) {
        WakeCause woken_by = WAKE_AGENT;
        Evictor *evictor = userdata;

        (void) pthread_setname_np(pthread_self(), "keelet-evictor");
        (void) setpriority(PRIO_PROCESS, (id_t) gettid(), PRIO_MIN);
        if (!evictor->observes)
                rehearse();

        for (;;) {
                Round round = { .woke_at = clock_monotonic(), .next = USEC_INFINITY, .woken_by = woken_by };
                Levels levels;

                if (!run_round(evictor, &round, &levels))
                        return NULL;
                woken_by = sensor_wait(evictor->sensor, &evictor->situation, &levels, evictor->wake_fd,
                                       round.next - clock_monotonic());
        }
}
