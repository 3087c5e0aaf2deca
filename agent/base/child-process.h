/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a program, such as a credential plugin, from the event loop, and collects what it prints.
 *
 * The program gets none of keelet's descriptors, blocked signals or protection from the OOM killer. A child
 * cannot shed a sandbox, so keelet's own units set $KEELET_PLUGIN_UNITS, and the program then runs as a
 * transient service, through systemd-run. Its standard error is discarded, since that may hold a secret. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/timer.h"

#define CHILD_OUTPUT_BYTES_MAX ((size_t) MIB)

typedef struct ChildProcess ChildProcess;

typedef struct ChildCommand {
        const json_t *arguments; /* strings; the first is the program, sought in $PATH if it has no slash */
        const json_t *environment; /* strings by name, in addition to keelet's own; may be NULL */
        const char *input;         /* may be NULL */
        usec_t timeout;
} ChildCommand;

/* The output is NULL unless the program exited with 0. The error then continues a sentence whose subject is
 * the program, and quotes nothing that it printed. *handle is NULL by then. */
typedef void (*ChildHandler)(void *userdata, const char *output, size_t size, const Error *error);

/* -ENOENT if there is no such program. The error has the same form as the handler's. *handle must not move
 * in memory while the program runs. */
int child_process_start(sd_event *event, const ChildCommand *command, ChildHandler handler, void *userdata,
                        ChildProcess **handle, Error *error);

/* Kills the program and its process group, without waiting. A transient service runs on until its timeout
 * at the longest. The handler is not called. Takes NULL. */
ChildProcess *child_process_cancel(ChildProcess *child);
