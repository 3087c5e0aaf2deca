/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses a kubelet's or keelet's command line as keelet would. No I/O. */
#pragma once

#include "daemon/options.h"

typedef struct AgentFlags {
        Options options;             /* from the flags that keelet takes; points into the words */
        ARRAY(const char *) refused; /* the others, each with its value; the array is on the heap */
} AgentFlags;

void agent_flags_done(AgentFlags *flags);

/* Adds the flags from words that each end in a NUL, as in /proc/PID/cmdline. Later flags win. The daemon's
 * parser logs its complaints. */
int agent_flags_add(AgentFlags *flags, Arena *arena, char *words, size_t size);

/* Adds the flags in one variable of a systemd EnvironmentFile=. */
int agent_flags_add_variable(AgentFlags *flags, Arena *arena, const char *text, const char *name);
