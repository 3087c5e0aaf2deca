/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "topology/report.h"

static json_t *cpus_to_json(const CpuSet *cpus) {
        _cleanup_(arena_done) Arena arena = {};

        return json_string(cpuset_format(&arena, cpus));
}

static json_t *nodes_to_json(const Topology *topology, NumaMask mask) {
        CpuSet ids = topology_node_ids(topology, mask);

        return cpus_to_json(&ids);
}

json_t *container_assignment_to_json(const Assignments *assignments, const ContainerAssignment *container) {
        const Topology *topology = &assignments->topology;
        NumaMask cpu_nodes = topology_nodes_of_cpus(topology, &container->cpus);
        json_t *memory = container->memory_nodes != 0 ? json_object() : NULL;

        if (cpu_nodes == 0 && !memory)
                return NULL;
        for (size_t type = 0; type < topology->n_types; type++)
                if (container->memory.types & 1U << type)
                        (void) json_object_set_new(memory, topology_memory_name(topology, type).text,
                                                   json_integer(container->memory.bytes[type]));

        return json_build((JsonMembers){
                { "container", json_text(container->name) },
                { "cpus", cpu_nodes != 0 ? cpus_to_json(&container->cpus) : NULL },
                { "cpuNodes", cpu_nodes != 0 ? nodes_to_json(topology, cpu_nodes) : NULL },
                { "memoryNodes", memory ? nodes_to_json(topology, container->memory_nodes) : NULL },
                { "memoryBytes", memory },
        });
}

static json_t *list_holders(const Assignments *assignments) {
        json_t *items = json_array();

        FOREACH_ITEM(pod, assignments->pods)
                FOREACH_ITEM(container, pod->containers) {
                        json_t *item = container_assignment_to_json(assignments, container);
                        const Metadata *metadata = pod->spec ? &pod->spec->metadata : &(const Metadata){};

                        if (!item)
                                continue;
                        (void) json_object_update_new(item,
                                                      json_pack("{s:s, s:s, s:s}", "namespace",
                                                                strempty(metadata->namespace), "name",
                                                                strempty(metadata->name), "uid", pod->uid));
                        json_append(&items, item);
                }
        return items;
}

static json_t *describe_node(const Assignments *assignments, size_t index, const NumaMemory *memory) {
        const Topology *topology = &assignments->topology;
        const NumaNode *node = &topology->nodes.items[index];
        CpuSet free_cpus = assignments_free_cpus(assignments);
        json_t *cores = json_array(), *types = json_object();

        free_cpus = cpuset_intersection(&free_cpus, &node->cpus);
        FOREACH_ITEM(core, topology->levels[LEVEL_CORE])
                if (cpuset_count_common(&core->cpus, &node->cpus) > 0)
                        json_append(&cores, cpus_to_json(&core->cpus));
        for (size_t type = 0; type < topology->n_types; type++)
                if (node->total_bytes[type] > 0)
                        (void) json_object_set_new(
                                types, topology_memory_name(topology, type).text,
                                json_build((JsonMembers){
                                        { "totalBytes", json_integer(node->total_bytes[type]) },
                                        { "allocatableBytes",
                                          json_integer(memory->allocatable_bytes[type]) },
                                        { "freeBytes", json_integer(memory->free_bytes[type]) },
                                }));

        return json_pack("{s:i, s:o, s:o, s:o, s:o}", "id", node->id, "cpus", cpus_to_json(&node->cpus),
                         "freeCPUs", cpus_to_json(&free_cpus), "cores", cores, "memory", types);
}

json_t *topology_report(const Assignments *assignments) {
        const TopologyPolicies *policies = &assignments->policies;
        CpuSet shared = assignments_shared_pool(assignments);
        json_t *nodes = json_array();
        MachineMemory memory;

        assignments_memory(assignments, &memory);
        for (size_t i = 0; i < assignments->topology.nodes.count; i++)
                json_append(&nodes, describe_node(assignments, i, &memory.nodes[i]));

        return json_build((JsonMembers){
                { "cpuManagerPolicy", json_string(cpu_policy_names[policies->pins_cpus]) },
                { "memoryManagerPolicy", json_string(memory_policy_names[policies->pins_memory]) },
                { "topologyManagerPolicy", json_string(topology_policy_names[policies->alignment]) },
                { "topologyManagerScope", json_string(topology_scope_names[policies->has_pod_scope]) },
                { "reservedCPUs", cpus_to_json(&assignments->reserved_cpus) },
                { "sharedCPUs", cpus_to_json(&shared) },
                { "nodes", nodes },
                { "items", list_holders(assignments) },
        });
}

void topology_describe_free(const Assignments *assignments, Error *error) {
        const Topology *topology = &assignments->topology;
        CpuSet free_cpus = assignments_free_cpus(assignments);
        MachineMemory memory;

        assignments_memory(assignments, &memory);
        for (size_t i = 0; i < topology->nodes.count; i++) {
                const NumaNode *node = &topology->nodes.items[i];
                int n_cpus = cpuset_count_common(&node->cpus, &free_cpus);

                TEXT_APPEND(error->message, "%s NUMA node %i: %i CPU%s", i == 0 ? ". Free on" : "; on",
                            node->id, n_cpus, n_cpus == 1 ? "" : "s");
                for (size_t type = 0; assignments->policies.pins_memory && type < topology->n_types; type++)
                        if (node->total_bytes[type] > 0)
                                TEXT_APPEND(error->message, ", %s of %s",
                                            bytes_format(memory.nodes[i].free_bytes[type]).text,
                                            topology_memory_name(topology, type).text);
        }
}
