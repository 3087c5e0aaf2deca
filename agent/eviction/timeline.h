/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An amount over the last five minutes, for the chart of "keelctl why". Times are monotonic. */
#pragma once

#include "base/json.h"

#define TIMELINE_POINTS 30
#define TIMELINE_STEP_USEC (10 * USEC_PER_SEC)

/* Zeroed, it has no point. */
typedef struct Timeline {
        int64_t step; /* the time of the last point, in steps */
        int count;
        int64_t points[TIMELINE_POINTS]; /* oldest first */
} Timeline;

/* The amount is taken to have stayed the same since the last call. */
void timeline_set(Timeline *timeline, usec_t now, int64_t amount);

/* How far the last point is above the lowest. */
int64_t timeline_rise(const Timeline *timeline);

/* An array of the points. */
json_t *timeline_points(const Timeline *timeline);

/* A record's "timeline". Takes over pods, which may be NULL. */
json_t *timeline_to_json(const Timeline *available, json_t *pods);
