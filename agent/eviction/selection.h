/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of the ranked pods are evicted when a threshold is met: only those whose eviction helps. Nothing
 * here allocates. */
#pragma once

#include "eviction/decision.h"

/* Takes pods in the order of the ranking until they cover the deficit and the projected growth, and then
 * spares each that is not needed. If all together do not cover that, it takes only those that are causing
 * the shortage. The decision's shortage must be set, and its pods sorted. */
void select_victims(Decision *decision);

/* The least amount that is worth a pod. A threshold is crossed by a few pages or blocks, and without this
 * any pod would cover that, for a moment. */
int64_t least_relief(Signal signal, int64_t threshold);

/* How much more a pod is expected to take in the next few seconds. */
int64_t projected_growth(const Decision *decision, const Candidate *pod);

/* The pod with the most projected growth. NULL if none grows, or the host grows more. */
const Candidate *fastest_growing_pod(const Decision *decision);

/* Whether the host's growth is large enough to change who is evicted. */
bool host_growth_matters(const Situation *situation, int64_t threshold);
