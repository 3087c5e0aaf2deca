/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Learns of a run's exit from a pidfd, since containerd 1.x sends no container events. */
#pragma once

#include <systemd/sd-event.h>

#include "pod-state/state.h"

/* Call it for a run that the runtime has just reported as running. Replaces *source with one that calls
 * handler when the process ends. If the process cannot be watched, because it has ended or runs under
 * another kernel, the run's status is polled instead. Returns -ESRCH if no process has this id, else 0. */
int exit_watch_start(sd_event *event, Run *run, pid_t pid, sd_event_io_handler_t handler, void *userdata,
                     sd_event_source **source);

/* Schedules the next request for the run's status. The runtime learns of an exit a little later than keelet
 * does, so the requests start soon and slow down. */
void run_refresh_soon(Run *run);

/* Call it from the handler of exit_watch_start(). */
void run_mark_process_ended(Run *run);
