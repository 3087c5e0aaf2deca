/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs slow file work on a short-lived thread, so that the event loop never waits for a disk. The number of
 * threads is bounded, and work beyond that waits its turn. Only the main thread may start or free work. */
#pragma once

#include <systemd/sd-event.h>

#include "base/clock.h"
#include "base/error.h"

/* Work that has waited for a second starts beyond the first bound, since those threads may all be waiting
 * for a server. */
#define WORK_THREADS 8U
#define WORK_THREADS_MAX 64U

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

/* How long ago it was asked for. 0 for NULL. */
usec_t work_age(const Work *work);

/* Before the program ends: cancels all work, and waits for its threads. False if one has not ended in time,
 * and freeing its work would block. */
bool work_stop_all(usec_t timeout);
