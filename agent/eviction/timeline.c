/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/timeline.h"

static void append(Timeline *timeline, int64_t amount) {
        if (timeline->count == TIMELINE_POINTS)
                memmove(timeline->points, timeline->points + 1,
                        (size_t) --timeline->count * sizeof(int64_t));
        timeline->points[timeline->count++] = amount;
}

void timeline_set(Timeline *timeline, usec_t now, int64_t amount) {
        int64_t step = now / TIMELINE_STEP_USEC;

        /* The first amount gets a point of its own, so that a rise within the first step still shows. */
        if (timeline->count == 0) {
                append(timeline, amount);
                timeline->step = step - 1;
        }
        for (int64_t missing = MIN(step - timeline->step, TIMELINE_POINTS); missing > 0; missing--)
                append(timeline, timeline->points[timeline->count - 1]);
        timeline->points[timeline->count - 1] = amount;
        timeline->step = step;
}

int64_t timeline_rise(const Timeline *timeline) {
        int64_t rise = 0;

        for (int i = 0; i < timeline->count; i++)
                rise = MAX(rise, timeline->points[timeline->count - 1] - timeline->points[i]);
        return rise;
}

json_t *timeline_points(const Timeline *timeline) {
        json_t *points = json_array();

        for (int i = 0; i < timeline->count; i++)
                json_append(&points, json_integer(timeline->points[i]));
        return points;
}

json_t *timeline_to_json(const Timeline *available, json_t *pods) {
        return json_build((JsonMembers){
                { "stepUsec", json_integer(TIMELINE_STEP_USEC) },
                { "available", timeline_points(available) },
                { "pods", pods },
        });
}
