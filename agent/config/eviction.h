/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of the configuration that says when pods are evicted, and which. */
#pragma once

#include "api/schema.h"

typedef enum Signal {
        SIGNAL_MEMORY,
        SIGNAL_NODEFS,
        SIGNAL_NODEFS_INODES,
        SIGNAL_IMAGEFS,
        SIGNAL_IMAGEFS_INODES,
        SIGNAL_PIDS,
        SIGNAL_COUNT,

        /* A pod has exceeded its own limit on ephemeral storage. This has no threshold, and is not a valid
         * index into an array of SIGNAL_COUNT items. */
        SIGNAL_STORAGE_LIMIT = SIGNAL_COUNT,
} Signal;
extern const char *const signal_names[];

/* The node conditions MemoryPressure, DiskPressure and PIDPressure. */
typedef enum Pressure {
        PRESSURE_MEMORY,
        PRESSURE_DISK,
        PRESSURE_PIDS,
        PRESSURE_COUNT,
} Pressure;

Pressure signal_pressure(Signal signal);
/* The resource's name in messages, as in "The node was low on resource: inodes". */
const char *signal_resource(Signal signal);

/* An amount or a share of capacity. A zeroed Threshold is never met. */
typedef struct Threshold {
        Quantity quantity;
        float fraction;
} Threshold;

int64_t threshold_amount(const Threshold *threshold, int64_t capacity);

typedef struct SignalConfig {
        Threshold hard, soft, minimum_reclaim;
        usec_t soft_grace;
} SignalConfig;

typedef enum RankingKind {
        RANKING_KEELET,
        RANKING_KUBELET,
} RankingKind;
extern const char *const ranking_kind_names[];

/* keelet.squeeze: what to do about a workload that hurts others by thrashing in memory. */
typedef enum SqueezeMode {
        SQUEEZE_EVICT,
        SQUEEZE_REPORT,
        SQUEEZE_OFF,
} SqueezeMode;
extern const char *const squeeze_mode_names[];

typedef enum SensorKind {
        SENSOR_BPF,
        SENSOR_FALLBACK,
} SensorKind;
extern const char *const sensor_kind_names[];

/* The kernel events that the BPF sensor attaches to, as named in keelet.disabledHooks. The sensor works with
 * any subset of them. */
typedef enum AttachPoint {
        ATTACH_CHARGE,
        ATTACH_MLOCK,
        ATTACH_STALL,
        ATTACH_LIMIT_RECLAIM,
        ATTACH_DIRECT_RECLAIM,
        ATTACH_COMPACTION,
        ATTACH_KSWAPD,
        ATTACH_PAGE_OUT,
        ATTACH_REFAULT,
        ATTACH_OOM_KILL,
        ATTACH_CGROUP_REMOVAL,
        ATTACH_COUNT,
} AttachPoint;
extern const char *const attach_point_names[];

typedef unsigned AttachPointSet;
#define ATTACH_BIT(point) (1U << (point))

/* Holds no pointer, so it may be copied and kept. */
typedef struct EvictionConfig {
        SignalConfig signals[SIGNAL_COUNT];
        int64_t max_pod_grace_seconds; /* negative to use the pod's own grace period */
        usec_t pressure_transition, image_minimum_age;
        RankingKind ranking;
        SqueezeMode squeeze;
        SensorKind sensor;
        AttachPointSet disabled_hooks;
        bool storage_limits;
        /* evictionHard is set without memory.available. keelet still evicts at the default threshold. But
         * the kubelet would have none, so the threshold is not subtracted from allocatable memory. */
        bool memory_threshold_is_implied;
} EvictionConfig;

EvictionConfig eviction_config_defaults(void);

/* The configuration file's eviction maps, each from a signal's name to its value. */
typedef struct EvictionMaps {
        StringMap hard, soft, soft_grace, minimum_reclaim;
        bool merge_defaults;
} EvictionMaps;

/* Parses the maps into a config that began as eviction_config_defaults(). Unless merge_defaults is set, an
 * evictionHard map drops the default hard thresholds, except that of memory.available. */
void eviction_config_apply(EvictionConfig *config, const EvictionMaps *maps, Problems *problems);

FieldParser parse_attach_points;
