/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has systemd run a command as a transient service. The command then has none of keelet's sandboxing, and if
 * it hangs in the kernel, no thread of keelet hangs with it. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

typedef struct HostCommand {
        const char *unit, *description;
        char **arguments; /* the first is an absolute path */
        usec_t timeout;

        /* If set, the wait ends once nothing is mounted on this path, and the command finishes alone. */
        const char *unmounts;
} HostCommand;

/* Blocks until the command ends, so run it on a helper thread. A failure's message is the command's standard
 * error. -EBUSY if a unit of this name is still there. */
int host_command_run(const HostCommand *command, Error *error);

typedef struct CommandOutput {
        int status;
        char *text; /* its standard output and error */
} CommandOutput;

static inline void command_output_done(CommandOutput *output) {
        output->text = mfree(output->text);
}

/* Like host_command_run(), but succeeds whatever status the command exits with. */
int host_command_capture(const HostCommand *command, CommandOutput *ret, Error *error);
