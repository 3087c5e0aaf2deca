/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Learns of a run's end without asking the runtime, which in containerd 1.x has no events to offer. */
#pragma once

#include <systemd/sd-event.h>

#include "pod-state/state.h"

/* For a run that the runtime just called alive. Replaces *source with one that calls handler when the
 * process ends, and sets when to ask the runtime next: never if the process can be watched, else soon. It
 * cannot be if it has ended already, or if it runs inside a virtual machine or another kernel. */
void exit_watch_start(sd_event *event, Run *run, pid_t pid, sd_event_io_handler_t handler, void *userdata,
                      sd_event_source **source);

/* Schedules the next question about a run. The runtime learns of an exit a little later than we do, so
 * the questions start soon and slow down. */
void run_refresh_soon(Run *run);

/* For the handler of exit_watch_start(). */
void run_note_process_ended(Run *run);
