/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/events.h"
#include "cluster/node-object.h"
#include "helpers.h"

#define THEN (1700000000 * USEC_PER_SEC)
#define NOW (THEN + USEC_PER_MINUTE)

static const Machine machine = {
        .cpu_millis = 4000,
        .memory_bytes = 8 * GIB,
        .storage_bytes = 10 * GIB,
        .hugepages = { { 2 * MIB, GIB } },
        .n_hugepages = 1,
};

static void test_allocatable_is_what_is_left_for_pods(void **state) {
        _cleanup_(config_freep) Config *config = config_from_settings(
                "maxPods: 30\nkubeReserved: {cpu: 500m, memory: 924Mi, ephemeral-storage: 1Gi}");
        _cleanup_json_ json_t *node = node_object_new("n", config, &machine, (IpPair){});

        expect_json(
                "status", json_object_get(node, "status"),
                "{'capacity': {'cpu': '4', 'memory': '8Gi', 'ephemeral-storage': '10Gi', 'pods': '30', 'hugepages-2Mi': '1Gi'},"
                " 'allocatable': {'cpu': '3500m', 'memory': '6Gi', 'ephemeral-storage': '8589934576', 'pods': '30', 'hugepages-2Mi': '1Gi'}}");
}

#define HOSTNAME "{'type': 'Hostname', 'address': 'n'}"
#define INTERNAL(ip) "{'type': 'InternalIP', 'address': '" ip "'}, "

static void test_first_addresses_with_a_cloud_provider(void **state) {
        static const struct {
                NodeIps flag;
                IpPair local;
                const char *addresses, *annotation;
        } cases[] = {
                { {}, { "10.0.0.1" }, "[" HOSTNAME "]" },
                { { .is_given = true }, { "10.0.0.1" }, "[" INTERNAL("10.0.0.1") HOSTNAME "]" },
                { { .is_given = true }, {} },
                { { "10.0.0.2", "fd00::2", true },
                  { "10.0.0.2", "fd00::2" },
                  "[" INTERNAL("10.0.0.2") INTERNAL("fd00::2") HOSTNAME "]",
                  "10.0.0.2,fd00::2" },
        };
        _cleanup_(config_freep) Config *config = config_new();

        config->has_cloud_provider = true;
        FOREACH_ITEM(row, CASES(cases)) {
                _cleanup_json_ json_t *node = NULL;
                const json_t *addresses;

                config->node_ips = row->flag;
                node = node_object_new("n", config, &machine, row->local);
                addresses = json_object_get(json_object_get(node, "status"), "addresses");
                if (row->addresses)
                        expect_json("addresses", addresses, row->addresses);
                else
                        assert_true(node && !addresses);
                expect_text(
                        "annotation",
                        json_get_string(json_object_get(json_object_get(node, "metadata"), "annotations"),
                                        "alpha.kubernetes.io/provided-node-ip"),
                        row->annotation);
        }
}

static void test_the_cloud_taint_is_not_repeated(void **state) {
        _cleanup_(config_freep) Config *config = config_from_settings(
                "registerWithTaints: [{key: node.cloudprovider.kubernetes.io/uninitialized, effect: NoSchedule}]");
        _cleanup_json_ json_t *node = NULL;

        config->has_cloud_provider = true;
        node = node_object_new("n", config, &machine, (IpPair){});
        assert_int_equal(json_array_size(json_object_get(json_object_get(node, "spec"), "taints")), 1);
}

static void test_certificate_names(void **state) {
        _cleanup_json_ json_t
                *bare = json_from_text("a: [" HOSTNAME "]"),
                *whole = json_from_text(
                        "a: [" INTERNAL("10.0.0.1") HOSTNAME
                        ", {type: InternalDNS, address: 'n'}, {type: ExternalDNS, address: n.example}]");
        _cleanup_json_ json_t *names = node_certificate_names(json_object_get(whole, "a"));

        expect_json("names", names, "['10.0.0.1', 'n', 'n.example']");
        assert_null(node_certificate_names(json_object_get(bare, "a")));
}

static void test_only_a_changed_condition_gets_a_new_time(void **state) {
        _cleanup_(config_freep) Config *config = config_new();
        NodeStatusInput input = {
                .name = "n", .config = config, .machine = &machine, .identity = &(Identity){}
        };
        _cleanup_json_ json_t *first = node_status_patch(&input), *second = NULL;
        ReportedCondition reported[NODE_CONDITION_COUNT] = {};

        node_status_add_times(first, reported, THEN);
        node_conditions_read(first, reported);
        assert_true(reported[NODE_READY].is_true && !reported[NODE_MEMORY_PRESSURE].is_true);

        input.not_ready_message = "no runtime";
        second = node_status_patch(&input);
        node_status_add_times(second, reported, NOW);
        node_conditions_read(second, reported);
        assert_true(reported[NODE_READY].known && !reported[NODE_READY].is_true);
        assert_int_equal(reported[NODE_READY].since, NOW);
        assert_int_equal(reported[NODE_MEMORY_PRESSURE].since, THEN);
}

