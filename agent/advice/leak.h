/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Detects a steady leak in a container's unreclaimable memory, from the lowest usage in each of several
 * successive windows. That is done with windows of three lengths, for leaks of minutes, hours and days. No
 * I/O. */
#pragma once

#include "base/clock.h"

#define LEAK_SCALES 3
#define LEAK_WINDOWS 6

typedef struct Floor {
        usec_t time;
        int64_t bytes;
} Floor;

typedef struct LeakScale {
        Floor floors[LEAK_WINDOWS]; /* of the last whole windows, oldest first */
        Floor open;                 /* of the window that has not ended */
        usec_t opened_at;
        unsigned n_floors;
        unsigned n_with_fall; /* how many of the last whole windows in a row saw memory freed */
} LeakScale;

/* Zeroed, it has had no sample. */
typedef struct LeakTrend {
        LeakScale scales[LEAK_SCALES];
        int64_t peak_bytes, peak_before_fall_bytes;
        usec_t fell_at;
} LeakTrend;

/* The time is monotonic, and above 0. */
void leak_trend_add(LeakTrend *trend, usec_t now, int64_t usage_bytes);

typedef struct Leak {
        double rate;      /* bytes a second */
        usec_t observed;  /* for how long that has held */
        usec_t time_left; /* until the room is used up */
} Leak;

/* False if there is no steady leak, or if the end is too far off for the time that it was observed. */
bool leak_trend_find(const LeakTrend *trend, int64_t room_bytes, Leak *ret);
