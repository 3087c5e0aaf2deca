/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slices, which systemd creates and sizes when asked over D-Bus. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/error.h"
#include "cgroup/sizing.h"

typedef struct SliceJob SliceJob;

/* error is NULL on success. The handler must free the job. */
typedef void (*SliceHandler)(void *userdata, const Error *error);

/* Starts zeroed but for the event loop. It connects to the system bus whenever a job needs that. */
typedef struct SliceBus {
        sd_event *event;
        sd_bus *connection; /* the owner closes it, once no job is left */
        LIST_HEAD(, SliceJob) jobs;
} SliceBus;

/* Makes the slice active with these limits, whether or not it exists. With NULL limits, stops the slice and
 * everything in it; a slice that does not exist is then a success. A job has no deadline of its own.
 * The unit and the limits must outlive the job. */
int slice_job_start(SliceBus *bus, const char *unit, const CgroupLimits *limits, SliceHandler handler,
                    void *userdata, SliceJob **ret);
SliceJob *slice_job_free(SliceJob *job);
