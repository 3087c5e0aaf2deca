/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "topology/assignments.h"

#include "cgroup/sizing.h"
#include "topology/cpu-selection.h"
#include "topology/hints.h"

static void reserve_cpus(Assignments *assignments, const Config *config, Problems *problems) {
        const Topology *topology = &assignments->topology;
        int64_t count = DIV_ROUND_UP(reserved_cpu_millis(config), 1000);
        _cleanup_(arena_done) Arena arena = {};

        if (!cpuset_is_subset(&config->topology.reserved_cpus, &topology->cpus))
                problem_error(problems, "reservedSystemCPUs",
                              "names a CPU that is not online; choose among %s",
                              cpuset_format(&arena, &topology->cpus));
        else if (!cpuset_is_empty(&config->topology.reserved_cpus))
                assignments->reserved_cpus = config->topology.reserved_cpus;
        else if (count == 0)
                problem_error(
                        problems, "cpuManagerPolicy",
                        "static needs a CPU that no container gets for itself; set reservedSystemCPUs, or cpu in systemReserved or kubeReserved");
        else if (count > cpuset_count(&topology->cpus))
                problem_error(
                        problems, "systemReserved",
                        "together with kubeReserved, this is more than the machine's %i CPUs; lower them",
                        cpuset_count(&topology->cpus));
        else
                assignments->reserved_cpus =
                        cpus_select(topology, &assignments->policies, &topology->cpus, (int) count);
}

static int64_t allocatable_bytes(const Assignments *assignments, size_t node, size_t type) {
        const int64_t *total = assignments->topology.nodes.items[node].total_bytes;
        int64_t bytes = total[type] - assignments->reserved_memory[node].bytes[type];

        for (size_t huge = 1; type == 0 && huge < assignments->topology.n_types; huge++)
                bytes -= total[huge];
        return bytes;
}

static void add_reservation(Assignments *assignments, const MemoryReservation *reservation, const char *path,
                            Problems *problems) {
        const Topology *topology = &assignments->topology;
        NumaMask mask = topology_node_by_id(topology, reservation->numa_node);
        CpuSet ids = topology_node_ids(topology, topology_all_nodes(topology));
        _cleanup_(arena_done) Arena arena = {};

        if (mask == 0)
                problem_error(problems, AT("%s.numaNode", path),
                              "this machine has no such node; choose among %s", cpuset_format(&arena, &ids));

        FOREACH_NUMA(node, mask)
                FOREACH_ITEM(limit, reservation->limits) {
                        const FieldPath where = field_path("%s.limits.%s", path, limit->name);
                        MemoryAmounts *reserved = &assignments->reserved_memory[node];
                        int type = topology_memory_type(topology, limit->name);

                        if (type < 0)
                                problem_error(problems, where.text,
                                              "cannot be reserved on this machine; use memory");
                        else if (reserved->types & 1U << type)
                                problem_error(problems, where.text,
                                              "is reserved twice on this node; keep one");
                        else if (quantity_to_units(limit->quantity) >
                                 allocatable_bytes(assignments, node, (size_t) type))
                                problem_error(
                                        problems, where.text, "is more than the node's %s; lower it",
                                        bytes_format(allocatable_bytes(assignments, node, (size_t) type))
                                                .text);
                        else {
                                reserved->types |= 1U << type;
                                reserved->bytes[type] = quantity_to_units(limit->quantity);
                        }
                }
}

/* If the sums differed, the scheduler would count on memory that no NUMA node can give. */
static void reserve_memory(Assignments *assignments, const Config *config, const Machine *machine,
                           Problems *problems) {
        int64_t sum = 0, wanted = machine->memory_bytes - node_allocatable(config, machine).memory_bytes;
        size_t n_before = problems->count;

        for (size_t i = 0; i < config->topology.reserved_memory.count; i++)
                add_reservation(assignments, &config->topology.reserved_memory.items[i],
                                AT("reservedMemory[%zu]", i), problems);
        for (size_t i = 0; i < machine->n_hugepages; i++)
                wanted -= machine->hugepages[i].total_bytes;
        for (size_t node = 0; node < assignments->topology.nodes.count; node++)
                sum += assignments->reserved_memory[node].bytes[0];

        if (sum != wanted && problems->count == n_before)
                problem_error(
                        problems, "reservedMemory",
                        "adds up to %s of memory, but systemReserved, kubeReserved and evictionHard to %s; make them equal",
                        quantity_format(quantity_from_bytes(sum)).text,
                        quantity_format(quantity_from_bytes(wanted)).text);
}

