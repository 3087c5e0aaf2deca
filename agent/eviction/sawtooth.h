/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recognises memory usage that rises and falls again and again, as under a garbage collector. Such a rise is
 * not growth. Growth shows in the floor that the usage falls back to, or in a rise far beyond the usual. */
#pragma once

#include "base/clock.h"

#define SAWTOOTH_FALLS 8U

typedef struct Fall {
        int64_t from_bytes, to_bytes;
} Fall;

/* Zeroed, the usage has not fallen lately. */
typedef struct Sawtooth {
        Fall falls[SAWTOOTH_FALLS]; /* the latest first */
        unsigned n_falls;
        bool is_falling;
        int64_t peak_bytes; /* since the last fall */
        usec_t since_fall, period;
} Sawtooth;

/* Records a sample. Returns false if the next fall is long overdue, which forgets the earlier ones. */
bool sawtooth_update(Sawtooth *sawtooth, int64_t usage_bytes, usec_t elapsed);

/* The part of this usage that the cgroup can be expected to free again, going by its last falls. */
int64_t sawtooth_transient_bytes(const Sawtooth *sawtooth, int64_t usage_bytes);
