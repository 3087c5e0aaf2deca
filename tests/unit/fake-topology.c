/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-topology.h"

#include <libgen.h>

#include "base/cpuset.h"
#include "base/file.h"
#include "helpers.h"

static void put(const char *path, const char *text) {
        FilePath copy = file_path("%s", path);

        assert_int_equal(directory_make(dirname(copy.text), 0755), 0);
        assert_int_equal(file_create(path, text, strlen(text), 0644, /* durable= */ false), 0);
}

/* The CPUs of the group that holds this core, if the cores form so many groups. */
static const char *group_of(Arena *arena, const FakeTopology *shape, int core, int n_groups) {
        int size = shape->n_cores / n_groups;
        CpuSet cpus = {};

        for (int cpu = 0; cpu < shape->n_cores * shape->n_threads; cpu++)
                if (cpu % shape->n_cores / size == core / size)
                        cpuset_add(&cpus, cpu);
        return arena_printf(arena, "%s\n", cpuset_format(arena, &cpus));
}

void fake_topology_write(const char *directory, const FakeTopology *shape) {
        _cleanup_(arena_done) Arena arena = {};

        put(FILE_PATH("%s/cpu/online", directory), group_of(&arena, shape, 0, 1));
        put(FILE_PATH("%s/node/online", directory), AT("0-%i\n", shape->n_nodes - 1));

        for (int cpu = 0; cpu < shape->n_cores * shape->n_threads; cpu++) {
                const FilePath path = file_path("%s/cpu/cpu%i", directory, cpu);
                int core = cpu % shape->n_cores;

                put(FILE_PATH("%s/topology/thread_siblings_list", path.text),
                    group_of(&arena, shape, core, shape->n_cores));
                put(FILE_PATH("%s/topology/physical_package_id", path.text),
                    AT("%i\n", core * shape->n_sockets / shape->n_cores));
                put(FILE_PATH("%s/cache/index3/shared_cpu_list", path.text),
                    group_of(&arena, shape, core, shape->n_caches));
                put(FILE_PATH("%s/cache/index3/id", path.text),
                    AT("%i\n", core * shape->n_caches / shape->n_cores));
        }

        for (int node = 0; node < shape->n_nodes; node++) {
                const FilePath path = file_path("%s/node/node%i", directory, node);
                char distances[256] = "";

                for (int other = 0; other < shape->n_nodes; other++)
                        TEXT_APPEND(distances, "%i ", other == node ? 10 : other == (node ^ 3) ? 12 : 32);
                put(FILE_PATH("%s/distance", path.text), distances);
                put(FILE_PATH("%s/cpulist", path.text),
                    group_of(&arena, shape, node * shape->n_cores / shape->n_nodes, shape->n_nodes));
                put(FILE_PATH("%s/meminfo", path.text),
                    AT("Node %i MemTotal:  %lli kB\n", node, (long long) (shape->node_bytes / KIB)));
                put(FILE_PATH("%s/hugepages/hugepages-2048kB/nr_hugepages", path.text),
                    AT("%lli\n", (long long) shape->node_hugepages));
        }
}
