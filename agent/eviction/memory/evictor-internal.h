/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the eviction thread and the main thread share. */
#pragma once

#include <pthread.h>

#include "eviction/history.h"
#include "eviction/memory/evictor-types.h"
#include "eviction/pinned.h"

typedef enum VictimState {
        VICTIM_NONE,
        VICTIM_SIMULATED, /* an observing evictor would have evicted the pod */
        VICTIM_IN_GRACE,
        VICTIM_KILLED, /* the pod's memory is being freed */
        VICTIM_DONE,   /* no more memory is expected from the pod */
} VictimState;

struct EvictorPod {
        /* Constant, except that evictor_set_request() changes the requests and the limit under the lock. */
        int64_t id;
        PodName name;
        CgroupPath cgroup;
        int64_t priority, request_bytes, kubelet_request_bytes;
        int64_t limit_bytes;     /* 0 for none */
        bool reaches_host_tmpfs; /* files that the pod is charged for may outlast it */
        usec_t grace;
        QosClass qos;
        int kill_fd;

        /* Under the lock. */
        Tracker tracker;
        uint64_t read_in_round, checked_in_round; /* last rounds to read its memory and to set is_empty */
        bool is_empty;
        bool is_timed; /* the pod had processes when it was killed, so the kill can be timed */
        VictimState state;
        Eviction eviction;
        usec_t kill_at;           /* when the pod was or will be killed */
        usec_t freed_at;          /* when its usage last fell; 0 until it has */
        int64_t held_bytes;       /* the memory that a victim has yet to free */
        int64_t first_held_bytes; /* its first reading during the grace period; 0 before that */
        int64_t kills_announced;  /* the sensor's count of OOM kills when a sample was last asked for */

        /* Owned by the main thread. */
        int64_t ooms_seen[CAUSE_MACHINE]; /* memory.events' "oom" counts at the last check, by cause */
        int64_t kills_seen;
        uint64_t sampled_pages; /* the account's count of charges at the last sample */
        usec_t slab_tested_at;
        EvictorPod *next_unwatched;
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

/* What the thread knows about reclaim at the pod tree's limit or on the whole machine. */
typedef struct ReclaimWatch {
        usec_t checked_at;
        /* At checked_at: how often the pod tree had reached memory.max, and how many pages kswapd and direct
         * reclaim had freed on the machine. */
        int64_t tree_hits, machine_pages;
        bool is_tracking;               /* the trackers' thrashing counters were read at checked_at */
        bool is_thrashing, is_squeezed; /* some cgroup is thrashing; that amounts to a squeeze */
} ReclaimWatch;

/* When the subscriber is told to take a sample. */
typedef struct SampleSchedule {
        /* The sum of the pod tree's charged and refaulted bytes, which changes when any pod's memory does:
         * in this round, and at the last sample. */
        int64_t tree_activity, sampled_activity;
        usec_t due;
} SampleSchedule;

typedef enum SlabTestState {
        SLAB_TEST_IDLE,
        SLAB_TEST_WANTED, /* the thread asked for a test, and the main thread has no result yet */
        SLAB_TEST_DONE,   /* the thread has yet to measure with the result */
} SlabTestState;

typedef struct SlabTest SlabTest;

struct Evictor {
        /* Under the lock. The main thread holds it only to copy a few values, and inherits the eviction
         * thread's priority meanwhile. */
        EvictorSettings settings;
        pthread_mutex_t lock;
        EvictorPod **pods;     /* sorted by id */
        Candidate *candidates; /* the thread's scratch space */
        size_t n_pods, capacity;
        Tracker system;
        RateAnchor anchors[SCOPE_COUNT];
        usec_t sampled_at; /* when growth was last brought up to date */
        EvictorStatus status;
        PendingRecord pending[PENDING_RECORDS_MAX];
        uint64_t n_recorded, n_collected; /* both index pending as a ring */
        SlabTestState slab_test_state;
        Growth host_growth;      /* of everything on the node but the pods */
        int64_t host_peak_bytes; /* its highest usage since the last sample */
        bool stopping;

        /* Changed only while the thread is stopped. */
        bool observes;
        int wake_fd, notify_fd, sample_fd, tree_max_fd;
        Sensor *sensor;
        Tracker tree;
        NodeMeter node_meter;

        /* Owned by the eviction thread. */
        SignalObservation observation;
        ThresholdsMet thresholds_met[SCOPE_COUNT];
        int64_t sampled_available[SCOPE_COUNT];
        usec_t all_read_at, kill_timed_at;
        bool tree_has_moved; /* since all_read_at */
        usec_t reserve_read_at;
        int64_t boost_bytes; /* of the watermarks, at that time */
        uint64_t round;
        Growth tree_growth;
        SampleSchedule sample_schedule;
        usec_t measured_at;
        SlabTestInputs slab_tested;
        Writeback writebacks[SCOPE_COUNT];
        ReclaimWatch reclaim;
        /* The shortage of the last decision without a victim, until that shortage ends. */
        ShortageKind reported;
        bool awaits_relief;

        /* Owned by the main thread. */
        bool started;
        pthread_t thread;
        sd_event_source *notify_source, *sample_source;
        Callback on_shortage_change;
        void *userdata;
        EvictorSubscriber subscriber;
        History *history;
        SlabTest *slab_test;
        int64_t last_id;
        EvictorPod *unwatched; /* unwatched pods, kept for the pending records that name them */
};

static inline MachineSize machine_size(const Machine *machine) {
        return (MachineSize){ machine->cpu_millis / 1000, sysconf(_SC_PAGESIZE), machine->memory_bytes };
}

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

/* Begins a round by observing both scopes, and samples the pods' growth if either scope moved. Returns
 * whether one did. */
bool evictor_observe_scopes(Evictor *evictor, usec_t now);

/* Rereads every pod, if that is due. The sensor does not see a pod free memory. */
void evictor_refresh_pods(Evictor *evictor, usec_t now, WakeCause woken_by);

/* Reads the kernel's reserve, if that is due. Returns the latest time for the next round. */
usec_t evictor_measure_reserve(Evictor *evictor, usec_t now);

/* Checks which cgroups are thrashing because of shared reclaim, if that is due. Returns the time of the next
 * check. */
usec_t evictor_measure_thrashing(Evictor *evictor, usec_t now);
void evictor_reset_thrashing(Evictor *evictor);

/* Runs decide() on the table. Each victim has processes, and its memory was read in this round. */
Decision evictor_decide(Evictor *evictor, usec_t now);

Candidate evictor_pod_candidate(const EvictorPod *pod);

/* NULL if the pod is not in the table. */
EvictorPod *evictor_find(const Evictor *evictor, int64_t id);

/* evictor-sample.c */

/* Tells the subscriber to take a sample, if one is due. Returns the latest time for the next round. */
usec_t evictor_schedule_sample(Evictor *evictor, usec_t now);

/* evictor-slab.c */

/* Starts the test for pinned slab, if the eviction thread has asked for one. */
void evictor_test_slab(Evictor *evictor);
SlabTest *slab_test_free(SlabTest *test);

/* evictor-table.c */
EvictorPod *evictor_pod_free(EvictorPod *pod);
