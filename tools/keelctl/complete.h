/* SPDX-License-Identifier: GPL-2.0-or-later */
/* "keelctl __complete WORD...", which the shells' completion scripts ask. */
#pragma once

#include <getopt.h>

#include "base/macro.h"

/* What main.c's tables say of a command. */
typedef struct Usage {
        const char *name, *options, *synopsis, *help;
} Usage;

/* The words are those after "keelctl", up to the one being typed, and end with NULL. Prints a line of "WORD"
 * or "WORD:DESCRIPTION" for each candidate, or the one line ":files". The shell picks those that match. */
int complete(const Usage *usages, size_t n_usages, const struct option *options, char **words);
