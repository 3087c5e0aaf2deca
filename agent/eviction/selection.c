/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/selection.h"

/* How far ahead growth is projected. Disks and process ids are read only every 10 s. */
#define MEMORY_HORIZON_SECONDS 3
#define PERIODIC_HORIZON_SECONDS 10

/* A burst does not keep its pace for seconds, so no projection exceeds this share of the capacity. */
#define PROJECTION_MAX_DIVISOR 5

/* Slower growth is not causing a shortage yet: what is left would outlast it by this long. */
#define CAUSING_HORIZON_SECONDS 600

int64_t least_relief(Signal signal, int64_t threshold) {
        switch (signal) {
        case SIGNAL_PIDS:
                return MIN(threshold / 10, 32);
        case SIGNAL_NODEFS_INODES:
        case SIGNAL_IMAGEFS_INODES:
                return MIN(threshold / 10, 1000);
        default:
                return MIN(threshold / 10, 32 * MIB);
        }
}

static int64_t decision_least_relief(const Decision *decision) {
        return least_relief(decision->situation.signal, decision->shortage.threshold);
}

static int64_t project(const Situation *situation, int64_t rate) {
        int64_t amount = rate * (situation->signal == SIGNAL_MEMORY ? MEMORY_HORIZON_SECONDS
                                                                    : PERIODIC_HORIZON_SECONDS);

        return MIN(amount, situation->capacity > 0 ? situation->capacity / PROJECTION_MAX_DIVISOR
                                                   : INT64_C(1) << 50);
}

static bool is_within_request(const Decision *decision, const Candidate *pod) {
        return decision->order != ORDER_INODES && pod->request > 0 && pod->usage <= pod->request;
}

/* Starting a process makes any pod grow for a moment, and that must not be taken for a leak. */
static bool may_be_leaking(const Decision *decision, const Candidate *pod) {
        return pod->usage >= decision_least_relief(decision) / 4 &&
               (decision->shortage.scope != SCOPE_NODE ||
                pod->growth_rate >= decision->situation.host_growth_rate);
}

int64_t projected_growth(const Decision *decision, const Candidate *pod) {
        int64_t amount = project(&decision->situation, pod->growth_rate);

        /* A leak may be too slow to have a rate, and a pod that has just stopped growing still has one. */
        if (decision->situation.signal == SIGNAL_MEMORY && !pod->growing)
                amount = 0;
        else if (decision->situation.signal == SIGNAL_MEMORY && may_be_leaking(decision, pod))
                amount = MAX(amount, decision_least_relief(decision));

        /* Projecting a pod past its request would get it evicted in place of the pods that are past theirs.
         */
        if (is_within_request(decision, pod))
                amount = MIN(amount, pod->request - pod->usage);
        return pod->limit > 0 ? CLAMP(pod->limit - pod->usage, 0, amount) : amount;
}

bool host_growth_matters(const Situation *situation, int64_t threshold) {
        return project(situation, situation->host_growth_rate) > least_relief(situation->signal, threshold);
}

static int64_t projected_host_growth(const Decision *decision) {
        const Situation *situation = &decision->situation;

        return decision->shortage.scope == SCOPE_NODE &&
                               host_growth_matters(situation, decision->shortage.threshold)
                       ? project(situation, situation->host_growth_rate)
                       : 0;
}

const Candidate *fastest_growing_pod(const Decision *decision) {
        int64_t most = projected_host_growth(decision);
        const Candidate *fastest = NULL;

        for (const Candidate *pod = decision->pods; pod < decision->pods + decision->n_pods; pod++) {
                int64_t amount = projected_growth(decision, pod);

                if (amount > most) {
                        most = amount;
                        fastest = pod;
                }
        }
        return fastest;
}

/* A pod is causing the shortage if it grows fast enough to take what is left, and has taken as much as that
 * or a quarter of the deficit. Within its request, it must have taken both. */
static bool is_causing(const Decision *decision, const Candidate *pod) {
        const Shortage *shortage = &decision->shortage;
        const Gauge *gauge = &decision->situation.gauges[shortage->scope];
        int64_t left = gauge->available - gauge->above_limit + gauge->limit_lag;

        if (pod->growth_rate < MAX(left / CAUSING_HORIZON_SECONDS, 1) ||
            pod->rise < MAX(decision_least_relief(decision), 1))
                return false;
        return pod->rise >= (is_within_request(decision, pod) ? MAX(left, shortage->deficit / 4)
                                                              : MIN(left, shortage->deficit / 4));
}

typedef struct ExpectedGrowth {
        int64_t total; /* of the pods and the host */
        const Candidate *fastest;
} ExpectedGrowth;

/* What evicting a pod frees, and keeps from being taken. Evicting the fastest counts as ending all growth:
 * whether the others' growth costs a pod too is better judged once it is gone. Sums of these may pass 64
 * bits in a damaged record. */
static __int128 relief(const Decision *decision, const ExpectedGrowth *growth, const Candidate *pod) {
        if (growth->fastest && pod == growth->fastest)
                return (__int128) pod->usage + growth->total;
        return MAX(pod->usage - pod->retained, 0) + projected_growth(decision, pod);
}

/* Marks the pods that are needed. False, with none marked, if all together are not enough. */
static bool cover(Decision *decision, const ExpectedGrowth *growth, int64_t deficit) {
        __int128 missing = MAX(deficit + growth->total, decision_least_relief(decision)) -
                           decision->situation.expected_bytes;
        size_t count = 0;

        for (; missing > 0; count++) {
                if (count == decision->n_pods || candidate_is_exempt(&decision->pods[count]))
                        return false;
                missing -= relief(decision, growth, &decision->pods[count]);
        }

        /* As in preemption, the pods that rank last get the first chance to stay. */
        while (count > 0) {
                Candidate *pod = &decision->pods[--count];
                __int128 without = missing + relief(decision, growth, pod);

                pod->spared = without <= 0 && !is_causing(decision, pod);
                pod->needed = !pod->spared;
                if (pod->spared)
                        missing = without;
        }
        return true;
}

void select_victims(Decision *decision) {
        const Situation *situation = &decision->situation;
        const Shortage *shortage = &decision->shortage;
        const Gauge *gauge = &situation->gauges[shortage->scope];
        Candidate *end = decision->pods + decision->n_pods;
        int64_t below_threshold = shortage->threshold - gauge->available + gauge->above_limit;
        ExpectedGrowth growth = { projected_host_growth(decision) + situation->omitted_growth,
                                  fastest_growing_pod(decision) };

        if (shortage->deficit <= situation->expected_bytes)
                return;
        for (const Candidate *pod = decision->pods; pod < end; pod++)
                growth.total += projected_growth(decision, pod);

        /* Where the minimum reclaim is out of reach, getting back above the threshold still helps. */
        decision->insufficient =
                !cover(decision, &growth, shortage->deficit) &&
                !(below_threshold > situation->expected_bytes && cover(decision, &growth, below_threshold));

        for (Candidate *pod = decision->pods; pod < end && !candidate_is_exempt(pod); pod++) {
                if (decision->insufficient) {
                        pod->needed = is_causing(decision, pod);
                        pod->spared = !pod->needed;
                }

                /* What a victim frees of a disk or of the process ids is known only once it is gone. */
                pod->victim =
                        pod->needed && (situation->signal == SIGNAL_MEMORY || decision->n_victims == 0);
                decision->n_victims += pod->victim;
        }
}
