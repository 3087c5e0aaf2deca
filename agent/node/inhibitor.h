/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds a "delay" inhibitor lock of systemd-logind, which makes a shutdown wait for the pods. Logs its own
 * failures, and takes the lock again after a cancelled shutdown and after a restart of logind or the bus. */
#pragma once

#include "base/timer.h"

#define LOGIND_DROP_IN_DIRECTORY "/run/systemd/logind.conf.d"
/* Of logind's drop-ins the last by name wins, and this one must come after unattended-upgrades', which sets
 * 30 s. */
#define LOGIND_DROP_IN_NAME "zz-keelet.conf"

typedef struct Inhibitor Inhibitor;

/* Called from the event loop when a shutdown begins or is called off. It must not free the inhibitor. */
typedef void (*InhibitorHandler)(void *userdata, bool shutting_down);

/* drop_in_directory must outlive the inhibitor. NULL when out of memory. */
Inhibitor *inhibitor_new(sd_event *event, const char *drop_in_directory, InhibitorHandler handler,
                         void *userdata);
/* Releases the lock and leaves the bus. Takes NULL. */
Inhibitor *inhibitor_free(Inhibitor *inhibitor);

/* Takes the lock, and raises logind's InhibitDelayMaxSec to the delay if it is lower. */
void inhibitor_require(Inhibitor *inhibitor, usec_t delay);

/* Lets the shutdown that has begun go ahead. */
void inhibitor_release(Inhibitor *inhibitor);
