/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "topology/topology.h"

void topology_done(Topology *topology) {
        for (CpuLevel level = 0; level < LEVEL_COUNT; level++)
                free(topology->levels[level].items);
        free(topology->nodes.items);
        *topology = (Topology){};
}

static CpuGroup *find_or_add_group(Topology *topology, CpuLevel level, int id) {
        FOREACH_ITEM(group, topology->levels[level])
                if (group->id == id)
                        return group;
        return ARRAY_APPEND(topology->levels[level]);
}

int topology_add_cpu(Topology *topology, int cpu, const int ids[static LEVEL_COUNT]) {
        for (CpuLevel level = 0; level < LEVEL_COUNT; level++) {
                CpuGroup *group = find_or_add_group(topology, level, ids[level]);

                if (!group)
                        return -ENOMEM;
                group->id = ids[level];
                cpuset_add(&group->cpus, cpu);
        }
        FOREACH_ITEM(node, topology->nodes)
                if (node->id == ids[LEVEL_NUMA_NODE])
                        cpuset_add(&node->cpus, cpu);
        cpuset_add(&topology->cpus, cpu);
        return 0;
}

int topology_group_size(const Topology *topology, CpuLevel level) {
        return cpuset_count(&topology->cpus) / (int) topology->levels[level].count;
}

NumaMask topology_all_nodes(const Topology *topology) {
        return UINT64_MAX >> (NUMA_NODES_MAX - topology->nodes.count);
}

NumaMask topology_node_by_id(const Topology *topology, int64_t id) {
        for (size_t i = 0; i < topology->nodes.count; i++)
                if (topology->nodes.items[i].id == id)
                        return NUMA_BIT(i);
        return 0;
}

NumaMask topology_nodes_of_cpus(const Topology *topology, const CpuSet *cpus) {
        NumaMask mask = 0;

        for (size_t i = 0; i < topology->nodes.count; i++)
                if (cpuset_count_common(&topology->nodes.items[i].cpus, cpus) > 0)
                        mask |= NUMA_BIT(i);
        return mask;
}

CpuSet topology_cpus_of_nodes(const Topology *topology, NumaMask mask) {
        CpuSet cpus = {};

        FOREACH_NUMA(i, mask)
                cpus = cpuset_union(&cpus, &topology->nodes.items[i].cpus);
        return cpus;
}

CpuSet topology_node_ids(const Topology *topology, NumaMask mask) {
        CpuSet ids = {};

        FOREACH_NUMA(i, mask)
                cpuset_add(&ids, topology->nodes.items[i].id);
        return ids;
}

ResourceName topology_memory_name(const Topology *topology, size_t type) {
        return type == 0 ? (ResourceName){ RESOURCE_MEMORY }
                         : resource_hugepage_name(topology->page_bytes[type]);
}

int topology_memory_type(const Topology *topology, const char *resource) {
        if (streq(resource, RESOURCE_MEMORY))
                return 0;
        for (size_t type = 1; type < topology->n_types; type++)
                if (topology->page_bytes[type] == resource_hugepage_bytes(resource))
                        return (int) type;
        return -1;
}
