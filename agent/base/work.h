/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs slow file work on a short-lived thread, so that the event loop never waits for a disk. */
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"

typedef struct Work Work;

/* Runs on the thread. It may read only what stays unchanged until the work is done or freed. */
typedef int (*WorkFunction)(void *userdata, Error *error);
/* Runs on the loop, after the Work was freed and its owner's handle cleared. */
typedef void (*WorkHandler)(void *userdata, int result, const Error *error);

/* *handle must stay where it is while the work runs. */
int work_start(sd_event *event, WorkFunction function, WorkHandler handler, void *userdata, Work **handle);

/* Waits for the thread, and does not call the handler. */
Work *work_free(Work *work);
