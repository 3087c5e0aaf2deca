/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps an evictor's table in step with the pods that another agent runs. It only reads: the API server, the
 * manifest directory, the cgroup tree and the names of log directories. */
#pragma once

#include "model/machine.h"
#include "pressure/evictor.h"

typedef struct Roster Roster;

/* The arguments must outlive it. */
int roster_new(sd_event *event, const Config *config, const Machine *machine, const char *node_name,
               Evictor *evictor, Roster **ret);
Roster *roster_free(Roster *roster);

/* Why memory is not being watched, and why the API server's pods are not known. NULL if they are. */
const char *roster_tree_problem(const Roster *roster);
const char *roster_api_problem(const Roster *roster);

size_t roster_count(const Roster *roster);
