/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The recent growth of a cgroup's unreclaimable memory. Past growth decays with time and as other pods grow,
 * so a pod counts as growing only while it keeps growing. The transient part of a sawtooth is left out. */
#pragma once

#include "eviction/sawtooth.h"

/* Below this, a rise may be two of the kernel's per-CPU charge batches of 4 KiB pages, rather
 * than growth. */
#define GROWTH_MIN_BYTES (MIB / 2)

/* Zeroed, it has had no sample. */
typedef struct Growth {
        int64_t usage_bytes; /* at the last sample */
        /* The growth after decay. */
        int64_t bytes;
        int64_t rate; /* bytes a second, averaged over about the last second; never negative */
        int64_t rise; /* net growth without decay, since the owner last set it to 0; never negative */

        /* A slow leak decays faster than it adds up, so it is detected as a series of steps instead. */
        int64_t step_usage_bytes; /* at the last step */
        usec_t step_time, since_step;
        unsigned steps;

        Sawtooth sawtooth;
        int64_t transient_bytes; /* the part of usage_bytes that the sawtooth accounts for */

        int64_t noise_bytes; /* set by the owner, where charge batches are too large for GROWTH_MIN_BYTES */
        /* Set by the owner for the usage of many workloads together, whose falls say nothing of the next
         * rise. */
        bool is_of_many;
        bool sampled;
} Growth;

/* How much a new sample has grown since the last one, or 0. */
int64_t growth_rise(const Growth *growth, int64_t usage_bytes);

/* Records a sample. total_rise_bytes is the sum of growth_rise() over all pods in the same sample. */
void growth_update(Growth *growth, int64_t usage_bytes, usec_t elapsed, int64_t total_rise_bytes);

/* The growth by which the pod is ranked. */
int64_t growth_bytes(const Growth *growth);
