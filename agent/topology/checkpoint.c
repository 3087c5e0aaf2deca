/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "topology/checkpoint.h"

#include "api/metadata.h"

/* The kubelet's checksum is the FNV-1a hash of the checkpoint as the Go library spew prints it, with a
 * checksum of 0. A GoType says how to print one JSON value so. */
typedef struct GoType {
        const char *name;             /* printed in parentheses before a struct's field */
        const char *prefix;           /* printed before the value */
        const struct GoType *item;    /* of a map or a slice */
        const struct GoField *fields; /* of a struct; they end with a NULL name */
        bool is_map, has_integer_keys;
} GoType;

typedef struct GoField {
        const char *name, *json_name;
        const GoType *type;
} GoField;

#define GO_TYPE(...) (&(const GoType){ __VA_ARGS__ })
#define GO_FIELDS(...) .fields = ((const GoField[]){ __VA_ARGS__, {} })

static const GoType go_string = { "string" }, go_uint64 = { "uint64" },
                    go_checksum = { "checksum.Checksum" };
static const GoType go_integers = { "[]int", .item = GO_TYPE("int") };

static const GoType cpu_checkpoint = {
        "*state.CPUManagerCheckpoint",
        GO_FIELDS({ "PolicyName", "policyName", &go_string },
                  { "DefaultCPUSet", "defaultCpuSet", &go_string },
                  { "Entries", "entries",
                    GO_TYPE("map[string]map[string]string", .is_map = true,
                            .item = GO_TYPE(.is_map = true, .item = &go_string)) },
                  { "Checksum", "checksum", &go_checksum }),
};

static const GoType memory_table = {
        .prefix = "<*>",
        GO_FIELDS({ "TotalMemSize", "total", &go_uint64 },
                  { "SystemReserved", "systemReserved", &go_uint64 },
                  { "Allocatable", "allocatable", &go_uint64 }, { "Reserved", "reserved", &go_uint64 },
                  { "Free", "free", &go_uint64 }),
};

static const GoType numa_node_state = {
        .prefix = "<*>",
        GO_FIELDS(
                { "NumberOfAssignments", "numberOfAssignments", GO_TYPE("int") },
                { "MemoryMap", "memoryMap",
                  GO_TYPE("map[v1.ResourceName]*state.MemoryTable", .is_map = true, .item = &memory_table) },
                { "Cells", "cells", &go_integers }),
};

static const GoType block = {
        GO_FIELDS({ "NUMAAffinity", "numaAffinity", &go_integers },
                  { "Type", "type", GO_TYPE("v1.ResourceName") }, { "Size", "size", &go_uint64 }),
};

static const GoType memory_checkpoint = {
        "*state.MemoryManagerCheckpoint",
        GO_FIELDS({ "PolicyName", "policyName", &go_string },
                  { "MachineState", "machineState",
                    GO_TYPE("state.NUMANodeMap", .is_map = true, .has_integer_keys = true,
                            .item = &numa_node_state) },
                  { "Entries", "entries",
                    GO_TYPE("state.ContainerMemoryAssignments", .is_map = true,
                            .item = GO_TYPE(.is_map = true, .item = GO_TYPE(.item = &block))) },
                  { "Checksum", "checksum", &go_checksum }),
};

/* The key that follows "last" in Go's order, or NULL. */
static const char *next_key(const GoType *type, const json_t *map, const char *last) {
        int (*compare)(const char *, const char *) = type->has_integer_keys ? strverscmp : strcmp;
        const char *next = NULL;

        FOREACH_JSON_MEMBER(key, value, map)
                if ((!last || compare(key, last) > 0) && (!next || compare(key, next) < 0))
                        next = key;
        return next;
}

