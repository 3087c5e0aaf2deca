/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads this machine's topology from sysfs. */
#pragma once

#include "base/error.h"
#include "topology/topology.h"

#define SYSFS_DEVICES "/sys/devices/system"

/* Needs no privilege. A kernel without NUMA has one node, with the machine's memory. */
int topology_read(const char *directory, const Machine *machine, Topology *ret, Error *error);
