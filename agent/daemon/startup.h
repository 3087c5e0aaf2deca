/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the daemon and the observer both do as they start. */
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"

typedef struct NodeName {
        char text[256];
} NodeName;

/* Logs what is wrong, and then gives -ENOEXEC. */
int node_name_find(const Config *config, NodeName *ret);

/* With the watchdog. Call it before any thread exists. Logs a failure. */
int event_loop_new(sd_event_signal_handler_t on_reload, sd_event_signal_handler_t on_terminate,
                   void *userdata, sd_event **ret);
