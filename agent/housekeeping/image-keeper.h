/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps track of the images' use, starts their collections, and tells of those that fail. */
#pragma once

#include "housekeeping/image-collector.h"
#include "housekeeping/probe.h"

/* It must not move in memory. */
typedef struct ImageKeeper {
        PodManager *manager;
        void (*on_collected)(void *userdata, size_t n_removed);
        void *userdata;

        /* Private. */
        usec_t started_at;
        ImageUses uses;
        ImageSchedule schedule;
        int64_t usage_percent; /* when the routine collection began */
        ImageCollector *routine, *purge;
} ImageKeeper;

void image_keeper_init(ImageKeeper *keeper, PodManager *manager,
                       void (*on_collected)(void *userdata, size_t n_removed), void *userdata);
void image_keeper_done(ImageKeeper *keeper);

/* Takes a reading of the images' file system. Asks nothing of the runtime unless a collection is due. */
void image_keeper_check(ImageKeeper *keeper, Stock bytes, usec_t now);

/* Lets the next check collect, however the last collection went. */
void image_keeper_retry_soon(ImageKeeper *keeper);

/* For a shortage of disk: removes all that can go, in place of any routine collection. */
void image_keeper_purge(ImageKeeper *keeper, usec_t now);

static inline bool image_keeper_is_purging(const ImageKeeper *keeper) {
        return keeper->purge;
}
