/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The values that pass between the evictor and its callers. */
#pragma once

#include "base/histogram.h"
#include "base/timer.h"
#include "eviction/memory/tracker.h"
#include "node/machine.h"

typedef struct Evictor Evictor;
typedef struct EvictorPod EvictorPod;

/* For the one reader that follows the pods' memory over time; see evictor-sample.h. All are called on the
 * main thread. */
typedef struct EvictorSubscriber {
        /* A pod is watched, or has a new spec. */
        void (*on_watch)(void *userdata, EvictorPod *pod, const CgroupPath *cgroup, PodSpec *spec);
        /* The pod can be sampled for the last time. */
        void (*on_unwatch)(void *userdata, EvictorPod *pod);
        /* Every SAMPLE_USEC while the pods' memory changes, and at once after an OOM kill. */
        Callback on_sample_due;
        /* May add members to a decision's record. */
        void (*on_record)(void *userdata, json_t *record);
        void *userdata;
} EvictorSubscriber;

#define SAMPLE_USEC (10 * USEC_PER_SEC)

typedef struct EvictorSettings {
        EvictionConfig config;
        MemoryConfig memory;
        CgroupPath tree;
        int64_t tree_limit_bytes, reserved_bytes;
        Machine machine;
        int64_t max_pods; /* sizes the sensor's maps as it starts */
} EvictorSettings;

typedef struct EvictorStatus {
        const Sensor *sensor; /* NULL until configured */
        EvictionRules rules;
        int64_t capacity_bytes[SCOPE_COUNT], available_bytes[SCOPE_COUNT];
        /* Pinned slab, stuck writeback and cache below memory.min: the kernel calls them reclaimable, but
         * keelet counts them as used. */
        int64_t pinned_bytes[SCOPE_COUNT];
        int64_t swappable_bytes[SCOPE_COUNT]; /* anonymous memory that counts as available */
        int64_t margin_bytes[SCOPE_COUNT];    /* see eviction/margin.h */
        int64_t reserve_bytes;                /* what the kernel keeps from user space */
        /* What cannot be reclaimed outside the pods, with that reserve. It follows only the changes that
         * matter to tree_protection(). */
        int64_t host_bytes;
        ShortageKind shortage;
        bool is_pressure;     /* a threshold is met, or a squeeze's victim is terminating */
        usec_t last_pressure; /* monotonic; 0 for never */
        usec_t last_relief;   /* when the last recorded shortage ended; monotonic */
        usec_t kill_time;
        int64_t wakeups[WAKE_CAUSE_COUNT], evictions, lost_records;
        Histogram reactions; /* from waking to the kill, or to the start of the grace period */
} EvictorStatus;
extern const HistogramBounds reaction_bounds;
