/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The thread that senses memory, ranks and kills. It works from its own table of pods and waits on no
 * runtime, no disk and not on the main loop, which it tells afterwards. These functions are for the main
 * thread. */
#pragma once

#include "base/histogram.h"
#include "base/timer.h"
#include "eviction/eviction.h"
#include "eviction/history.h"
#include "eviction/memory/tracker.h"

typedef struct Evictor Evictor;
typedef struct EvictorPod EvictorPod;

/* Either may be NULL. */
typedef struct EvictorHandlers {
        /* For each decision, before its record goes into the history. */
        void (*on_decision)(void *userdata, const json_t *record);
        /* After that, and when a shortage began or ended. Runs ahead of the main loop's other work. */
        TimerHandler on_news;
        void *userdata;
} EvictorHandlers;

/* One that only observes opens no file for writing in a pod's cgroup, and leaves no note. It decides and
 * records as the other does, and goes on as if each victim were leaving until the shortage is over. */
int evictor_new(sd_event *event, History *history, bool observes, const EvictorHandlers *handlers,
                Evictor **ret);
/* Every pod must have been unwatched. */
Evictor *evictor_free(Evictor *evictor);

typedef struct EvictorSettings {
        EvictionConfig config;
        CgroupPath tree;
        int64_t tree_limit_bytes, node_memory_bytes;
        int64_t max_pods; /* sizes the sensor's maps as it starts */
} EvictorSettings;

/* Starts the thread, or changes what it goes by. The tree must exist. */
int evictor_configure(Evictor *evictor, const EvictorSettings *settings);

typedef struct WatchRequest {
        const CgroupPath *cgroup;
        const PodSpec *spec;
        bool in_cluster;
        const Eviction *eviction; /* if it was evicted before it came to be watched */
} WatchRequest;

/* Keeps nothing that the request points to. */
int evictor_watch(Evictor *evictor, const WatchRequest *request, EvictorPod **ret);
EvictorPod *evictor_unwatch(Evictor *evictor, EvictorPod *watched);

/* For a pod that was resized. */
void evictor_set_request(Evictor *evictor, EvictorPod *watched, const PodSpec *spec);

/* Whether the pod was evicted; if so, *ret says why. The thread kills it when its grace is over or the
 * headroom is gone. Until then, asking it to stop is the caller's job. */
bool evictor_was_evicted(Evictor *evictor, const EvictorPod *watched, Eviction *ret);

/* Has the thread treat the pod as one of its own victims. False if it is one already. */
bool evictor_take_eviction(Evictor *evictor, EvictorPod *watched, const Eviction *eviction);

/* Has the thread kill a victim after this long at the latest. */
void evictor_shorten_grace(Evictor *evictor, EvictorPod *watched, usec_t grace);

/* Whether its cgroup was removed, so that a new one of that name needs a new watch. */
bool evictor_pod_is_orphaned(const EvictorPod *watched);

/* Unreclaimable memory, now. */
int64_t evictor_pod_usage(const EvictorPod *watched);

/* Whether the kernel has killed in this pod since the last call, or since the watch began. */
bool evictor_pod_had_oom_kill(EvictorPod *watched);

typedef struct OomKill {
        Cause cause;
        int64_t limit_bytes; /* 0 if unknown */
} OomKill;

/* Which limit the kernel last killed in this pod for. False if there is no telling. */
bool evictor_last_oom_kill(Evictor *evictor, EvictorPod *watched, OomKill *ret);

typedef struct EvictorStatus {
        const Sensor *sensor; /* NULL until configured */
        Rules rules;
        int64_t capacity_bytes[SCOPE_COUNT], available_bytes[SCOPE_COUNT];
        ShortageKind shortage;
        bool is_pressure;     /* a threshold is met, or a victim of a squeeze is leaving */
        usec_t last_pressure; /* monotonic; 0 for never */
        usec_t last_relief;   /* likewise, from a shortage that a decision was recorded for */
        usec_t kill_time;
        int64_t wakeups[WAKE_CAUSE_COUNT], evictions, lost_records;
        Histogram reactions; /* from waking to the kill, or to the start of the grace period */
} EvictorStatus;
extern const HistogramBounds reaction_bounds;

EvictorStatus evictor_status(Evictor *evictor);

/* history_held_by(), for memory. */
json_t *evictor_held_by(const Evictor *evictor);

/* What it points to lasts until the next pod is unwatched. */
typedef struct Inspection {
        PodName name; /* empty for the system's services */
        const CgroupPath *cgroup;
        Candidate candidate; /* its id rises with the index */
        Activity activity;
        bool is_ranked; /* it has processes, and has not been evicted */
} Inspection;

/* Reads the system's services and then every pod afresh, into an array for the caller to free. This neither
 * delays an eviction nor changes one. */
int evictor_inspect(Evictor *evictor, Inspection **ret, size_t *ret_count);
