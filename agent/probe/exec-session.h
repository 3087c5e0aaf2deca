/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is left of an exec probe that timed out. The runtime kills only the command itself, and does not
 * answer while one of its children holds the output open. The command leads a session, by which those
 * children are found. */
#pragma once

#include "api/schema.h"
#include "base/clock.h"

typedef struct ExecSession {
        pid_t id;
        usec_t started; /* CLOCK_BOOTTIME */
} ExecSession;

typedef struct ExecSessions {
        pid_t container_pid;
        StringList command;
        usec_t not_before; /* CLOCK_BOOTTIME */
        usec_t timeout;

        /* Two probes may run the same command, and nothing tells theirs apart. */
        ExecSession found[4];
        size_t n_found;
} ExecSessions;

/* Notes the sessions whose leader is running the command. In each whose leader has ended and whose time is
 * up, it kills all that is left. Returns whether it killed anything. Reads /proc, so run it on a helper
 * thread. */
bool exec_sessions_scan(ExecSessions *sessions);
