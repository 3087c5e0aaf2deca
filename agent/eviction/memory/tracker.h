/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tracks the memory of one cgroup over time: a pod's, the pod tree or system.slice. Only tracker_open()
 * allocates. */
#pragma once

#include "cgroup/memory.h"
#include "eviction/growth.h"
#include "eviction/memory/sensor.h"
#include "eviction/reclaimable.h"

/* The counters that a ThrashingWindow is the difference of. */
typedef struct ThrashingCounters {
        int64_t refaulted_bytes, restored_bytes, cache_bytes, own_limit_hits;
        usec_t stall, io_stall;
        uint64_t refaults, active_refaults, paged_out_by_own, paged_out_by_shared; /* from the BPF sensor */
} ThrashingCounters;

typedef struct Tracker {
        CgroupMeter meter;
        uint64_t cgroup_id;
        struct account *account;      /* NULL if the BPF sensor has no account for the cgroup */
        AttachPointSet attach_points; /* the attach points that feed the account */

        MemoryUse use;          /* at the last reading */
        uint64_t charged_pages; /* the account's count just before the last reading */
        /* What the last slab test found, capped at the cgroup's current slab. It counts as unreclaimable. */
        int64_t pinned_slab_bytes;
        SwapLimits swap_limits;
        int64_t swap_bytes; /* memory.swap.current; read only if the limits allow for any */
        Growth growth;
        Thrashing thrashing;
        int64_t peak_bytes; /* the highest tracker_usage() read since the owner last set this to 0 */
        ThrashingCounters mark;
} Tracker;
#define TRACKER_CLOSED ((Tracker){ .meter = CGROUP_METER_CLOSED })

int tracker_open(Tracker *tracker, const CgroupPath *path);
void tracker_close(Tracker *tracker);

/* Both take NULL for no sensor. */
void tracker_open_account(Tracker *tracker, const Sensor *sensor, AccountKind kind);
void tracker_close_account(Tracker *tracker, const Sensor *sensor);

void tracker_read(Tracker *tracker);

/* The usage by which the cgroup is ranked: its unreclaimable memory, and what it has in swap instead. */
int64_t tracker_usage(const Tracker *tracker);
ChargedMemory tracker_charged_memory(const Tracker *tracker);

void tracker_set_swap_limits(Tracker *tracker, const SwapLimits *limits);

/* Records the result of a test for pinned slab. */
void tracker_set_pinned_slab(Tracker *tracker, int64_t bytes);

/* False if nothing was charged since the last reading, which is then an upper bound. */
bool tracker_may_have_grown(const Tracker *tracker);

/* What a ThrashingWindow needs to know from outside its cgroup. */
typedef struct ReclaimConditions {
        usec_t elapsed;
        bool is_shared;     /* the pod tree or the machine was full */
        int64_t most_bytes; /* as for thrashing_update() */
        /* How far the headroom is above the hard threshold, without the cache of other thrashing pods. */
        int64_t spare_bytes;
} ReclaimConditions;

/* Ends a ThrashingWindow and begins the next. If no time has elapsed, it only begins one. */
void tracker_update_thrashing(Tracker *tracker, const ReclaimConditions *conditions);
void tracker_reset_thrashing(Tracker *tracker);

/* Sets the members of a Candidate that are measured. */
void tracker_fill_candidate(const Tracker *tracker, Candidate *candidate);

/* Totals since the cgroup was made. Those by cause count from when the sensor began to track the cgroup. */
typedef struct ReclaimStats {
        usec_t stall; /* while any of its tasks was stalled */
        int64_t refaulted_bytes;

        bool has_causes;
        int64_t total_charged_bytes;
        usec_t stall_by_cause[CAUSE_COUNT]; /* added up over its tasks */
        int64_t reclaims[CAUSE_COUNT], oom_kills[CAUSE_COUNT];
} ReclaimStats;
extern const char *const cause_names[];

ReclaimStats tracker_reclaim_stats(const Tracker *tracker, const Sensor *sensor);