static void test_each_pressure_has_its_condition(void **state) {
        _cleanup_(config_freep) Config *config = config_new();
        const NodeStatusInput input = { .name = "n",
                                        .config = config,
                                        .machine = &machine,
                                        .identity = &(Identity){},
                                        .pressures = { [PRESSURE_DISK] = true, [PRESSURE_PIDS] = true } };
        _cleanup_json_ json_t *patch = node_status_patch(&input);
        const json_t *list = json_object_get(json_object_get(patch, "status"), "conditions");

        assert_false(node_condition_is_true(&input, NODE_MEMORY_PRESSURE));
        expect_json(
                "disk", json_array_get(list, NODE_DISK_PRESSURE),
                "{'type': 'DiskPressure', 'status': 'True', 'reason': 'KubeletHasDiskPressure', 'message': 'kubelet has disk pressure'}");
        expect_json(
                "pids", json_array_get(list, NODE_PID_PRESSURE),
                "{'type': 'PIDPressure', 'status': 'True', 'reason': 'KubeletHasInsufficientPID', 'message': 'kubelet has insufficient PID available'}");
}

static void test_the_largest_images_are_listed(void **state) {
        char *tags[] = { "t1", "t2", "t3", "t4", "t5" }, *digests[] = { "d" };
        Cri__Image images[60], *items[ELEMENTSOF(images)];
        _cleanup_json_ json_t *list = NULL;

        for (size_t i = 0; i < ELEMENTSOF(images); i++) {
                images[i] = (Cri__Image){ .id = "",
                                          .size = i,
                                          .repo_tags = tags,
                                          .n_repo_tags = 5,
                                          .repo_digests = digests,
                                          .n_repo_digests = 1 };
                items[i] = &images[i];
        }
        const Cri__ListImagesResponse response = { .images = items, .n_images = ELEMENTSOF(items) };
        _cleanup_json_ json_t *all = node_images(&response, -1), *none = node_images(&response, 0);

        list = node_images(&response, 50);
        assert_int_equal(json_array_size(all), 60);
        expect_json("none", none, "[]");
        assert_int_equal(json_array_size(list), 50);
        expect_json("first", json_array_get(list, 0),
                    "{'names': ['d', 't1', 't2', 't3', 't4'], 'sizeBytes': 59}");
}

static void test_an_object_gets_a_burst_of_events_and_then_a_trickle(void **state) {
        _cleanup_free_ EventCorrelator *correlator = calloc(1, sizeof(EventCorrelator));
        const CorrelatedEvent *event;

        for (uint32_t count = 1; count <= 25; count++)
                assert_int_equal(event_correlator_add(correlator, 1, 7, USEC_PER_SEC, THEN)->count, count);
        assert_null(event_correlator_add(correlator, 1, 7, 300 * USEC_PER_SEC, THEN));
        assert_non_null(event_correlator_add(correlator, 2, 8, 300 * USEC_PER_SEC, THEN));

        event = event_correlator_add(correlator, 1, 7, 301 * USEC_PER_SEC, NOW);
        assert_true(event->count == 27 && event->first == THEN && event->last == NOW);
        assert_null(event_correlator_add(correlator, 1, 9, 302 * USEC_PER_SEC, NOW));
}

static void test_events_of_one_moment_have_names_of_their_own(void **state) {
        _cleanup_free_ EventCorrelator *correlator = calloc(1, sizeof(EventCorrelator));
        usec_t previous = 0;

        for (uint64_t key = 1; key <= UINT64_C(2) * CORRELATOR_EVENTS; key++) {
                const CorrelatedEvent *event =
                        event_correlator_add(correlator, key, key, USEC_PER_SEC, THEN);

                assert_true(event->count == 1 && event->first > previous);
                previous = event->first;
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_allocatable_is_what_is_left_for_pods),
                cmocka_unit_test(test_first_addresses_with_a_cloud_provider),
                cmocka_unit_test(test_the_cloud_taint_is_not_repeated),
                cmocka_unit_test(test_certificate_names),
                cmocka_unit_test(test_only_a_changed_condition_gets_a_new_time),
                cmocka_unit_test(test_each_pressure_has_its_condition),
                cmocka_unit_test(test_the_largest_images_are_listed),
                cmocka_unit_test(test_an_object_gets_a_burst_of_events_and_then_a_trickle),
                cmocka_unit_test(test_events_of_one_moment_have_names_of_their_own),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
