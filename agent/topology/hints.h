/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Topology hints: the sets of NUMA nodes on which a resource can serve a request, and the topology manager's
 * choice among them. No I/O.
 *
 * The kubelet tries every combination of one hint for each resource. Here each resource has a table of all
 * masks instead, and merging two tables takes time in proportion to their size. */
#pragma once

#include "config/topology.h"
#include "topology/topology.h"

/* A table has 2 to the power of this many entries. */
#define HINT_NODES_MAX 20U

typedef struct TopologyHints {
        bool *fits;          /* by mask */
        int preferred_width; /* the masks of this width are preferred */
} TopologyHints;

/* The hints of all resources that a container or a pod asks for. */
typedef ARRAY(TopologyHints) TopologyHintsList;

typedef struct NumaAffinity {
        NumaMask nodes; /* 0 for no preference */
        bool is_preferred;
} NumaAffinity;

/* CPUs, or devices of one resource, that are near the same NUMA nodes. */
typedef struct NumaCapacity {
        NumaMask nodes;
        int64_t total, free;
        /* How much an init container of the pod has finished with. That must be used first. */
        int64_t reusable;
} NumaCapacity;
typedef ARRAY(NumaCapacity) NumaCapacityList;

/* Returns a table in which no mask fits. Its "fits" is NULL when out of memory. */
TopologyHints hints_new(Arena *arena, const Topology *topology);
TopologyHints hints_from_capacity(Arena *arena, const Topology *topology, NumaCapacityList capacity,
                                  int64_t request);

/* The best of one resource's masks that include these nodes. */
NumaAffinity hints_best_superset(const Topology *topology, const TopologyHints *hints, NumaMask nodes);

/* Chooses the nodes for all resources. Fails only for lack of memory. */
int hints_merge(const Topology *topology, const TopologyPolicies *policies, TopologyHintsList list,
                NumaAffinity *ret);
