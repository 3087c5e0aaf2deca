/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl's commands, and what they are given. */
#pragma once

#include "base/macro.h"

#define EXIT_MISUSE 2

typedef struct Arguments {
        ARRAY(char *) operands;
        bool json, follow, previous, timestamps;
        const char *namespace, *container, *tail;
        const char *policy_dir, *config, *node_memory, *ranking;
        const char *socket;
} Arguments;

/* Each returns the exit status, and has printed the cause of a failure. */
typedef int Command(const Arguments *arguments);

Command command_status, command_get, command_describe, command_logs, command_overhead;
Command command_top, command_rank, command_why, command_replay;
Command command_check, command_explain;
