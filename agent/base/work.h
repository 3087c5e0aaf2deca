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

/* Asks the function to give up. The handler is called all the same. */
void work_cancel(Work *work);
/* For a function that can take very long, to ask now and then. False on any other thread. */
bool work_is_cancelled(void);

/* Cancels, waits for the thread, and does not call the handler. */
Work *work_free(Work *work);
