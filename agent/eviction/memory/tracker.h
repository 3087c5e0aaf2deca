/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the memory of one cgroup over time: a pod's, or that of the system's services. After it is opened,
 * nothing here allocates. */
#pragma once

#include "cgroup/memory.h"
#include "eviction/growth.h"
#include "eviction/memory/sensor.h"

/* The counters that a ThrashingWindow is the difference of. */
typedef struct ThrashingMark {
        int64_t refaulted_bytes, own_limit_hits;
        usec_t stall;
        uint64_t refaults, pushed_by_own, pushed_by_shared; /* the sensor's */
} ThrashingMark;

typedef struct Tracker {
        CgroupMeter meter;
        uint64_t cgroup_id;
        struct account *account; /* NULL if the sensor has none for it */
        HookSet hooks;           /* those that feed the account */

        MemoryUse use;             /* at the last reading */
        uint64_t charged_pages;    /* the account's, just before that */
        int64_t pinned_slab_bytes; /* as the last test found, and no more than is left; counts as
                                      unreclaimable */
        Growth growth;
        Thrashing thrashing;
        ThrashingMark mark;
} Tracker;
#define TRACKER_CLOSED ((Tracker){ .meter = CGROUP_METER_CLOSED })

int tracker_open(Tracker *tracker, const CgroupPath *path);
void tracker_close(Tracker *tracker);

/* Both take NULL for no sensor. */
void tracker_open_account(Tracker *tracker, const Sensor *sensor, AccountKind kind);
void tracker_close_account(Tracker *tracker, const Sensor *sensor);

void tracker_read(Tracker *tracker);

/* Takes in what a test found pinned. */
void tracker_set_pinned_slab(Tracker *tracker, int64_t bytes);

/* If not, nothing was charged since the last reading, which is therefore an upper bound. */
bool tracker_may_have_grown(const Tracker *tracker);

/* Ends a window of this length, or with 0 only begins the next. most_bytes is as for thrashing_update(). */
void tracker_follow_thrashing(Tracker *tracker, usec_t elapsed, bool shared_reclaim, int64_t most_bytes);
void tracker_forget_thrashing(Tracker *tracker);

/* Sets the members that are measured. */
void tracker_fill_candidate(const Tracker *tracker, Candidate *candidate);

/* Totals, each since the cgroup was made or, for those by cause, since the sensor began to follow it. */
typedef struct Activity {
        usec_t stall; /* while any of its tasks was stalled */
        int64_t refaulted_bytes;

        bool has_causes;
        int64_t total_charged_bytes;
        usec_t stall_by_cause[CAUSE_COUNT]; /* added up over its tasks */
        int64_t reclaims[CAUSE_COUNT], oom_kills[CAUSE_COUNT];
} Activity;
extern const char *const cause_names[];

Activity tracker_activity(const Tracker *tracker, const Sensor *sensor);
