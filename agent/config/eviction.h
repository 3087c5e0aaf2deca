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

        /* A pod's own limit on local storage, which evicts with no threshold. */
        SIGNAL_STORAGE_LIMIT = SIGNAL_COUNT,
} Signal;
extern const char *const signal_names[];

/* One for each node condition. */
typedef enum Pressure {
        PRESSURE_MEMORY,
        PRESSURE_DISK,
        PRESSURE_PIDS,
        PRESSURE_COUNT,
} Pressure;

Pressure signal_pressure(Signal signal);
/* As in "The node was low on resource: inodes". */
const char *signal_resource(Signal signal);

/* An amount or a share of capacity. Zeroed, it is never met. */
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

/* The places in the kernel that the BPF sensor listens at. It works with any choice of them. */
typedef enum Hook {
        HOOK_CHARGE,
        HOOK_MLOCK,
        HOOK_STALL,
        HOOK_LIMIT_RECLAIM,
        HOOK_DIRECT_RECLAIM,
        HOOK_COMPACTION,
        HOOK_KSWAPD,
        HOOK_PAGE_OUT,
        HOOK_REFAULT,
        HOOK_OOM_KILL,
        HOOK_CGROUP_REMOVAL,
        HOOK_COUNT,
} Hook;
extern const char *const hook_names[];

typedef unsigned HookSet;
#define HOOK_BIT(hook) (1U << (hook))

/* Holds no pointer, so it may be copied and kept. */
typedef struct EvictionConfig {
        SignalConfig signals[SIGNAL_COUNT];
        int64_t max_pod_grace_seconds; /* negative for the pod's own */
        usec_t pressure_transition, image_minimum_age;
        RankingKind ranking;
        SqueezeMode squeeze;
        SensorKind sensor;
        HookSet disabled_hooks;
        bool storage_limits;
        /* evictionHard dropped the default for memory.available. The kubelet then has no threshold to keep
         * out of allocatable memory, so the one that keelet still evicts at is not kept out either. */
        bool memory_threshold_is_implied;
} EvictionConfig;

EvictionConfig eviction_config_defaults(void);

/* The file's maps, each from a signal's name to its value. */
typedef struct EvictionMaps {
        StringMap hard, soft, soft_grace, minimum_reclaim;
        bool merge_defaults;
} EvictionMaps;

void eviction_config_apply(EvictionConfig *config, const EvictionMaps *maps, Problems *problems);

FieldParser parse_hook_set;
