/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Kills the processes that an exec probe leaves behind when it times out. The runtime kills only the command
 * itself, and does not answer while a child holds the output open. The command is a session leader (see
 * setsid(2)), so its children are found by their session id. */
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

        /* Several, since two probes may run the same command and their sessions cannot be told apart. */
        ExecSession found[4];
        size_t n_found;
} ExecSessions;

/* Records the sessions whose leader is running the command. Kills all processes in each recorded session
 * whose leader has exited and whose timeout has passed. Returns whether it killed any. Reads /proc, so run
 * it on a helper thread. */
bool exec_sessions_scan(ExecSessions *sessions);
