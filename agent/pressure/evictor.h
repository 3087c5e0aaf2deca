/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The thread that senses, ranks and kills. It works from its own table of pods and waits on no runtime, no
 * disk and not on the main loop, which it tells afterwards. These functions are for the main thread. */
#pragma once

#include "base/timer.h"
#include "pressure/eviction.h"

typedef struct Evictor Evictor;
typedef struct Watched Watched;

/* The handler runs on the main loop, ahead of other work, when a pod was evicted or a shortage began or
 * ended.
 */
int evictor_new(sd_event *event, TimerHandler handler, void *userdata, Evictor **ret);
/* Every pod must have been unwatched. */
Evictor *evictor_free(Evictor *evictor);

typedef struct EvictorSettings {
        CgroupPath tree;
        int64_t tree_limit_bytes, threshold_bytes;
        SensorKind sensor;
} EvictorSettings;

/* Starts the thread, or changes what it goes by. The tree must exist. */
int evictor_configure(Evictor *evictor, const EvictorSettings *settings);

typedef struct WatchRequest {
        const CgroupPath *cgroup;
        const char *uid, *name; /* both must outlive the watch */
        int64_t priority, request_bytes;
        usec_t grace;
        void *owner;
        const Eviction *eviction; /* if it was evicted before it came to be watched */
} WatchRequest;

int evictor_watch(Evictor *evictor, const WatchRequest *request, Watched **ret);
Watched *evictor_unwatch(Evictor *evictor, Watched *watched);

/* Whether the pod was evicted; if so, *ret says why. The thread kills it when its grace is over or the
 * headroom is gone. Until then, asking it to stop is the caller's job. */
bool evictor_was_evicted(Evictor *evictor, const Watched *watched, Eviction *ret);

/* Whether its cgroup was removed, so that a new one of that name needs a new watch. */
bool watched_is_orphaned(const Watched *watched);

/* Unreclaimable memory, now. */
int64_t watched_usage(const Watched *watched);

typedef struct EvictorStatus {
        const Sensor *sensor; /* NULL until configured */
        int64_t threshold_bytes, available_bytes[SCOPE_COUNT];
        bool is_short;
        bool is_helpless;     /* short, with no pod that may be evicted */
        usec_t last_shortage; /* monotonic; 0 for never */
        usec_t kill_time;
        uint64_t wakeups[WAKE_CAUSE_COUNT], evictions;
} EvictorStatus;

EvictorStatus evictor_status(Evictor *evictor);

/* The ranking as of now, in an array for the caller to free. */
int evictor_rank(Evictor *evictor, Candidate **ret, size_t *ret_count);

/* The owner of the pod that a candidate stands for. */
void *evictor_owner(const Evictor *evictor, const Candidate *candidate);
