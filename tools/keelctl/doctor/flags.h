/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a kubelet's or keelet's flags in a command line or a file, and parses them as keelet would.
 * No I/O. */
#pragma once

#include "base/arena.h"
#include "config/flags.h"

/* A zeroed AgentFlags has none. */
typedef struct AgentFlags {
        json_t *values; /* as flags_parse() makes them */
        Problems problems;
} AgentFlags;

void agent_flags_done(AgentFlags *flags);

/* Replaces a flag's text, unless that is NULL. */
void agent_flags_set(AgentFlags *flags, const char *name, const char *text);

/* Adds the flags from words that each end in a NUL, as in /proc/PID/cmdline. */
int agent_flags_add(AgentFlags *flags, char *words, size_t size);

/* Adds the flags in one variable of a systemd EnvironmentFile=. */
int agent_flags_add_variable(AgentFlags *flags, Arena *arena, const char *text, const char *name);
