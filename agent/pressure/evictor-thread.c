/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One round of the eviction thread: measure, decide, act. Nothing here allocates or logs. */
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "pressure/evictor-internal.h"

/* Pods are read one by one only once the total has moved this much, so churn in the page cache is cheap. */
#define SAMPLE_STEP_BYTES MIB
/* One more look after things moved, so that growth which then stopped is known to be old. */
#define AFTERTHOUGHT_USEC USEC_PER_SEC
#define SHORTAGE_POLL_USEC USEC_PER_SEC

#define KILL_POLL_USEC (2 * USEC_PER_MSEC)
#define RELEASE_POLL_USEC (20 * USEC_PER_MSEC)

/* How long a victim's memory may fail to fall before it is no longer counted on. A tmpfs is freed only once
 * it is unmounted, and a process may be stuck in the kernel. */
#define PATIENCE_USEC (10 * USEC_PER_SEC)
#define PATIENCE_WHILE_FALLING_USEC (250 * USEC_PER_MSEC)

typedef struct Round {
        usec_t now, next; /* next is the latest time for another round */
        WakeCause woken_by;
        Scope scope; /* the one that is shortest */
        int64_t deficit_bytes;
        bool critical, has_news;
} Round;

static void look_again_within(Round *round, usec_t delay) {
        round->next = MIN(round->next, round->now + delay);
}

int evictor_measure(const Evictor *evictor, Scope scope, int64_t *ret_bytes) {
        if (scope == SCOPE_NODE)
                return node_meter_available(&evictor->node_meter, ret_bytes);
        *ret_bytes = MAX(evictor->settings.tree_limit_bytes - cgroup_meter_usage(&evictor->tree_meter), 0);
        return 0;
}

void watched_sample(Watched *const *pods, size_t count, usec_t elapsed, Candidate *scratch) {
        int64_t total_rise = 0;

        for (size_t i = 0; i < count; i++) {
                scratch[i].usage_bytes = cgroup_meter_usage(&pods[i]->meter);
                total_rise += growth_rise(&pods[i]->growth, scratch[i].usage_bytes);
        }
        for (size_t i = 0; i < count; i++)
                growth_update(&pods[i]->growth, scratch[i].usage_bytes, elapsed, total_rise);
}

size_t watched_rank(Watched *const *pods, size_t count, Candidate *ret) {
        size_t n = 0;

        for (size_t i = 0; i < count; i++)
                if (pods[i]->fate == FATE_RUNNING && cgroup_meter_has_processes(&pods[i]->meter))
                        ret[n++] = (Candidate){
                                .id = i,
                                .priority = pods[i]->priority,
                                .request_bytes = pods[i]->request_bytes,
                                .usage_bytes = pods[i]->growth.usage_bytes,
                                .growth_bytes = pods[i]->growth.bytes,
                        };
        ranking_sort(ret, n);
        return n;
}

static bool is_leaving(const Watched *pod) {
        return pod->fate == FATE_IN_GRACE || pod->fate == FATE_KILLED;
}

static void measure_victim(Evictor *evictor, Watched *pod, const Round *round) {
        int64_t held = cgroup_meter_usage(&pod->meter);

        if (pod->fate == FATE_KILLED && held < pod->held_bytes) {
                if (pod->freed_at == 0)
                        evictor->status.kill_time =
                                kill_time_update(evictor->status.kill_time, round->now - pod->kill_at);
                pod->freed_at = round->now;
        }
        pod->held_bytes = held;
}

/* Victims come first: memory freed between the two readings is then counted twice, which at worst delays
 * an eviction by a round. The other order would not count it at all, and evict one pod too many. */
static void measure(Evictor *evictor, Round *round) {
        bool moved = false;

        for (size_t i = 0; i < evictor->n_pods; i++)
                if (is_leaving(evictor->pods[i]))
                        measure_victim(evictor, evictor->pods[i], round);

        for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
                Headroom *headroom = &evictor->headroom[scope];
                int64_t available, deficit;

                if (evictor_measure(evictor, scope, &available) < 0)
                        continue;
                headroom->threshold_bytes = evictor->settings.threshold_bytes;
                headroom_update(headroom, available, clock_monotonic());
                moved = moved || llabs(available - evictor->sampled_available[scope]) >= SAMPLE_STEP_BYTES;

                round->critical =
                        round->critical || headroom_is_critical(headroom, evictor->status.kill_time);
                deficit = headroom_deficit(headroom, evictor->status.kill_time);
                if (deficit > round->deficit_bytes) {
                        round->deficit_bytes = deficit;
                        round->scope = scope;
                }
        }

        if (moved || (round->deficit_bytes > 0 && !evictor->status.is_short)) {
                watched_sample(evictor->pods, evictor->n_pods, round->now - evictor->sampled_at,
                               evictor->candidates);
                evictor->sampled_at = round->now;
                for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                        evictor->sampled_available[scope] = evictor->headroom[scope].available_bytes;
                look_again_within(round, AFTERTHOUGHT_USEC);
        }
}

static void kill_all(const Watched *pod) {
        (void) !write(pod->kill_fd, "1", 1);
}

