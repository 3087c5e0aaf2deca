/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the daemon and the observer both do as they start. */
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"
#include "node/machine.h"

/* Returns a descriptor that keeps any second keelet from using the runtime directory while it is open. */
int process_lock_directory(const char *directory);

/* Protects the agent from the memory pressure that it manages: lowers its OOM score and locks its memory.
 * Also raises its limit on open files. Failures are only warnings. */
void process_protect(void);

/* Reports what makes a valid configuration unfit for this machine. */
void config_check_machine(const Config *config, const Machine *machine, Problems *problems);

int config_log_level(const Config *config);

typedef struct NodeName {
        char text[256];
} NodeName;

/* The node's name: --hostname-override or the host name, in lower case. If that is not valid, logs why and
 * returns -ENOEXEC. */
int node_name_find(const Config *config, NodeName *ret);

/* Creates the event loop, with the signal handlers and systemd's watchdog. Call it before any thread exists.
 * Logs a failure. */
int event_loop_new(sd_event_signal_handler_t on_reload, sd_event_signal_handler_t on_terminate,
                   void *userdata, sd_event **ret);
