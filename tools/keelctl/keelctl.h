/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl's commands, and what they are given. */
#pragma once

#include <getopt.h>

#include "api/kinds.h"
#include "base/clock.h"

#define EXIT_MISUSE 2

/* What "get" can list besides the kinds that manifests have. */
#define KIND_EVENT KIND_COUNT
#define KIND_DEVICE ((Kind) (KIND_COUNT + 1))
#define KIND_VOLUME ((Kind) (KIND_COUNT + 2))
#define KIND_TOPOLOGY ((Kind) (KIND_COUNT + 3))
#define KIND_IMAGE ((Kind) (KIND_COUNT + 4))
#define KIND_ALL ((Kind) (KIND_COUNT + 5)) /* pods, Services and workloads */

typedef struct Arguments {
        Kind kind; /* for a command that takes one */
        ARRAY(char *) operands;
        bool json, previous, timestamps, show_labels, dry_run, deletes_data, passes_input, wants_tty;
        bool as_kubelet, wants_patch, watches, waits, prunes;
        const char *output;        /* the value of -o */
        const char *skipped_kinds; /* those of all --skip options, each between commas */
        const char *condition, *revision, *address;
        union {
                bool follow;
                bool operands_are_files; /* as in kubectl, -f has both meanings */
        };
        const char *namespace, *container, *tail, *selector;
        const char *policy_dir, *config, *kubeconfig, *node_memory, *ranking, *min_watched;
        const char *socket;
        usec_t timeout, since; /* 0 for none */
} Arguments;

/* Each returns the exit status, and has printed the cause of a failure. */
typedef int Command(const Arguments *arguments);

Command command_status, command_get, command_events, command_describe, command_logs, command_overhead;
Command command_top, command_rank, command_why, command_replay, command_advise;
Command command_cordon, command_uncordon, command_drain, command_leave, command_exec;
Command command_check, command_explain, command_apply, command_diff, command_delete, command_doctor;
Command command_rollout, command_wait, command_port_forward, command_small_node;

/* Whether a command's first operand is a kind, as in "get pods". */
typedef enum KindOperand {
        TAKES_NO_KIND,
        TAKES_ANY_KIND,
} KindOperand;

typedef struct Verb {
        const char *name;
        Command *run;
        KindOperand takes;
        size_t min_operands, max_operands; /* after the kind */
        const char *options;               /* the codes of its options in main.c */
        const char *synopsis, *help;
} Verb;

/* "keelctl __complete WORD...", which the shells' completion scripts call. The words are those after
 * "keelctl", up to the one being typed, and end with NULL. Prints a line of "WORD" or "WORD:DESCRIPTION" for
 * each suggestion, or the one line ":files". The shell picks those that match. */
int complete(const Verb *verbs, size_t n_verbs, const struct option *options, char **words);