/* Moves a victim along, and returns how much memory can still be expected from it. */
static int64_t follow_victim(const Evictor *evictor, Watched *pod, Round *round) {
        bool urgent = round->critical && evictor->headroom[round->scope].fall_rate > 0;

        if (pod->fate == FATE_IN_GRACE && (round->critical || round->now >= pod->kill_at)) {
                kill_all(pod);
                pod->fate = FATE_KILLED;
                pod->kill_at = clock_monotonic();
        }

        if (pod->fate == FATE_IN_GRACE) {
                look_again_within(round, MIN(pod->kill_at - round->now, SHORTAGE_POLL_USEC));
                return pod->held_bytes;
        }

        usec_t stalled = round->now - MAX(pod->kill_at, pod->freed_at);

        if (stalled > PATIENCE_USEC || (pod->freed_at > 0 && pod->held_bytes < SAMPLE_STEP_BYTES))
                pod->fate = FATE_SETTLED;
        else
                look_again_within(round, pod->freed_at == 0 && stalled < PATIENCE_WHILE_FALLING_USEC
                                                 ? KILL_POLL_USEC
                                                 : RELEASE_POLL_USEC);
        return pod->fate == FATE_SETTLED || (urgent && stalled > PATIENCE_WHILE_FALLING_USEC)
                       ? 0
                       : pod->held_bytes;
}

/* Returns how many pods it evicted. */
static size_t evict(Evictor *evictor, Round *round, int64_t needed_bytes) {
        Candidate *ranked = evictor->candidates;
        size_t n_ranked = watched_rank(evictor->pods, evictor->n_pods, ranked);
        size_t n_victims = ranking_victims(ranked, n_ranked, needed_bytes);
        const Candidate *grower = ranking_grower(ranked, n_ranked);

        for (size_t i = 0; i < n_victims; i++) {
                Watched *pod = evictor->pods[ranked[i].id];
                const EvictionFacts facts = {
                        .scope = round->scope,
                        .woken_by = round->woken_by,
                        .headroom = &evictor->headroom[round->scope],
                        .name = pod->name,
                        .victim = &ranked[i],
                        .next = i + 1 < n_ranked ? &ranked[i + 1] : NULL,
                        .grower_name = grower ? evictor->pods[grower->id]->name : NULL,
                };

                /* Noted first, so that the pod reads Evicted even if the agent dies right after the kill. */
                eviction_describe(&facts, clock_realtime(), &pod->eviction);
                (void) eviction_note_save(pod->uid, &pod->eviction);

                pod->fate = FATE_IN_GRACE;
                pod->kill_at = round->now + pod->grace;
                pod->held_bytes = ranked[i].usage_bytes;
                (void) follow_victim(evictor, pod, round);
                evictor->status.evictions++;
                round->has_news = true;
        }
        return n_victims;
}

static void run_round(Evictor *evictor, Round *round) {
        EvictorStatus *status = &evictor->status;
        int64_t expected_bytes = 0;
        bool is_short, is_helpless;

        status->wakeups[round->woken_by]++;
        sensor_mark(evictor->sensor);
        measure(evictor, round);

        for (size_t i = 0; i < evictor->n_pods; i++) {
                Watched *pod = evictor->pods[i];

                /* A container that the runtime was just starting may have come in after the kill. */
                if (round->deficit_bytes > 0 && pod->fate >= FATE_KILLED &&
                    cgroup_meter_has_processes(&pod->meter))
                        kill_all(pod);
                if (is_leaving(pod))
                        expected_bytes += follow_victim(evictor, pod, round);
        }

        is_short = round->deficit_bytes > 0;
        is_helpless = round->deficit_bytes > expected_bytes &&
                      evict(evictor, round, round->deficit_bytes - expected_bytes) == 0;
        if (is_short) {
                status->last_shortage = round->now;
                look_again_within(round, SHORTAGE_POLL_USEC);
        }

        if (round->has_news || is_short != status->is_short || is_helpless != status->is_helpless)
                (void) eventfd_write(evictor->news_fd, 1);
        status->is_short = is_short;
        status->is_helpless = is_helpless;
}

/* Memory is locked as it is first touched. Without this, the first eviction would be the one to read the
 * library code and the strings for its note from disk, when that is slowest. */
static void rehearse(void) {
        const Candidate candidate = { .usage_bytes = GIB };
        const EvictionFacts facts = {
                .headroom = &(Headroom){},
                .name = "",
                .victim = &candidate,
                .next = &candidate,
        };
        Eviction eviction;

        eviction_describe(&facts, clock_realtime(), &eviction);
        (void) eviction_note_save(".rehearsal", &eviction);
        eviction_note_remove(".rehearsal");
}

void *evictor_run(void *userdata) {
        WakeCause woken_by = WAKE_AGENT;
        Evictor *evictor = userdata;

        (void) pthread_setname_np(pthread_self(), "keelet-evictor");
        (void) setpriority(PRIO_PROCESS, (id_t) gettid(), PRIO_MIN);
        rehearse();

        for (;;) {
                Round round = { .now = clock_monotonic(), .next = USEC_INFINITY, .woken_by = woken_by };
                bool stopping;

                (void) pthread_mutex_lock(&evictor->lock);
                stopping = evictor->stopping;
                if (!stopping)
                        run_round(evictor, &round);
                (void) pthread_mutex_unlock(&evictor->lock);
                if (stopping)
                        return NULL;

                /* Only this thread writes the headroom and the kill time. */
                woken_by = sensor_wait(evictor->sensor, evictor->headroom, evictor->status.kill_time,
                                       evictor->wake_fd, round.next - clock_monotonic());
        }
}
