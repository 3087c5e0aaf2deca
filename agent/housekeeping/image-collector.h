/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Removes the images that nothing uses or is about to use, one after the other. */
#pragma once

#include "pod/manager.h"

typedef struct ImageCollector ImageCollector;

/* Called after the collector was freed and its owner's handle cleared. */
typedef void (*ImageCollectorHandler)(void *userdata, size_t n_removed);

int image_collector_start(PodManager *manager, ImageCollectorHandler handler, void *userdata,
                          ImageCollector **handle);
ImageCollector *image_collector_free(ImageCollector *collector);
