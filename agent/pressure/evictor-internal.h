/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the eviction thread and the main thread share. */
#pragma once

#include <pthread.h>

#include "pressure/evictor.h"
#include "pressure/meter.h"

typedef enum Fate {
        FATE_RUNNING,
        FATE_IN_GRACE,
        FATE_KILLED,  /* its memory is on the way back */
        FATE_SETTLED, /* all has come back that will */
} Fate;

struct Watched {
        /* Constant. */
        const char *uid, *name;
        void *owner;
        int64_t priority, request_bytes;
        usec_t grace;
        CgroupMeter meter;
        int kill_fd;

        /* Under the lock. */
        Growth growth;
        Fate fate;
        Eviction eviction;
        usec_t kill_at;  /* when it was or will be killed */
        usec_t freed_at; /* when its usage last fell; 0 until it has */
        int64_t held_bytes;
};

struct Evictor {
        /* Changed only while the thread is stopped. */
        Sensor *sensor;
        CgroupMeter tree_meter;
        NodeMeter node_meter;
        int wake_fd, news_fd;

        /* The main thread holds the lock only to copy a few values, and inherits the thread's priority. */
        pthread_mutex_t lock;
        EvictorSettings settings;
        bool stopping;
        Watched **pods;        /* oldest first, so that an index can serve as a Candidate's id */
        Candidate *candidates; /* the thread's scratch space */
        size_t n_pods, capacity;
        Headroom headroom[SCOPE_COUNT];
        int64_t sampled_available[SCOPE_COUNT];
        usec_t sampled_at; /* when the pods' growth was last brought up to date */
        EvictorStatus status;

        /* The main thread's. */
        pthread_t thread;
        bool started;
        sd_event_source *news_source;
        TimerHandler on_news;
        void *userdata;
};

/* The thread's body. */
void *evictor_run(void *userdata);

/* Reads the distance to a scope's hard limit. */
int evictor_measure(const Evictor *evictor, Scope scope, int64_t *ret_bytes);

/* Brings growth up to date with a new reading of every pod, for which it uses the scratch candidates. */
void watched_sample(Watched *const *pods, size_t count, usec_t elapsed, Candidate *scratch);

/* Fills and sorts candidates from the last sample, and returns how many there are. */
size_t watched_rank(Watched *const *pods, size_t count, Candidate *ret);
