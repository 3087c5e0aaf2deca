/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The choice of CPUs and NUMA nodes, and the kubelet's checkpoints of it. */
#include "fake-topology.h"
#include "helpers.h"
#include "topology/admit.h"
#include "topology/checkpoint.h"
#include "topology/report.h"
#include "topology/sysfs.h"

/* Node 0 has the cores 0+8 to 3+11, and node 1 the cores 4+12 to 7+15. */
static const FakeTopology two_nodes = { 2, 2, 2, 8, 2, 8 * GIB, 512 };

#define STATIC_CPUS "cpuManagerPolicy: static\nreservedSystemCPUs: '0'\n"
#define OPTION(name) "cpuManagerPolicyOptions: {" name ": true}\n"
#define STATIC_MEMORY                                                  \
        "memoryManagerPolicy: Static\nsystemReserved: {memory: 1Gi}\n" \
        "evictionHard: {memory.available: '0%'}\nreservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]\n"
#define ALIGNED(policy) "topologyManagerPolicy: " policy "\n"
#define SIZED(name, cpu, memory) CONTAINER(name, LIMITS("cpu: " #cpu ", memory: " #memory))
#define POD(cpu, memory) CONTAINERS(SIZED("a", cpu, memory))

static struct {
        Arena arena;
        Machine machine;
        Assignments assignments;
        Problems problems;
        unsigned n_machines, n_pods;
        const char *dropped;
} f;

static void configure(const FakeTopology *shape, const char *settings) {
        _cleanup_(config_freep) Config *config = config_from_settings(settings);
        const FieldPath directory = field_path("machine%u", ++f.n_machines);
        Topology topology;

        f.machine =
                (Machine){ .cpu_millis = INT64_C(1000) * shape->n_cores * shape->n_threads,
                           .memory_bytes = shape->n_nodes * shape->node_bytes,
                           .hugepages = { { 2 * MIB, shape->n_nodes * shape->node_hugepages * 2 * MIB } },
                           .n_hugepages = 1 };
        fake_topology_write(directory.text, shape);
        assert_int_equal(topology_read(directory.text, &f.machine, &topology, &(Error){}), 0);
        assignments_done(&f.assignments);
        problems_done(&f.problems);
        assignments_init(&f.assignments, &topology, config, &f.machine, &f.problems);
        f.n_pods = 0;
        f.dropped = "";
}

/* Each container's "CPUS" or "CPUS@MEMORY_NODES", or else the reason for the rejection. */
static const char *admit_as(const char *uid, const char *fields, DeviceCapacityList devices) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(fields);
        const char *text = "";
        AdmissionError rejection;

        expect_problem_count(&f.problems, 0);
        spec->metadata.uid = uid;
        if (assignments_admit(&f.assignments, spec, devices, &rejection) < 0)
                return rejection.reason;

        FOREACH_ITEM(container, pod_assignment_find(&f.assignments, uid)->containers) {
                CpuSet nodes = topology_node_ids(&f.assignments.topology, container->memory_nodes);

                text = arena_printf(&f.arena, "%s%s%s%s%s", text, isempty(text) ? "" : " ",
                                    cpuset_format(&f.arena, &container->cpus),
                                    container->memory_nodes ? "@" : "", cpuset_format(&f.arena, &nodes));
        }
        return text;
}

static const char *next_uid(void) {
        return arena_printf(&f.arena, "pod%u", ++f.n_pods);
}

#define expect_admitted(fields, expected) \
        expect_text(fields, admit_as(next_uid(), fields, (DeviceCapacityList){}), expected)

static const char *shared_pool(void) {
        CpuSet cpus = assignments_shared_pool(&f.assignments);

        return cpuset_format(&f.arena, &cpus);
}

