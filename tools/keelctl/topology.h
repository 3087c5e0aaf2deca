/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints who holds which CPUs and NUMA nodes. */
#pragma once

#include "base/json.h"

/* The body of /v1/topology. */
void topology_print(const json_t *report);

/* A table of the report's "items", or of a pod's "cpusets". */
void topology_print_holders(const json_t *items, const char *indent);
