/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slices, which systemd creates and sizes when asked over D-Bus. */
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"
#include "cgroup/sizing.h"

typedef struct SliceBus SliceBus;
typedef struct SliceJob SliceJob;

/* error is NULL on success. The handler must free the job. */
typedef void (*SliceHandler)(void *userdata, const Error *error);

/* Connects to the system bus when the first job needs it, and again after losing the connection. */
SliceBus *slice_bus_new(sd_event *event);
SliceBus *slice_bus_free(SliceBus *bus);

/* Makes the slice active with these limits, whether or not it exists. With NULL limits, stops the slice and
 * everything in it; a slice that does not exist is then a success. A job has no deadline of its own. */
int slice_job_start(SliceBus *bus, const char *unit, const CgroupLimits *limits, SliceHandler handler,
                    void *userdata, SliceJob **ret);
SliceJob *slice_job_free(SliceJob *job);
