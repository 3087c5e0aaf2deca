/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An agent's command line, as keelet would take it. No I/O. */
#pragma once

#include "daemon/options.h"

typedef struct AgentFlags {
        Options options;             /* from the flags that keelet takes; points into the words */
        ARRAY(const char *) refused; /* the others, each with its value; the array is on the heap */
} AgentFlags;

void agent_flags_done(AgentFlags *flags);

/* Adds the flags among words that each end in a NUL, as in /proc/PID/cmdline. Later ones win. What the
 * daemon's parser has to say of them is logged. */
int agent_flags_add(AgentFlags *flags, Arena *arena, char *words, size_t size);

/* Adds those of a variable in a systemd EnvironmentFile=. */
int agent_flags_add_variable(AgentFlags *flags, Arena *arena, const char *text, const char *name);