static void test_cpus_are_packed(void **state) {
        configure(&two_nodes, STATIC_CPUS);
        expect_admitted(POD(2, 1Mi), "1,9");
        expect_admitted(POD(1, 1Mi), "8");
        expect_admitted(POD(9, 1Mi), "2,4-7,12-15");
        expect_admitted(POD(4, 1Mi), "UnexpectedAdmissionError");
        expect_admitted(POD(3, 1Mi), "3,10-11");
        expect_text("the shared pool", shared_pool(), "0");
}

static void test_only_whole_cpus_of_guaranteed_pods_are_exclusive(void **state) {
        configure(&two_nodes, STATIC_CPUS);
        expect_admitted(POD(1500m, 1Mi), "");
        expect_admitted(ONE_CONTAINER(LIMITS("cpu: 2")), "");
        expect_admitted(POD(2, 1Mi) POD_LEVEL(LIMITS("cpu: 2, memory: 1Mi")), "");
        expect_text("the shared pool", shared_pool(), "0-15");
}

static void test_reservation_is_rounded_up_to_cpus(void **state) {
        configure(&two_nodes,
                  "cpuManagerPolicy: static\nkubeReserved: {cpu: 1100m}\n" OPTION("strict-cpu-reservation"));
        expect_text("the shared pool", shared_pool(), "1-7,9-15");
}

static void test_init_containers_cpus_are_reused_and_sidecars_are_not(void **state) {
        configure(&two_nodes, STATIC_CPUS);
        expect_admitted(INIT_CONTAINERS(SIDECAR("s", LIMITS("cpu: 2, memory: 1Mi")) SIZED("i", 2, 1Mi))
                                CONTAINERS(SIZED("a", 2, 1Mi) SIZED("b", 2, 1Mi)),
                        "1,9 2,10 2,10 3,11");
}

static void test_full_pcpus_only(void **state) {
        configure(&two_nodes, STATIC_CPUS OPTION("full-pcpus-only"));
        expect_admitted(POD(3, 1Mi), "SMTAlignmentError");
        expect_admitted(POD(14, 1Mi), "1-7,9-15");
        expect_admitted(POD(2, 1Mi), "SMTAlignmentError");
}

static void test_distribution_across_numa_nodes(void **state) {
        configure(&two_nodes, STATIC_CPUS OPTION("distribute-cpus-across-numa"));
        expect_admitted(POD(11, 1Mi), "1-2,4-6,8-10,12-14");
        expect_admitted(POD(2, 1Mi), "3,11");
}

static void test_alignment_by_uncore_cache(void **state) {
        const FakeTopology two_caches = { 1, 1, 2, 8, 1, GIB };

        configure(&two_caches, STATIC_CPUS);
        expect_admitted(POD(2, 1Mi), "1-2");
        expect_admitted(POD(3, 1Mi), "3-5");
        configure(&two_caches, STATIC_CPUS OPTION("prefer-align-cpus-by-uncorecache"));
        expect_admitted(POD(2, 1Mi), "1-2");
        expect_admitted(POD(3, 1Mi), "4-6");
}

static void test_policies_differ_when_no_node_has_room(void **state) {
        static const char *const cases[][2] = {
                { ALIGNED("best-effort"), "3,7,11,15" },
                { ALIGNED("restricted"), "TopologyAffinityError" },
                { ALIGNED("single-numa-node"), "TopologyAffinityError" },
        };

        FOREACH_ITEM(row, CASES(cases)) {
                configure(&two_nodes, AT(STATIC_CPUS "%s", (*row)[0]));
                expect_admitted(POD(5, 1Mi), "1-2,8-10");
                expect_admitted(POD(6, 1Mi), "4-6,12-14");
                expect_admitted(POD(4, 1Mi), (*row)[1]);

                configure(&two_nodes, AT(STATIC_CPUS "%s", (*row)[0]));
                expect_admitted(POD(11, 1Mi), row == &cases[2] ? "TopologyAffinityError" : "1,4-9,12-15");
        }
}

