/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The usage histories and the latest findings, with the checkpoint that keeps them across restarts. A
 * finding is a JSON object about an OOM kill, a stall or a leak, in the documented format. */
#pragma once

#include "advice/workload.h"
#include "base/checkpoint.h"
#include "base/work.h"

/* Beyond this many, a new history replaces the one that has gone unused longest. */
#define STORE_HISTORIES_MAX 1024U
#define STORE_FINDINGS_MAX 32U

typedef struct StoredUsage {
        Target target; /* points into texts */
        UsageHistory history;
        usec_t last_seen;  /* realtime */
        usec_t sampled_at; /* monotonic; 0 until this process has added to the history */
        unsigned n_users;
        char texts[];
} StoredUsage;

typedef struct Store {
        ARRAY(StoredUsage *) usages;
        ARRAY(char *) findings; /* serialised, oldest first */

        /* Private. */
        sd_event *event;
        CheckpointType type;
        Work *work;
        char *saving; /* the text that the helper thread writes */
        bool is_failing;
} Store;

/* Loads the checkpoint, if there is one. The directory must outlive the store. */
void store_init(Store *store, sd_event *event, const char *directory);
/* Saves the store first. */
void store_done(Store *store);

/* Saves on a helper thread. False if an earlier save is still under way. */
bool store_save(Store *store);

/* Finds or adds the target's history, which stays until it is released. NULL if there is no room. */
StoredUsage *store_acquire(Store *store, const Target *target);
/* Takes NULL too. */
void store_release(Store *store, StoredUsage *usage);

/* Adds a stretch that ends at this monotonic time. Replicas that add the same stretch are watched
 * only once. */
void stored_usage_add(StoredUsage *usage, UsagePeriod stretch, usec_t now);

/* Replaces any finding with the same pod, container and reason. */
void store_add_finding(Store *store, const json_t *finding);
/* Newest first. NULL when out of memory. */
json_t *store_findings(const Store *store);
