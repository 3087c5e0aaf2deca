/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the eviction thread and the main thread share. */
#pragma once

#include <pthread.h>

#include "eviction/memory/evictor.h"
#include "eviction/pinned.h"

typedef enum Fate {
        FATE_RUNNING,
        FATE_SPARED, /* an observer would have evicted it */
        FATE_IN_GRACE,
        FATE_KILLED,  /* its memory is on the way back */
        FATE_SETTLED, /* all has come back that will */
} Fate;

struct EvictorPod {
        /* Constant. */
        int64_t id;
        PodName name;
        CgroupPath cgroup;
        int64_t priority, request_bytes, kubelet_request_bytes;
        int64_t limit_bytes;     /* 0 for none */
        bool reaches_host_tmpfs; /* so files that it is charged for may outlast it */
        usec_t grace;
        int kill_fd;

        /* Under the lock. */
        Tracker tracker;
        uint64_t read_in_round, checked_in_round; /* for its memory, and for having processes */
        bool is_empty;
        bool is_timed; /* its kill met processes, and so tells how long one takes */
        Fate fate;
        Eviction eviction;
        usec_t kill_at;  /* when it was or will be killed */
        usec_t freed_at; /* when its usage last fell; 0 until it has */
        int64_t held_bytes;

        /* The main thread's. */
        int64_t ooms_seen[CAUSE_MACHINE]; /* by the kernel's own counters */
        int64_t kills_seen;
        usec_t slab_tested_at;
        EvictorPod *next_departed;
        char texts[];
};

/* A decision on its way to the history. */
typedef struct PendingRecord {
        Decision decision;
        Candidate pods[DECISION_PODS_MAX];
        size_t n_ranked;
        WakeCause woken_by;
} PendingRecord;

#define PENDING_RECORDS_MAX 4

/* The thread's view of shared reclaim. */
typedef struct ReclaimWatch {
        usec_t looked_at;
        int64_t tree_hits, machine_pages;
        bool is_following;                /* the trackers' marks are from the last look */
        bool is_thrashinged, is_squeezed; /* some spell of strain goes on; it amounts to suffering */
} ReclaimWatch;

typedef enum SlabTestState {
        SLAB_TEST_IDLE,
        SLAB_TEST_WANTED, /* by the thread, until the main thread has the result */
        SLAB_TEST_DONE,   /* until the thread has measured with the result */
} SlabTestState;

typedef struct SlabTest SlabTest;

struct Evictor {
        /* The main thread holds the lock only to copy a few values, and inherits the thread's priority. */
        EvictorSettings settings;
        pthread_mutex_t lock;
        EvictorPod **pods;     /* by id */
        Candidate *candidates; /* the thread's scratch space */
        size_t n_pods, capacity;
        Tracker system;
        RateAnchor anchors[SCOPE_COUNT];
        usec_t sampled_at; /* when growth was last brought up to date */
        EvictorStatus status;
        PendingRecord pending[PENDING_RECORDS_MAX];
        uint64_t n_recorded, n_collected; /* both index that, as a ring */
        SlabTestState slab_test_state;
        int64_t pinned_bytes[SCOPE_COUNT]; /* listed as reclaimable, and counted as used */
        bool stopping;

        /* Changed only while the thread is stopped. */
        bool observes;
        int wake_fd, news_fd, tree_max_fd;
        Sensor *sensor;
        Tracker tree;
        NodeMeter node_meter;

        /* The thread's. */
        Situation situation;
        Breach breaches[SCOPE_COUNT];
        int64_t sampled_available[SCOPE_COUNT];
        usec_t all_read_at, kill_timed_at;
        uint64_t round;
        Growth tree_growth, host_growth; /* of all pods, and of all else */
        usec_t measured_at;
        SlabFacts slab_tested;
        Writeback writebacks[SCOPE_COUNT];
        ReclaimWatch reclaim;
        ShortageKind reported; /* of the decision that removed nobody, until that shortage is over */
        bool awaits_relief;

        /* The main thread's. */
        bool started;
        pthread_t thread;
        sd_event_source *news_source;
        EvictorHandlers handlers;
        History *history;
        SlabTest *slab_test;
        int64_t last_id;
        EvictorPod *departed; /* unwatched, and kept for the pending records that name them */
};

static inline pthread_mutex_t *evictor_lock(Evictor *evictor) {
        (void) pthread_mutex_lock(&evictor->lock);
        return &evictor->lock;
}
DEFINE_CLEANUP(pthread_mutex_t *, pthread_mutex_unlock)
#define LOCK_UNTIL_RETURN(evictor)                                                        \
        _cleanup_(pthread_mutex_unlockp) __attribute__((unused)) pthread_mutex_t *_held = \
                evictor_lock(evictor)

/* evictor-thread.c */
void *evictor_run(void *userdata);

/* evictor-measure.c */

/* Begins a round with new gauges, and samples growth if they moved. Returns whether they did. */
bool evictor_measure_gauges(Evictor *evictor, usec_t now);

/* Looks at shared reclaim and who suffers from it, if that is due. Returns the time for the next look. */
usec_t evictor_measure_thrashing(Evictor *evictor, usec_t now);
void evictor_forget_thrashing(Evictor *evictor);

/* The victims have processes, and were read in this round. */
Decision evictor_decide(Evictor *evictor, usec_t now);

Candidate watched_candidate(const EvictorPod *pod);

/* NULL if it is not in the table. */
EvictorPod *evictor_find(const Evictor *evictor, int64_t id);

/* evictor-slab.c */

/* Begins to test the pods' slab, if the thread wants that. */
void evictor_test_slab(Evictor *evictor);
SlabTest *slab_test_free(SlabTest *test);

/* evictor-table.c */
EvictorPod *watched_free(EvictorPod *watched);
