/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps track of the images' use, starts their collections, and tells of those that fail. */
#pragma once

#include "image/collector.h"
#include "node/file-system.h"

/* It must not move in memory. */
typedef struct ImageGc {
        const NodeView *view;
        void (*on_collected)(void *userdata, size_t n_removed);
        void *userdata;

        /* Private. */
        usec_t started_at;
        ImageUses uses;
        ImageSchedule schedule;
        int64_t usage_percent; /* when the routine collection began */
        ImageCollector *routine, *purge;
} ImageGc;

void image_gc_init(ImageGc *keeper, const NodeView *view,
                   void (*on_collected)(void *userdata, size_t n_removed), void *userdata);
void image_gc_done(ImageGc *keeper);

/* Takes a reading of the images' file system. Asks nothing of the runtime unless a collection is due. */
void image_gc_check(ImageGc *keeper, Availability bytes, usec_t now);

/* Lets the next check collect, however the last collection went. */
void image_gc_retry_soon(ImageGc *keeper);

/* For a shortage of disk: removes all that can go, in place of any routine collection. */
void image_gc_purge(ImageGc *keeper, usec_t now);

static inline bool image_gc_is_purging(const ImageGc *keeper) {
        return keeper->purge;
}
