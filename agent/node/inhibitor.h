/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds a "delay" lock of logind's, which makes a shutdown wait. It logs its own troubles, and takes the
 * lock again after a cancelled shutdown and a restart of logind or the bus. */
#pragma once

#include "base/timer.h"

#define LOGIND_DROP_IN_DIRECTORY "/run/systemd/logind.conf.d"
/* The last name wins, and unattended-upgrades sets 30 s in a file of its own name. */
#define LOGIND_DROP_IN_NAME "zz-keelet.conf"

typedef struct Inhibitor Inhibitor;

/* Called from the event loop when a shutdown begins or is called off. It must not free the inhibitor. */
typedef void (*InhibitorHandler)(void *userdata, bool shutting_down);

/* The directory must outlive it. NULL when out of memory. */
Inhibitor *inhibitor_new(sd_event *event, const char *drop_in_directory, InhibitorHandler handler,
                         void *userdata);
/* Releases the lock and leaves the bus. Takes NULL. */
Inhibitor *inhibitor_free(Inhibitor *inhibitor);

/* Takes the lock, and sees to it that logind will wait this long. */
void inhibitor_require(Inhibitor *inhibitor, usec_t delay);

/* Lets the shutdown that has begun go ahead. */
void inhibitor_release(Inhibitor *inhibitor);