static void test_pod_scope_keeps_the_containers_together(void **state) {
        static const char pod[] = CONTAINERS(SIZED("a", 4, 1Mi) SIZED("b", 4, 1Mi));

        configure(&two_nodes, STATIC_CPUS ALIGNED("single-numa-node"));
        expect_admitted(pod, "1-2,9-10 4-5,12-13");
        configure(&two_nodes, STATIC_CPUS ALIGNED("single-numa-node") "topologyManagerScope: pod");
        expect_admitted(pod, "4-5,12-13 6-7,14-15");
        expect_admitted(pod, "TopologyAffinityError");
}

static void test_closest_nodes(void **state) {
        const FakeTopology four_nodes = { 1, 4, 4, 8, 1, GIB };

        configure(&four_nodes, STATIC_CPUS ALIGNED("restricted"));
        expect_admitted(POD(3, 1Mi), "1-3");
        configure(&four_nodes,
                  STATIC_CPUS ALIGNED(
                          "restricted") "topologyManagerPolicyOptions: {prefer-closest-numa-nodes: 'true'}");
        expect_admitted(POD(3, 1Mi), "2-4");
}

/* Node 0 has 6Gi for pods, and node 1 has 7Gi. Each has 1Gi of huge pages besides. */
static void test_memory_takes_the_fewest_nodes(void **state) {
        configure(&two_nodes, STATIC_MEMORY);
        expect_admitted(POD(100m, 5Gi), "@0");
        expect_admitted(POD(100m, 8Gi), "UnexpectedAdmissionError");
        expect_admitted(POD(100m, 2Gi), "@1");
        expect_admitted(ONE_CONTAINER(LIMITS("cpu: 100m, memory: 1Mi, hugepages-2Mi: 600Mi")), "@0");
        expect_admitted(ONE_CONTAINER(LIMITS("cpu: 100m, memory: 1Mi, hugepages-2Mi: 600Mi")), "@1");

        configure(&two_nodes, STATIC_MEMORY);
        expect_admitted(POD(100m, 8Gi), "@0-1");
        expect_admitted(POD(100m, 1Gi), "@0-1");
}

static void test_init_containers_memory_is_reused_and_then_freed(void **state) {
        static const char fields[] = INIT_CONTAINERS(SIZED("i", 100m, 6Gi)) POD(100m, 2Gi);
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(fields);

        configure(&two_nodes, STATIC_MEMORY);
        expect_admitted(fields, "@0 @0");
        expect_admitted(POD(100m, 4Gi), "@1");

        spec->metadata.uid = "pod1";
        assert_false(assignments_release_init_memory(&f.assignments, spec, &spec->containers.items[0]));
        assert_true(assignments_release_init_memory(&f.assignments, spec, &spec->containers.items[1]));
        expect_admitted(POD(100m, 4Gi), "@0");
        expect_text("the same pod again", admit_as("pod1", fields, (DeviceCapacityList){}), "@0");
}

static void test_devices_pull_cpus_and_memory_to_their_node(void **state) {
        static const char pod[] =
                CONTAINERS(CONTAINER("a", LIMITS("cpu: 2, memory: 1Gi, example.com/gpu: 1"))
                                   CONTAINER("b", LIMITS("cpu: 2, memory: 1Gi, example.com/gpu: 1")));
        NumaCapacity capacity[] = { { NUMA_BIT(0), 1, 0 }, { NUMA_BIT(1), 2, 2 } };
        const DeviceCapacityList devices = { &(DeviceCapacity){ "example.com/gpu", { capacity, 2 } }, 1 };

        configure(&two_nodes, STATIC_CPUS STATIC_MEMORY ALIGNED("single-numa-node"));
        expect_text("both on node 1", admit_as(next_uid(), pod, devices), "4,12@1 5,13@1");
        capacity[0].free = capacity[1].free = 1;
        expect_text("one on each", admit_as(next_uid(), pod, devices), "1,9@0 6,14@1");
}

