/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "topology/admit.h"

#include <inttypes.h>

#include "cgroup/sizing.h"
#include "topology/cpu-selection.h"

/* One pod's admission. The pod's container assignments are parallel to spec->containers. */
typedef struct PodAdmission {
        const Assignments *assignments;
        const Topology *topology;
        const TopologyPolicies *policies;
        const PodSpec *spec;
        PodAssignment *pod;
        DeviceCapacityList devices;
        AdmissionError *rejection;
} PodAdmission;

/* The containers that get one affinity: a single one, or with the scope "pod" all. */
typedef struct Scope {
        size_t first, end;
} Scope;

#define reject(admission, reason_, ...)              \
        ((admission)->rejection->reason = (reason_), \
         error_set(&(admission)->rejection->error, -ENOSPC, __VA_ARGS__))
#define reject_unexpectedly(admission, format, ...)   \
        reject(admission, "UnexpectedAdmissionError", \
               "Allocate failed due to " format ", which is unexpected", ##__VA_ARGS__)

static const ContainerSpec *spec_of(const PodAdmission *admission, size_t index) {
        return &admission->spec->containers.items[index];
}

static ContainerAssignment *assignment_of(const PodAdmission *admission, size_t index) {
        return &admission->pod->containers.items[index];
}

/* Requests */

static int64_t cpu_request(const PodAdmission *admission, size_t index) {
        return container_exclusive_cpus(admission->spec, spec_of(admission, index), admission->policies);
}

/* Names no type unless the container's memory is pinned. */
static MemoryAmounts memory_request(const PodAdmission *admission, size_t index) {
        const ContainerSpec *container = spec_of(admission, index);
        MemoryAmounts amounts = {};

        if (container_has_pinned_memory(admission->spec, container, admission->policies))
                FOREACH_ITEM(request, container->resources.bounds[BOUND_REQUEST]) {
                        int type = topology_memory_type(admission->topology, request->name);

                        if (type >= 0) {
                                amounts.types |= 1U << type;
                                amounts.bytes[type] = quantity_to_units(request->quantity);
                        }
                }
        return amounts;
}

static int64_t device_request(const PodAdmission *admission, size_t index, const char *resource) {
        return quantity_to_units(
                resource_get(&spec_of(admission, index)->resources.bounds[BOUND_LIMIT], resource));
}

/* The most that a scope's containers need at any one time. */
typedef struct EffectiveRequest {
        __int128 running, most;
} EffectiveRequest;

static void effective_request_add(EffectiveRequest *effective, const ContainerSpec *container,
                                  int64_t amount) {
        effective->most = MIN(MAX(effective->most, effective->running + amount), INT64_MAX);
        if (container->kind != CONTAINER_INIT)
                effective->running += amount;
}

/* CPUs */

/* The CPUs of earlier init containers that no other container has taken over. */
static CpuSet reusable_cpus(const PodAdmission *admission, size_t index) {
        CpuSet cpus = {};

        for (size_t i = 0; i < admission->spec->containers.count; i++)
                if (spec_of(admission, i)->kind != CONTAINER_INIT)
                        cpus = cpuset_difference(&cpus, &assignment_of(admission, i)->cpus);
                else if (i < index)
                        cpus = cpuset_union(&cpus, &assignment_of(admission, i)->cpus);
        return cpus;
}

static void add_cpu_hints(Arena *arena, const PodAdmission *admission, Scope scope,
                          TopologyHintsList *list) {
        CpuSet free_cpus = assignments_free_cpus(admission->assignments), held = {}, reusable;
        NumaCapacity capacity[NUMA_NODES_MAX];
        EffectiveRequest effective = {};

        for (size_t i = scope.first; i < scope.end; i++) {
                effective_request_add(&effective, spec_of(admission, i), cpu_request(admission, i));
                held = cpuset_union(&held, &assignment_of(admission, i)->cpus);
        }
        if (effective.most == 0)
                return;
        reusable = cpuset_is_empty(&held) ? reusable_cpus(admission, scope.first) : held;

        for (size_t i = 0; i < admission->topology->nodes.count; i++) {
                const CpuSet *cpus = &admission->topology->nodes.items[i].cpus;

                capacity[i] = (NumaCapacity){ NUMA_BIT(i), cpuset_count(cpus),
                                              cpuset_count_common(cpus, &free_cpus),
                                              cpuset_count_common(cpus, &reusable) };
        }
        list->items[list->count++] = hints_from_capacity(
                arena, admission->topology, (NumaCapacityList){ capacity, admission->topology->nodes.count },
                (int64_t) effective.most);
}

static int check_whole_cores(const PodAdmission *admission, int64_t count) {
        int per_core = topology_group_size(admission->topology, LEVEL_CORE);
        CpuSet cpus = assignments_free_cpus(admission->assignments);

        if (count % per_core != 0)
                return reject(admission, "SMTAlignmentError",
                              "SMT Alignment Error: requested %" PRIi64
                              " cpus not multiple cpus per core = %i",
                              count, per_core);

        FOREACH_ITEM(core, admission->topology->levels[LEVEL_CORE])
                if (cpuset_count_common(&core->cpus, &admission->assignments->reserved_cpus) > 0)
                        cpus = cpuset_difference(&cpus, &core->cpus);
        if (count > cpuset_count(&cpus))
                return reject(
                        admission, "SMTAlignmentError",
                        "SMT Alignment Error: not enough free physical CPUs: available physical CPUs = %i, requested CPUs = %" PRIi64
                        ", CPUs per core = %i",
                        cpuset_count(&cpus), count, per_core);
        return 0;
}

/* Takes as many as it can on the nodes of the affinity, and the rest anywhere. */
static int assign_cpus(const PodAdmission *admission, size_t index, NumaAffinity affinity) {
        CpuSet available = assignments_free_cpus(admission->assignments),
               reusable = reusable_cpus(admission, index);
        CpuSet aligned = topology_cpus_of_nodes(admission->topology, affinity.nodes), rest;
        int64_t count = cpu_request(admission, index);
        CpuSet *cpus = &assignment_of(admission, index)->cpus;

        if (count == 0 || !cpuset_is_empty(cpus))
                return 0;
        if (admission->policies->full_pcpus_only && check_whole_cores(admission, count) < 0)
                return -ENOSPC;

        available = cpuset_union(&available, &reusable);
        aligned = cpuset_intersection(&aligned, &available);
        aligned = cpus_select(admission->topology, admission->policies, &aligned,
                              (int) MIN(count, cpuset_count(&aligned)));
        rest = cpuset_difference(&available, &aligned);
        count -= cpuset_count(&aligned);
        if (count > cpuset_count(&rest))
                return reject_unexpectedly(admission,
                                           "not enough cpus available to satisfy request: requested=%" PRIi64
                                           ", available=%i",
                                           count, cpuset_count(&rest));

        rest = cpus_select(admission->topology, admission->policies, &rest, (int) count);
        *cpus = cpuset_union(&aligned, &rest);
        return 0;
}

/* Memory */

/* Moves up to *amounts of memory on exactly these nodes out of the earlier init containers' blocks, and
 * lowers *amounts by as much. With only_counts, the blocks stay as they are. */
static void reuse_memory(const PodAdmission *admission, size_t index, NumaMask nodes, MemoryAmounts *amounts,
                         bool only_counts) {
        for (size_t i = 0; i < index; i++) {
                ContainerAssignment *init = assignment_of(admission, i);

                if (spec_of(admission, i)->kind != CONTAINER_INIT || init->memory_nodes != nodes)
                        continue;
                for (size_t type = 0; type < MEMORY_TYPES_MAX; type++) {
                        int64_t part = MIN(amounts->bytes[type], init->memory.bytes[type]);

                        amounts->bytes[type] -= part;
                        init->memory.bytes[type] -= only_counts ? 0 : part;
                }
        }
}

static TopologyHints memory_hints(Arena *arena, const PodAdmission *admission, size_t index,
                                  const MemoryAmounts *request) {
        TopologyHints hints = hints_new(arena, admission->topology);
        MachineMemory memory, empty;

        assignments_memory(admission->assignments, &memory);
        for (size_t i = 0; i < admission->topology->nodes.count; i++)
                memcpy(empty.nodes[i].free_bytes, memory.nodes[i].allocatable_bytes,
                       sizeof(empty.nodes[i].free_bytes));

        for (NumaMask mask = 1; hints.fits && mask <= topology_all_nodes(admission->topology); mask++) {
                MemoryAmounts lacking = *request;

                if (!memory_has_room(&empty, mask, request))
                        continue;
                reuse_memory(admission, index, mask, &lacking, /* only_counts= */ true);
                hints.preferred_width = MIN(hints.preferred_width, numa_mask_width(mask));
                hints.fits[mask] =
                        memory_allows_group(&memory, mask) && memory_has_room(&memory, mask, &lacking);
        }
        return hints;
}

/* As with the kubelet, each type of memory counts as a resource, and memory that fits nowhere as none. */
static void add_memory_hints(Arena *arena, const PodAdmission *admission, Scope scope,
                             TopologyHintsList *list) {
        EffectiveRequest effective[MEMORY_TYPES_MAX] = {};
        MemoryAmounts request = {};
        NumaMask held = 0;
        TopologyHints hints;

        for (size_t i = scope.first; i < scope.end; i++) {
                MemoryAmounts own = memory_request(admission, i);

                request.types |= own.types;
                held = held ?: assignment_of(admission, i)->memory_nodes;
                for (size_t type = 0; type < MEMORY_TYPES_MAX; type++) {
                        effective_request_add(&effective[type], spec_of(admission, i), own.bytes[type]);
                        request.bytes[type] = (int64_t) effective[type].most;
                }
        }
        if (request.types == 0)
                return;

        hints = held ? hints_new(arena, admission->topology)
                     : memory_hints(arena, admission, scope.first, &request);
        if (held && hints.fits) {
                hints.fits[held] = true;
                hints.preferred_width = numa_mask_width(held);
        }
        if (hints.fits && hints_best_superset(admission->topology, &hints, 0).nodes != 0)
                for (int i = 0; i < __builtin_popcount(request.types); i++)
                        list->items[list->count++] = hints;
}

/* Uses the nodes of the affinity, or else the fewest that include them and have the memory. */
static int assign_memory(const PodAdmission *admission, size_t index, NumaAffinity affinity) {
        ContainerAssignment *assignment = assignment_of(admission, index);
        MemoryAmounts request = memory_request(admission, index);
        _cleanup_(arena_done) Arena arena = {};
        NumaAffinity chosen = affinity;
        MachineMemory memory;

        if (request.types == 0 || assignment->memory_nodes != 0)
                return 0;

        assignments_memory(admission->assignments, &memory);
        if (affinity.nodes == 0 || !memory_has_room(&memory, affinity.nodes, &request) ||
            !memory_allows_group(&memory, affinity.nodes)) {
                TopologyHints hints = memory_hints(&arena, admission, index, &request);

                if (!hints.fits)
                        return -ENOMEM;
                chosen = hints_best_superset(admission->topology, &hints, affinity.nodes);
        }
        if (chosen.nodes == 0 || (affinity.is_preferred && !chosen.is_preferred))
                return reject_unexpectedly(admission,
                                           "[memorymanager] no %sNUMA nodes have the memory of container %s",
                                           chosen.nodes == 0 ? "" : "preferred ", assignment->name);

        assignment->memory_nodes = chosen.nodes;
        assignment->memory = request;
        reuse_memory(admission, index, chosen.nodes, &request, /* only_counts= */ false);
        return 0;
}

/* Devices */

static void add_device_hints(Arena *arena, const PodAdmission *admission, Scope scope,
                             TopologyHintsList *list) {
        FOREACH_ITEM(devices, admission->devices) {
                EffectiveRequest effective = {};

                for (size_t i = scope.first; i < scope.end; i++)
                        effective_request_add(&effective, spec_of(admission, i),
                                              device_request(admission, i, devices->resource));
                if (effective.most > 0)
                        list->items[list->count++] = hints_from_capacity(
                                arena, admission->topology, devices->capacity, (int64_t) effective.most);
        }
}

/* Counts off the devices that the container is going to get, for the hints of later containers: reusable
 * ones first, and then those near its nodes. */
static void use_devices(const PodAdmission *admission, size_t index, const DeviceCapacity *devices,
                        NumaMask nodes) {
        int64_t left = device_request(admission, index, devices->resource);
        bool is_init = spec_of(admission, index)->kind == CONTAINER_INIT;

        FOREACH_ITEM(item, devices->capacity) {
                int64_t part = MIN(left, item->reusable);

                item->reusable -= is_init ? 0 : part;
                left -= part;
        }
        for (int near = 1; near >= 0; near--)
                FOREACH_ITEM(item, devices->capacity) {
                        int64_t part = ((item->nodes & nodes) != 0) == near ? MIN(left, item->free) : 0;

                        item->free -= part;
                        item->reusable += is_init ? part : 0;
                        left -= part;
                }
}

/* The pod */

static bool holds_anything(const ContainerAssignment *assignment) {
        return !cpuset_is_empty(&assignment->cpus) || assignment->memory_nodes != 0;
}

/* A policy rejects no scope that holds something, since that scope was admitted before. */
static int find_affinity(const PodAdmission *admission, Scope scope, NumaAffinity *ret) {
        _cleanup_(arena_done) Arena arena = {};
        TopologyHintsList list = { arena_new(&arena, TopologyHints,
                                             1 + MEMORY_TYPES_MAX + admission->devices.count) };
        bool was_admitted = false;

        if (!list.items)
                return -ENOMEM;
        add_cpu_hints(&arena, admission, scope, &list);
        add_memory_hints(&arena, admission, scope, &list);
        add_device_hints(&arena, admission, scope, &list);
        if (arena.exhausted || hints_merge(admission->topology, admission->policies, list, ret) < 0)
                return -ENOMEM;

        for (size_t i = scope.first; i < scope.end; i++)
                was_admitted = was_admitted || holds_anything(assignment_of(admission, i));
        FOREACH_ITEM(devices, admission->devices)
                was_admitted = was_admitted || devices->is_held;
        if (!ret->is_preferred && admission->policies->alignment != TOPOLOGY_BEST_EFFORT && !was_admitted)
                return reject(admission, "TopologyAffinityError",
                              "Resources cannot be allocated with Topology locality");
        return 0;
}

/* Whether this is an init container whose memory was released, because a later container was created. */
static bool has_released_memory(const PodAdmission *admission, size_t index) {
        if (spec_of(admission, index)->kind == CONTAINER_INIT &&
            assignment_of(admission, index)->memory_nodes == 0)
                for (size_t i = index + 1; i < admission->spec->containers.count; i++)
                        if (assignment_of(admission, i)->memory_nodes != 0)
                                return true;
        return false;
}

static int admit_scope(const PodAdmission *admission, Scope scope) {
        NumaAffinity affinity = {};
        int r = 0;

        if (scope.end == scope.first + 1 && has_released_memory(admission, scope.first))
                return assign_cpus(admission, scope.first, affinity);
        if (admission->policies->alignment != TOPOLOGY_NONE)
                r = find_affinity(admission, scope, &affinity);

        for (size_t i = scope.first; i < scope.end && r >= 0; i++) {
                assignment_of(admission, i)->affinity = affinity.nodes;
                FOREACH_ITEM(devices, admission->devices)
                        use_devices(admission, i, devices, affinity.nodes);
                r = assign_cpus(admission, i, affinity);
                if (r >= 0 && !has_released_memory(admission, i))
                        r = assign_memory(admission, i, affinity);
        }
        return r;
}

/* Copies what the container held before, as far as its spec still asks for that. */
static void keep_matching(const PodAdmission *admission, size_t index, const ContainerAssignment *before) {
        ContainerAssignment *assignment = assignment_of(admission, index);
        MemoryAmounts request = memory_request(admission, index);

        if (cpuset_count(&before->cpus) == cpu_request(admission, index))
                assignment->cpus = before->cpus;
        if (before->memory.types == request.types &&
            (spec_of(admission, index)->kind == CONTAINER_INIT ||
             memcmp(before->memory.bytes, request.bytes, sizeof(request.bytes)) == 0)) {
                assignment->memory_nodes = before->memory_nodes;
                assignment->memory = before->memory;
        }
}

static int admit(const PodAdmission *admission, const PodAssignment *before) {
        size_t count = admission->spec->containers.count,
               step = admission->policies->has_pod_scope ? count : 1;
        int r = 0;

        for (size_t i = 0; i < count; i++) {
                const char *name = spec_of(admission, i)->name;

                if (!container_assignment_add(admission->pod, name))
                        return -ENOMEM;
                if (container_assignment_find(before, name))
                        keep_matching(admission, i, container_assignment_find(before, name));
        }
        for (size_t first = 0; first < count && r >= 0; first += step)
                r = admit_scope(admission, (Scope){ first, first + step });
        return r;
}

/* Whether each container holds the same in the other version of the pod. */
static bool holds_same(const PodAssignment *pod, const PodAssignment *other) {
        FOREACH_ITEM(container, pod->containers) {
                const ContainerAssignment *same =
                        container_assignment_find(other, container->name) ?: &(const ContainerAssignment){};

                if (container->memory_nodes != same->memory_nodes ||
                    memcmp(&container->cpus, &same->cpus, sizeof(CpuSet)) != 0)
                        return false;
        }
        return true;
}

int assignments_admit(Assignments *assignments, PodSpec *spec, DeviceCapacityList devices,
                      AdmissionError *rejection) {
        bool is_new = !pod_assignment_find(assignments, spec->metadata.uid);
        PodAssignment *pod = pod_assignment_add(assignments, spec->metadata.uid), before;
        int r;

        if (!pod)
                return -ENOMEM;
        before = *pod;
        pod->containers = (typeof(pod->containers)){};
        r = admit(&(PodAdmission){ assignments, &assignments->topology, &assignments->policies, spec, pod,
                                   devices, rejection },
                  &before);
        if (r >= 0) {
                r = !holds_same(pod, &before) || !holds_same(&before, pod);
                free(before.containers.items);
                pod->spec = pod_spec_ref(spec);
                pod_spec_unref(before.spec);
                return r;
        }

        free(pod->containers.items);
        *pod = before;
        if (is_new)
                pod_assignment_remove(assignments, pod);
        return r;
}

bool assignments_release_init_memory(Assignments *assignments, const PodSpec *spec,
                                     const ContainerSpec *container) {
        const PodAssignment *pod = pod_assignment_find(assignments, spec->metadata.uid);
        bool had_any = false;

        for (size_t i = 0; container->kind != CONTAINER_EPHEMERAL && i < spec->init_containers.count; i++) {
                const ContainerSpec *init = &spec->containers.items[i];
                ContainerAssignment *assignment = container_assignment_find(pod, init->name);

                if (streq(init->name, container->name))
                        break;
                if (init->kind == CONTAINER_INIT && assignment && assignment->memory_nodes != 0) {
                        assignment->memory_nodes = 0;
                        assignment->memory = (MemoryAmounts){};
                        had_any = true;
                }
        }
        return had_any;
}