static uint32_t hash_value(uint32_t hash, const GoType *type, const json_t *value) {
        const char *separator = "";

        hash = text_fnv1a(hash, strempty(type->prefix));
        if (type->fields) {
                hash = text_fnv1a(hash, "{");
                for (const GoField *field = type->fields; field->name; field++, separator = " ")
                        hash = hash_value(
                                text_fnv1a(hash, AT("%s%s:(%s)", separator, field->name, field->type->name)),
                                field->type, json_object_get(value, field->json_name));
                return text_fnv1a(hash, "}");
        }
        if (!type->item)
                return text_fnv1a(hash, json_string_value(value) ?: AT("%lli", json_integer_value(value)));

        hash = text_fnv1a(hash, type->is_map ? "map[" : "[");
        for (const char *key = NULL; (key = next_key(type, value, key)); separator = " ")
                hash = hash_value(text_fnv1a(hash, AT("%s%s:", separator, key)), type->item,
                                  json_object_get(value, key));
        FOREACH_JSON(item, value) {
                hash = hash_value(text_fnv1a(hash, separator), type->item, item);
                separator = " ";
        }
        return text_fnv1a(hash, "]");
}

/* Takes over the members. */
static char *format(const GoType *type, json_t *members) {
        _cleanup_json_ json_t *json = members;
        uint32_t hash = hash_value(text_fnv1a(FNV1A_START, AT("(%s)", type->name)), type, json);

        if (json_object_size(json_object_get(json, "entries")) == 0)
                (void) json_object_del(json, "entries");
        return json_object_set_new(json, "checksum", json_integer(hash)) < 0
                       ? NULL
                       : json_dumps(json, JSON_COMPACT);
}

char *cpu_checkpoint_format(const Assignments *assignments) {
        CpuSet shared = assignments->policies.pins_cpus ? assignments_shared_pool(assignments) : (CpuSet){};
        _cleanup_(arena_done) Arena arena = {};
        json_t *entries = json_object();
        char *text;

        FOREACH_ITEM(pod, assignments->pods)
                FOREACH_ITEM(container, pod->containers)
                        if (!cpuset_is_empty(&container->cpus))
                                (void) json_object_set_new(
                                        json_ensure_object(entries, pod->uid), container->name,
                                        json_string(cpuset_format(&arena, &container->cpus)));

        text = format(&cpu_checkpoint,
                      json_pack("{s:s, s:s, s:o}", "policyName",
                                cpu_policy_names[assignments->policies.pins_cpus], "defaultCpuSet",
                                cpuset_format(&arena, &shared), "entries", entries));
        return arena.exhausted ? mfree(text) : text;
}

static json_t *node_ids_to_json(const Topology *topology, NumaMask mask) {
        json_t *ids = json_array();

        FOREACH_NUMA(i, mask)
                json_append(&ids, json_integer(topology->nodes.items[i].id));
        return ids;
}

static json_t *machine_state(const Assignments *assignments) {
        const Topology *topology = &assignments->topology;
        json_t *state = json_object();
        MachineMemory memory;

        assignments_memory(assignments, &memory);
        for (size_t i = 0; assignments->policies.pins_memory && i < topology->nodes.count; i++) {
                const NumaMemory *node = &memory.nodes[i];
                json_t *tables = json_object();

                for (size_t type = 0; type < topology->n_types; type++)
                        (void) json_object_set_new(
                                tables, topology_memory_name(topology, type).text,
                                json_build((JsonMembers){
                                        { "total",
                                          json_integer(topology->nodes.items[i].total_bytes[type]) },
                                        { "systemReserved",
                                          json_integer(assignments->reserved_memory[i].bytes[type]) },
                                        { "allocatable", json_integer(node->allocatable_bytes[type]) },
                                        { "reserved", json_integer(node->allocatable_bytes[type] -
                                                                   node->free_bytes[type]) },
                                        { "free", json_integer(node->free_bytes[type]) },
                                }));
                (void) json_object_set_new(state, AT("%i", topology->nodes.items[i].id),
                                           json_pack("{s:i, s:o, s:o}", "numberOfAssignments",
                                                     node->n_blocks, "memoryMap", tables, "cells",
                                                     node_ids_to_json(topology, node->group)));
        }
        return state;
}

char *memory_checkpoint_format(const Assignments *assignments) {
        const Topology *topology = &assignments->topology;
        json_t *entries = json_object();

        FOREACH_ITEM(pod, assignments->pods)
                FOREACH_ITEM(container, pod->containers)
                        for (size_t type = 0; type < topology->n_types; type++)
                                if (container->memory.types & 1U << type)
                                        (void) json_array_append_new(
                                                json_ensure_array(json_ensure_object(entries, pod->uid),
                                                                  container->name),
                                                json_pack(
                                                        "{s:o, s:s, s:I}", "numaAffinity",
                                                        node_ids_to_json(topology, container->memory_nodes),
                                                        "type", topology_memory_name(topology, type).text,
                                                        "size", (json_int_t) container->memory.bytes[type]));

        return format(&memory_checkpoint,
                      json_pack("{s:s, s:o, s:o}", "policyName",
                                memory_policy_names[assignments->policies.pins_memory], "machineState",
                                machine_state(assignments), "entries", entries));
}

