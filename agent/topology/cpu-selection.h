/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Selects the CPUs that a container gets for itself, as the kubelet's static policy does. No I/O. */
#pragma once

#include "config/topology.h"
#include "topology/topology.h"

/* Returns "count" of the available CPUs, of which there must be as many. */
CpuSet cpus_select(const Topology *topology, const TopologyPolicies *policies, const CpuSet *available,
                   int count);
