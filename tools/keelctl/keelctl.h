/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl's commands, and what they are given. */
#pragma once

#include "api/kinds.h"
#include "base/clock.h"

#define EXIT_MISUSE 2

/* What "get" takes besides the kinds that files have. */
#define KIND_EVENT KIND_COUNT
#define KIND_DEVICE ((Kind) (KIND_COUNT + 1))

typedef struct Arguments {
        Kind kind; /* for a command that takes one */
        ARRAY(char *) operands;
        bool json, previous, timestamps, show_labels, dry_run, deletes_data, passes_input, wants_tty;
        union {
                bool follow;
                bool operands_are_files; /* as in kubectl, -f has both meanings */
        };
        const char *namespace, *container, *tail, *selector;
        const char *policy_dir, *config, *kubeconfig, *node_memory, *ranking;
        const char *socket;
        usec_t timeout, since; /* 0 for none */
} Arguments;

/* Each returns the exit status, and has printed the cause of a failure. */
typedef int Command(const Arguments *arguments);

Command command_status, command_get, command_events, command_describe, command_logs, command_overhead;
Command command_top, command_rank, command_why, command_replay;
Command command_cordon, command_uncordon, command_drain, command_leave, command_exec;
Command command_check, command_explain, command_apply, command_delete, command_doctor;