static void test_rejection_changes_nothing_and_says_what_is_free(void **state) {
        Error error = { "No room" };

        configure(&two_nodes, STATIC_CPUS STATIC_MEMORY);
        expect_admitted(POD(6, 5Gi), "1-3,9-11@0");
        expect_admitted(CONTAINERS(SIZED("a", 1, 1Gi) SIZED("b", 9, 1Gi)), "UnexpectedAdmissionError");
        assert_int_equal(f.assignments.pods.count, 1);

        topology_describe_free(&f.assignments, &error);
        expect_text("the message", error.message,
                    "No room. Free on NUMA node 0: 1 CPU, 1024Mi of memory, 1024Mi of hugepages-2Mi; "
                    "on NUMA node 1: 8 CPUs, 7168Mi of memory, 1024Mi of hugepages-2Mi");
}

/* The kubelet would try 2^48 combinations of hints for each of these pods. */
static void test_sixteen_nodes_fill_up_without_overlap(void **state) {
        const FakeTopology large = { 4, 16, 32, 256, 2, 64 * GIB, 512 };
        static const char *const policies[] = { ALIGNED("best-effort"),
                                                ALIGNED("best-effort")
                                                        OPTION("distribute-cpus-across-numa") };

        FOREACH_ITEM(policy, CASES(policies)) {
                int left = 511;

                configure(&large, AT("%s%s", STATIC_CPUS STATIC_MEMORY, *policy));
                for (int count = 173; left > 0; count = count * 2 / 3 + 7) {
                        const char *text = admit_as(
                                next_uid(),
                                AT(ONE_CONTAINER(LIMITS("cpu: %i, memory: 1Gi, hugepages-2Mi: 2Mi")),
                                   MIN(count, left)),
                                (DeviceCapacityList){});
                        CpuSet free_cpus = assignments_free_cpus(&f.assignments);

                        left -= MIN(count, left);
                        expect_int(text, cpuset_count(&free_cpus), left);
                }
        }
}

static void test_settings_that_do_not_fit_the_machine(void **state) {
        static const char *const cases[][3] = {
                { "cpuManagerPolicy: static", "cpuManagerPolicy", "set reservedSystemCPUs" },
                { "cpuManagerPolicy: static\nreservedSystemCPUs: '16'", "reservedSystemCPUs",
                  "choose among 0-15" },
                { "cpuManagerPolicy: static\nkubeReserved: {cpu: 17}", "systemReserved", "16 CPUs" },
                { "memoryManagerPolicy: Static\nkubeReserved: {memory: 1Gi}\nevictionHard: {memory.available: 100Mi}",
                  "reservedMemory",
                  "adds up to 0 of memory, but systemReserved, kubeReserved and evictionHard to 1124Mi" },
                { "memoryManagerPolicy: Static\nreservedMemory: [{numaNode: 2}]",
                  "reservedMemory[0].numaNode", "among 0-1" },
                { "memoryManagerPolicy: Static\nreservedMemory: [{limits: {memory: 8Gi}}]",
                  "reservedMemory[0].limits.memory", "7168Mi" },
                { "memoryManagerPolicy: Static\nreservedMemory: [{limits: {cpu: 1}}]",
                  "reservedMemory[0].limits.cpu", "use memory" },
        };

        FOREACH_ITEM(row, CASES(cases)) {
                configure(&two_nodes, (*row)[0]);
                expect_problem(&f.problems, SEVERITY_ERROR, (*row)[1], 0, (*row)[2]);
                expect_problem_count(&f.problems, 1);
        }
        configure(&(FakeTopology){ 1, 21, 21, 21, 1, GIB }, ALIGNED("restricted"));
        expect_problem(&f.problems, SEVERITY_ERROR, "topologyManagerPolicy", 0, "up to 20 NUMA nodes");
}

static void note_dropped(void *userdata, const char *pod_uid, const char *container, const char *reason) {
        f.dropped = arena_printf(&f.arena, "%s%s/%s: %s. ", f.dropped, pod_uid, container, reason);
}

