/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Removes images that nothing uses or is about to use, one after the other. */
#pragma once

#include "image/gc-policy.h"
#include "pod-state/view.h"

typedef struct ImageCollector ImageCollector;

typedef struct ImageGcResult {
        size_t n_removed;
        int64_t wanted_bytes, freed_bytes; /* the second by the sizes that the runtime gives */
        bool fell_short;
        const char *failure; /* why it gave up early; else NULL */
} ImageGcResult;

/* Called after the collector was freed and its owner's handle cleared. */
typedef void (*ImageCollectorHandler)(void *userdata, const ImageGcResult *outcome);

typedef struct ImageCollection {
        const NodeView *view;
        ImageGcGoal goal;
        ImageUses *uses; /* must outlive the collector, which adds to them */
        usec_t uptime;
        ImageCollectorHandler handler;
        void *userdata;
} ImageCollection;

int image_collector_start(const ImageCollection *collection, ImageCollector **handle);
ImageCollector *image_collector_free(ImageCollector *collector);