void assignments_init(Assignments *assignments, Topology *topology, const Config *config,
                      const Machine *machine, Problems *problems) {
        const TopologyPolicies *policies = &config->topology.policies;

        *assignments = (Assignments){ *topology, *policies };
        *topology = (Topology){};

        if (assignments->topology.nodes.count > HINT_NODES_MAX &&
            (policies->pins_memory || policies->alignment != TOPOLOGY_NONE ||
             policies->distribute_across_numa)) {
                problem_error(problems,
                              policies->alignment != TOPOLOGY_NONE ? "topologyManagerPolicy"
                              : policies->pins_memory              ? "memoryManagerPolicy"
                                                                   : "cpuManagerPolicyOptions",
                              "works with up to %u NUMA nodes, and this machine has %zu; remove it",
                              HINT_NODES_MAX, assignments->topology.nodes.count);
                return;
        }
        if (policies->pins_cpus)
                reserve_cpus(assignments, config, problems);
        if (policies->pins_memory)
                reserve_memory(assignments, config, machine, problems);
}

void assignments_done(Assignments *assignments) {
        while (assignments->pods.count > 0)
                pod_assignment_remove(assignments, assignments->pods.items);
        free(assignments->pods.items);
        topology_done(&assignments->topology);
}

PodAssignment *pod_assignment_find(const Assignments *assignments, const char *uid) {
        FOREACH_ITEM(pod, assignments->pods)
                if (streq(pod->uid, uid))
                        return pod;
        return NULL;
}

PodAssignment *pod_assignment_add(Assignments *assignments, const char *uid) {
        PodAssignment *pod = pod_assignment_find(assignments, uid) ?: ARRAY_APPEND(assignments->pods);

        if (pod)
                (void) TEXT_FORMAT(pod->uid, "%s", uid);
        return pod;
}

void pod_assignment_remove(Assignments *assignments, PodAssignment *pod) {
        const PodAssignment *last = &assignments->pods.items[--assignments->pods.count];

        free(pod->containers.items);
        pod_spec_unref(pod->spec);
        memmove(pod, pod + 1, (size_t) (last - pod) * sizeof(PodAssignment));
}

ContainerAssignment *container_assignment_find(const PodAssignment *pod, const char *name) {
        if (pod)
                FOREACH_ITEM(container, pod->containers)
                        if (streq(container->name, name))
                                return container;
        return NULL;
}

ContainerAssignment *container_assignment_add(PodAssignment *pod, const char *name) {
        ContainerAssignment *container =
                container_assignment_find(pod, name) ?: ARRAY_APPEND(pod->containers);

        if (container)
                (void) TEXT_FORMAT(container->name, "%s", name);
        return container;
}

CpuSet assignments_free_cpus(const Assignments *assignments) {
        CpuSet cpus = cpuset_difference(&assignments->topology.cpus, &assignments->reserved_cpus);

        FOREACH_ITEM(pod, assignments->pods)
                FOREACH_ITEM(container, pod->containers)
                        cpus = cpuset_difference(&cpus, &container->cpus);
        return cpus;
}

CpuSet assignments_shared_pool(const Assignments *assignments) {
        CpuSet cpus = assignments_free_cpus(assignments);

        return assignments->policies.strict_cpu_reservation
                       ? cpus
                       : cpuset_union(&cpus, &assignments->reserved_cpus);
}

/* Fills the nodes in order. */
static void reserve(MachineMemory *memory, const ContainerAssignment *container, size_t type) {
        int64_t left = container->memory.bytes[type];

        FOREACH_NUMA(i, container->memory_nodes) {
                NumaMemory *node = &memory->nodes[i];
                int64_t part = MIN(left, node->free_bytes[type]);

                node->free_bytes[type] -= part;
                left -= part;
                node->n_blocks++;
                node->group = container->memory_nodes;
        }
}

void assignments_memory(const Assignments *assignments, MachineMemory *ret) {
        const Topology *topology = &assignments->topology;

        for (size_t i = 0; i < topology->nodes.count; i++) {
                NumaMemory *node = &ret->nodes[i];

                *node = (NumaMemory){ .group = NUMA_BIT(i) };
                for (size_t type = 0; type < topology->n_types; type++)
                        node->allocatable_bytes[type] = node->free_bytes[type] =
                                allocatable_bytes(assignments, i, type);
        }

        FOREACH_ITEM(pod, assignments->pods)
                FOREACH_ITEM(container, pod->containers)
                        for (size_t type = 0; type < topology->n_types; type++)
                                if (container->memory.types & 1U << type)
                                        reserve(ret, container, type);
}

bool memory_allows_group(const MachineMemory *memory, NumaMask nodes) {
        FOREACH_NUMA(i, nodes)
                if (memory->nodes[i].n_blocks > 0 && memory->nodes[i].group != nodes)
                        return false;
        return true;
}

bool memory_has_room(const MachineMemory *memory, NumaMask nodes, const MemoryAmounts *amounts) {
        for (size_t type = 0; amounts->types >> type != 0; type++) {
                int64_t free_bytes = 0;

                FOREACH_NUMA(i, nodes)
                        free_bytes += memory->nodes[i].free_bytes[type];
                if (free_bytes < amounts->bytes[type])
                        return false;
        }
        return true;
}