/* The kubelet 1.34 writes these for its policies "none". */
static void test_checksums_are_the_kubelets(void **state) {
        _cleanup_free_ char *cpus = NULL, *memory = NULL;

        configure(&two_nodes, "");
        cpus = cpu_checkpoint_format(&f.assignments);
        memory = memory_checkpoint_format(&f.assignments);
        expect_text("CPUs", cpus,
                    "{\"policyName\":\"none\",\"defaultCpuSet\":\"\",\"checksum\":1353318690}");
        expect_text("memory", memory,
                    "{\"policyName\":\"None\",\"machineState\":{},\"checksum\":4236770233}");
}

static void test_checkpoints_keep_what_still_fits(void **state) {
        _cleanup_free_ char *cpus = NULL, *memory = NULL;

        configure(&two_nodes, STATIC_CPUS STATIC_MEMORY);
        expect_admitted(POD(2, 6Gi), "1,9@0");
        expect_admitted(POD(8, 1Gi), "4-7,12-15@1");
        cpus = cpu_checkpoint_format(&f.assignments);
        memory = memory_checkpoint_format(&f.assignments);

        configure(&(FakeTopology){ 2, 2, 2, 8, 2, 7 * GIB, 512 },
                  "cpuManagerPolicy: static\nreservedSystemCPUs: '1'\n" STATIC_MEMORY);
        assert_int_equal(cpu_checkpoint_restore(&f.assignments, cpus, note_dropped, NULL), 0);
        assert_int_equal(memory_checkpoint_restore(&f.assignments, memory, note_dropped, NULL), 0);
        expect_text(
                "dropped", f.dropped,
                "pod1/a: one of its CPUs is now reserved. pod1/a: its NUMA nodes no longer have the memory. ");
        expect_text("the pod that fits", admit_as("pod2", POD(8, 1Gi), (DeviceCapacityList){}),
                    "4-7,12-15@1");
        expect_text("the other", admit_as("pod1", POD(2, 1Gi), (DeviceCapacityList){}), "0,8@0");
        assert_int_equal(cpu_checkpoint_restore(&f.assignments, "{\"policyNa", note_dropped, NULL),
                         -EBADMSG);
}

static int tear_down(void **state) {
        assignments_done(&f.assignments);
        problems_done(&f.problems);
        arena_done(&f.arena);
        memset(&f, 0, sizeof(f));
        return scratch_leave(state);
}

#define TOPOLOGY_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_enter, tear_down)

int main(void) {
        const struct CMUnitTest tests[] = {
                TOPOLOGY_TEST(test_cpus_are_packed),
                TOPOLOGY_TEST(test_only_whole_cpus_of_guaranteed_pods_are_exclusive),
                TOPOLOGY_TEST(test_reservation_is_rounded_up_to_cpus),
                TOPOLOGY_TEST(test_init_containers_cpus_are_reused_and_sidecars_are_not),
                TOPOLOGY_TEST(test_full_pcpus_only),
                TOPOLOGY_TEST(test_distribution_across_numa_nodes),
                TOPOLOGY_TEST(test_alignment_by_uncore_cache),
                TOPOLOGY_TEST(test_policies_differ_when_no_node_has_room),
                TOPOLOGY_TEST(test_pod_scope_keeps_the_containers_together),
                TOPOLOGY_TEST(test_closest_nodes),
                TOPOLOGY_TEST(test_memory_takes_the_fewest_nodes),
                TOPOLOGY_TEST(test_init_containers_memory_is_reused_and_then_freed),
                TOPOLOGY_TEST(test_devices_pull_cpus_and_memory_to_their_node),
                TOPOLOGY_TEST(test_rejection_changes_nothing_and_says_what_is_free),
                TOPOLOGY_TEST(test_sixteen_nodes_fill_up_without_overlap),
                TOPOLOGY_TEST(test_settings_that_do_not_fit_the_machine),
                TOPOLOGY_TEST(test_checksums_are_the_kubelets),
                TOPOLOGY_TEST(test_checkpoints_keep_what_still_fits),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