/* Stores one entry in the container's assignment. Returns why it cannot, or NULL. */
typedef const char *(*EntryReader)(const Assignments *assignments, const PodAssignment *pod,
                                   const json_t *entry, ContainerAssignment *container);

static const char *read_cpus(const Assignments *assignments, const PodAssignment *pod, const json_t *entry,
                             ContainerAssignment *container) {
        CpuSet cpus, usable = assignments_free_cpus(assignments);

        FOREACH_ITEM(sibling, pod->containers)
                usable = cpuset_union(&usable, &sibling->cpus);

        if (!assignments->policies.pins_cpus)
                return "cpuManagerPolicy is now none";
        if (!json_is_string(entry) || cpuset_parse(json_string_value(entry), &cpus) < 0)
                return "its entry is damaged";
        if (!cpuset_is_subset(&cpus, &assignments->topology.cpus))
                return "one of its CPUs is not online";
        if (cpuset_count_common(&cpus, &assignments->reserved_cpus) > 0)
                return "one of its CPUs is now reserved";
        if (!cpuset_is_subset(&cpus, &usable))
                return "another pod has one of its CPUs";
        container->cpus = cpus;
        return NULL;
}

static const char *read_memory(const Assignments *assignments, const PodAssignment *pod, const json_t *entry,
                               ContainerAssignment *container) {
        MemoryAmounts amounts = {};
        MachineMemory memory;
        NumaMask nodes = 0;

        if (!assignments->policies.pins_memory)
                return "memoryManagerPolicy is now None";
        FOREACH_JSON(item, entry) {
                int type = topology_memory_type(&assignments->topology,
                                                strempty(json_get_string(item, "type")));

                if (type < 0)
                        return "the machine lacks its huge pages";
                amounts.types |= 1U << type;
                amounts.bytes[type] = MAX(json_get_integer(item, "size"), 0);
                FOREACH_JSON(id, json_object_get(item, "numaAffinity")) {
                        NumaMask node = topology_node_by_id(&assignments->topology, json_integer_value(id));

                        if (node == 0)
                                return "one of its NUMA nodes is gone";
                        nodes |= node;
                }
        }

        assignments_memory(assignments, &memory);
        if (nodes == 0)
                return "its entry is damaged";
        if (!memory_allows_group(&memory, nodes) || !memory_has_room(&memory, nodes, &amounts))
                return "its NUMA nodes no longer have the memory";
        container->memory_nodes = nodes;
        container->memory = amounts;
        return NULL;
}

/* The checksum is not verified: each entry is checked against the machine, and later against its pod. */
static int restore(Assignments *assignments, const char *text, EntryReader read_entry, DropHandler on_drop,
                   void *userdata) {
        _cleanup_json_ json_t *json = json_loads(text, 0, NULL);

        if (!json_get_string(json, "policyName"))
                return -EBADMSG;

        FOREACH_JSON_MEMBER(uid, containers, json_object_get(json, "entries"))
                FOREACH_JSON_MEMBER(name, entry, name_is_uid(uid) ? containers : NULL) {
                        PodAssignment *pod = pod_assignment_add(assignments, uid);
                        ContainerAssignment *container = pod ? container_assignment_add(pod, name) : NULL;
                        const char *problem;

                        if (!container)
                                return -ENOMEM;
                        problem = read_entry(assignments, pod, entry, container);
                        if (problem)
                                on_drop(userdata, uid, name, problem);
                }
        return 0;
}

int cpu_checkpoint_restore(Assignments *assignments, const char *text, DropHandler on_drop, void *userdata) {
        return restore(assignments, text, read_cpus, on_drop, userdata);
}

int memory_checkpoint_restore(Assignments *assignments, const char *text, DropHandler on_drop,
                              void *userdata) {
        return restore(assignments, text, read_memory, on_drop, userdata);
}
