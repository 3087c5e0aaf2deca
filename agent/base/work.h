/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pool of helper threads. Runs a blocking function on a short-lived thread, so that the event loop never
 * waits for a disk or a DNS server. Only the main thread may start or free work. */
#pragma once

#include <systemd/sd-event.h>

#include "base/clock.h"
#include "base/error.h"

/* Work beyond WORK_THREADS is queued. After a second in the queue it may use up to WORK_THREADS_MAX, since
 * the first threads may all be blocked on a network file system. */
#define WORK_THREADS 8U
#define WORK_THREADS_MAX 64U
/* A separate bound, for work_start_abandonable(). */
#define WORK_ABANDONABLE_MAX 256U

typedef struct Work Work;

/* Runs on the helper thread. It may read only what stays unchanged until the work is done or freed. */
typedef int (*WorkFunction)(void *userdata, Error *error);
/* Runs on the event loop with the function's result. *handle is NULL by then, and the Work frees itself. */
typedef void (*WorkHandler)(void *userdata, int result, const Error *error);

/* *handle must not move in memory while the work runs. */
int work_start(sd_event *event, WorkFunction function, WorkHandler handler, void *userdata, Work **handle);
/* For a call that cannot be interrupted and may never return, such as getaddrinfo(). The thread starts at
 * once and takes no place from other work, and neither work_free() nor work_stop_all() waits for it. So the
 * function may touch only userdata: a block from malloc() that the Work takes over, even on failure. Returns
 * -EAGAIN if no thread is available. */
int work_start_abandonable(sd_event *event, WorkFunction function, WorkHandler handler, void *userdata,
                           Work **handle);

/* Asks the function to return early. The handler is still called. */
void work_cancel(Work *work);
/* A long-running WorkFunction polls this to learn of work_cancel(). False outside a helper thread. */
bool work_is_cancelled(void);
/* Cancels the work and waits for its thread, unless it is abandonable. The handler is not called. */
Work *work_free(Work *work);

/* The time since work_start(), or 0 for NULL. */
usec_t work_age(const Work *work);

/* For the program's exit: cancels all work, and waits for its threads. Returns false if a thread is still
 * running after the timeout, in which case work_free() would block. */
bool work_stop_all(usec_t timeout);
