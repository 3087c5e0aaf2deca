/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "topology/sysfs.h"

#include "base/file.h"

static int read_list(const char *path, CpuSet *ret) {
        _cleanup_free_ char *text = NULL;

        return file_read(path, 64 * KIB, &text, NULL) ?: cpuset_parse(text, ret);
}

/* Files that are missing leave zeros. */
static void read_node(const char *path, const Topology *topology, NumaNode *node) {
        _cleanup_free_ char *meminfo = NULL, *distances = NULL;
        char *rest;

        (void) file_read(FILE_PATH("%s/meminfo", path), 64 * KIB, &meminfo, NULL);
        node->total_bytes[0] = text_number_after(strempty(meminfo), "MemTotal:") * KIB;

        for (size_t type = 1; type < topology->n_types; type++) {
                int64_t page_bytes = topology->page_bytes[type], count = 0;

                (void) file_read_int64(FILE_PATH("%s/hugepages/hugepages-%llikB/nr_hugepages", path,
                                                 (long long) (page_bytes / KIB)),
                                       &count);
                node->total_bytes[type] = count * page_bytes;
        }

        (void) file_read(FILE_PATH("%s/distance", path), 64 * KIB, &distances, NULL);
        rest = distances;
        for (size_t i = 0; rest && i < NUMA_NODES_MAX; i++)
                node->distances[i] = (uint16_t) strtol(rest, &rest, 10);
}

/* As with the kubelet, a last-level cache that spans exactly one NUMA node counts as its socket's. */
static int add_cpu(const char *path, Topology *topology, int cpu, const CpuSet *of_node, int node_id) {
        CpuSet siblings = {}, of_cache = {};
        int64_t socket = 0, cache;

        cpuset_add(&siblings, cpu);
        (void) read_list(FILE_PATH("%s/topology/thread_siblings_list", path), &siblings);
        (void) file_read_int64(FILE_PATH("%s/topology/physical_package_id", path), &socket);
        if (read_list(FILE_PATH("%s/cache/index3/shared_cpu_list", path), &of_cache) < 0 ||
            cpuset_count(&of_cache) == cpuset_count(of_node) ||
            file_read_int64(FILE_PATH("%s/cache/index3/id", path), &cache) < 0)
                cache = socket;

        return topology_add_cpu(topology, cpu,
                                (const int[LEVEL_COUNT]){ [LEVEL_CORE] = cpuset_next(&siblings, 0),
                                                          [LEVEL_UNCORE_CACHE] = (int) cache,
                                                          [LEVEL_SOCKET] = (int) socket,
                                                          [LEVEL_NUMA_NODE] = node_id });
}

static int add_node(const char *directory, const Machine *machine, const CpuSet *online, int id,
                    Topology *topology) {
        const FilePath path = file_path("%s/node/node%i", directory, id);
        NumaNode *node = ARRAY_APPEND(topology->nodes);
        CpuSet cpus = *online;
        int r = 0;

        if (!node)
                return -ENOMEM;
        node->id = id;
        if (read_list(FILE_PATH("%s/cpulist", path.text), &cpus) >= 0)
                read_node(path.text, topology, node);
        else {
                node->total_bytes[0] = machine->memory_bytes;
                for (size_t i = 0; i < machine->n_hugepages; i++)
                        node->total_bytes[1 + i] = machine->hugepages[i].total_bytes;
        }

        cpus = cpuset_intersection(&cpus, online);
        FOREACH_CPU(cpu, &cpus)
                r = r ?: add_cpu(FILE_PATH("%s/cpu/cpu%i", directory, cpu), topology, cpu, &cpus, id);
        return r;
}

int topology_read(const char *directory, const Machine *machine, Topology *ret, Error *error) {
        _cleanup_(topology_done) Topology topology = { .n_types = 1 + machine->n_hugepages };
        CpuSet online, node_ids = { { 1 } };
        int r = read_list(FILE_PATH("%s/cpu/online", directory), &online);

        if (r < 0)
                return error_set(error, r, "cannot read %s/cpu/online: %m", directory);
        (void) read_list(FILE_PATH("%s/node/online", directory), &node_ids);
        if (cpuset_count(&node_ids) > (int) NUMA_NODES_MAX)
                return error_set(error, -E2BIG, "this machine has more than %u NUMA nodes", NUMA_NODES_MAX);

        for (size_t i = 0; i < machine->n_hugepages; i++)
                topology.page_bytes[1 + i] = machine->hugepages[i].page_bytes;
        FOREACH_CPU(id, &node_ids)
                if (add_node(directory, machine, &online, id, &topology) < 0)
                        return error_set(error, -ENOMEM, "%m");
        if (cpuset_is_empty(&topology.cpus))
                return error_set(error, -ENODATA, "%s lists no CPU", directory);

        *ret = topology;
        topology = (Topology){};
        return 0;
}
