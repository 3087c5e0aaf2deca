/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has systemd run a command as a transient service. It then has none of the agent's restrictions, and if it
 * hangs in the kernel, no thread of the agent hangs with it. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

typedef struct HostCommand {
        const char *unit, *description;
        char **arguments; /* the first is an absolute path */
        usec_t timeout;

        /* Ends the wait early, and leaves the command to finish alone. May be NULL. */
        bool (*has_effect)(const char *subject);
        const char *subject;
} HostCommand;

/* Waits for it, so run it as Work. A failure's message is what the command wrote to its standard error. */
int host_command_run(const HostCommand *command, Error *error);
