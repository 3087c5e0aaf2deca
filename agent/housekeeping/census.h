/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Measures the footprints of the pods that could be evicted. Pods may come and go meanwhile. */
#pragma once

#include "pod/manager.h"
#include "policy/footprint.h"
#include "policy/reclaim.h"

typedef enum CensusKind {
        CENSUS_TASKS,
        CENSUS_DISK,
        CENSUS_LIMITS, /* only what some limit applies to */
} CensusKind;

typedef struct CensusEntry {
        Footprint footprint;
        PodSpec *spec;

        /* Set by census_follow(). */
        int64_t growth_rates[SIGNAL_COUNT], rises[SIGNAL_COUNT];

        /* Private. */
        usec_t start_time;
        bool lacks_layers,
                was_cut_short; /* the runtime did not size them all; a walk reached its deadline */
        const char **log_paths, **volume_paths; /* NULL for what is not walked */
        const char **run_ids;                   /* likewise, for a layer that is not asked about */
} CensusEntry;

typedef struct Census {
        ARRAY(CensusEntry) entries; /* oldest pod first */
        bool is_complete;           /* false if it gave up for the runtime's figures being too old */
        bool has_growth;            /* census_follow() had an earlier one to compare it with */
        usec_t walk_time;
        usec_t began_at; /* realtime */

        /* Set by census_follow(). */
        usec_t read_at;
        int64_t available[SIGNAL_COUNT], host_growth_rates[SIGNAL_COUNT];

        /* Private. */
        PodManager *manager;
        CensusKind kind;
        Arena arena;
        bool wants_layers;
        usec_t fresh_since;
        TimerHandler on_done;
        void *userdata;
        GrpcCall *call;
        Work *work;
        atomic_bool cancelled;
} Census;

/* Takes note of the pods. One of tasks is complete at once. NULL when out of memory. */
Census *census_new(PodManager *manager, CensusKind kind);
Census *census_free(Census *census);
DEFINE_CLEANUP(Census *, census_free)

/* Writable layers are as the runtime last measured them. If that was before fresh_since (realtime; 0 for any
 * time), nothing is walked. on_done may free the census. */
int census_start(Census *census, usec_t fresh_since, TimerHandler on_done, void *userdata);

/* Works out the growth of the pods and the host since the previous census of the same shortage, which may be
 * NULL. The readings must be as recent as the census. */
void census_follow(Census *census, const Census *previous, const Reading readings[static SIGNAL_COUNT],
                   bool separate);

static inline bool census_is_running(const Census *census) {
        return census && (census->call || census->work);
}

/* NULL if it has gone or begun anew since. */
Pod *census_find(const Census *census, const CensusEntry *entry);
/* Likewise, and if it can no longer be evicted. */
Pod *census_pod(const Census *census, const CensusEntry *entry);
