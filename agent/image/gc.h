/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Image garbage collection: removes the images that no container uses and no pod is about to use.
 * gc-policy.h decides when, and in which order; this file calls the runtime and reports failures. */
#pragma once

#include "image/gc-policy.h"
#include "node/file-system.h"
#include "pod-state/view.h"

typedef struct ImageGcRun ImageGcRun;

/* Must not move in memory. */
typedef struct ImageGc {
        const NodeView *view;
        void (*on_collected)(void *userdata, size_t n_removed);
        void *userdata;

        /* Private. */
        usec_t started_at;
        json_t *uses; /* see image_uses_record() */
        ImageSchedule schedule;
        int64_t usage_percent; /* of the images' file system, when the last scheduled run began */
        ImageGcRun *run;       /* NULL between collections */
} ImageGc;

/* on_collected is called after each purge, and after a scheduled run that removed an image. */
void image_gc_init(ImageGc *gc, const NodeView *view, void (*on_collected)(void *userdata, size_t n_removed),
                   void *userdata);
void image_gc_done(ImageGc *gc);

/* Call it with each reading of the images' file system. Records which images are in use, and starts a run if
 * one is due. */
void image_gc_check(ImageGc *gc, Availability bytes, usec_t now);
/* Ends the back-off, so that the next check may start a run. */
void image_gc_retry_soon(ImageGc *gc);

/* For disk pressure: removes every image that may be removed. Replaces a scheduled run that is under way. */
void image_gc_purge(ImageGc *gc, usec_t now);
bool image_gc_is_purging(const ImageGc *gc);
