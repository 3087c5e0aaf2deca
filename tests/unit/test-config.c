/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/document.h"
#include "helpers.h"

static void test_defaults(void **state) {
        _cleanup_(config_freep) Config *config =
                config_from_settings("evictionPressureTransitionPeriod: 0s");

        assert_string_equal(config->static_pod_path, "/etc/kubernetes/manifests");
        assert_string_equal(config->policy_dir, "/etc/keelet/policy.d");
        assert_string_equal(config->root_dir, "/var/lib/kubelet");
        assert_string_equal(config->pod_logs_dir, "/var/log/pods");
        assert_null(config->runtime_endpoint);
        assert_int_equal(config->cgroup_driver, CGROUP_DRIVER_UNKNOWN);
        assert_true(config->enforce_allocatable && config->cpu_quota && !config->single_process_oom_kill);
        assert_int_equal(config->pod_pids_limit, -1);
        assert_int_equal(config->eviction.pressure_transition, 300 * USEC_PER_SEC);
        assert_int_equal(config->runtime_handler_timeout, 300 * USEC_PER_SEC);
        assert_int_equal(config->eviction.sensor, SENSOR_BPF);
        assert_true(!config->seccomp_default && config->allowed_sysctls.count == 0);
        assert_true(config->parallel_starts == 0 && config->parallel_pulls == 0);
        assert_true(config->image_high_percent == 85 && config->image_low_percent == 80);
        assert_int_equal(config->shutdown_stages.count, 0);
}

static void test_settings(void **state) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(config_freep) Config *config =
                config_decode_settings("cgroupDriver: cgroupfs\n"
                                       "containerRuntimeEndpoint: unix:///example/cri.sock\n"
                                       "cpuCFSQuota: false\n"
                                       "enforceNodeAllocatable: [none]\n"
                                       "evictionPressureTransitionPeriod: 1m30s\n"
                                       "kubeReserved: {cpu: 100m, pid: '1000'}\n"
                                       "podLogsDir: /logs\n"
                                       "podPidsLimit: 64\n"
                                       "singleProcessOOMKill: true\n"
                                       "staticPodPath: ''\n"
                                       "keelet: {policyDirectory: /policy, runtimeHandlerTimeout: 10s,"
                                       "  sensor: fallback, socketGroup: adm}",
                                       &problems);

        expect_problem_count(&problems, 0);
        assert_int_equal(config->cgroup_driver, CGROUP_DRIVER_CGROUPFS);
        assert_string_equal(endpoint_socket_path(config->runtime_endpoint), "/example/cri.sock");
        assert_true(!config->enforce_allocatable && !config->cpu_quota && config->single_process_oom_kill);
        assert_int_equal(config->eviction.pressure_transition, 90 * USEC_PER_SEC);
        assert_int_equal(quantity_to_millis(resource_get(&config->kube_reserved.amounts, "cpu")), 100);
        assert_string_equal(config->pod_logs_dir, "/logs");
        assert_int_equal(config->pod_pids_limit, 64);
        assert_null(config->static_pod_path);
        assert_string_equal(config->policy_dir, "/policy");
        assert_int_equal(config->runtime_handler_timeout, 10 * USEC_PER_SEC);
        assert_int_equal(config->eviction.sensor, SENSOR_FALLBACK);
        assert_string_equal(config->socket_group, "adm");
}

static void test_cluster_settings(void **state) {
        _cleanup_(problems_done) Problems problems = {}, bad = {};
        _cleanup_(config_freep) Config *config = config_decode_settings(
                "clusterDNS: [10.96.0.10, 'fd00::a']\nclusterDomain: cluster.local.\nresolvConf: ''\nmaxPods: 20\n"
                "nodeLeaseDurationSeconds: 0\nregisterNode: false\nregisterWithTaints: [{key: a, effect: NoExecute}]",
                &problems);

        expect_problem_count(&problems, 0);
        assert_int_equal(config->cluster_dns.count, 2);
        assert_string_equal(config->cluster_domain, "cluster.local");
        assert_null(config->resolv_conf);
        assert_int_equal(config->max_pods, 20);
        assert_int_equal(config->lease_seconds, 40);
        assert_false(config->register_node);
        assert_int_equal(config->taints.items[0].effect, EFFECT_NO_EXECUTE);

        config_free(config_decode_settings(
                "clusterDNS: [dns]\nclusterDomain: a b\nmaxPods: -1\nregisterWithTaints: [{key: a}]", &bad));
        expect_problem(&bad, SEVERITY_ERROR, "clusterDNS[0]", 3, "not an IP address");
        expect_problem(&bad, SEVERITY_ERROR, "clusterDomain", 4, "not a valid name");
        expect_problem(&bad, SEVERITY_ERROR, "maxPods", 5, "out of range");
        expect_problem(&bad, SEVERITY_ERROR, "registerWithTaints[0].effect", 6, "NoSchedule");
}

static void test_pod_settings(void **state) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(config_freep) Config *config = config_decode_settings(
                "allowedUnsafeSysctls: [kernel.msg*, net/ipv4/conf/eth0.1/*, kernel.sem]\nseccompDefault: true\n"
                "runtimeRequestTimeout: 15m\ncontainerLogMaxFiles: 2\nimageMaximumGCAge: 12h\n"
                "imageGCHighThresholdPercent: 100\nimageGCLowThresholdPercent: 0\nkeelet: {parallelStarts: 3}",
                &problems);

        expect_problem_count(&problems, 0);
        assert_int_equal(config->allowed_sysctls.count, 3);
        assert_string_equal(config->allowed_sysctls.items[1], "net.ipv4.conf.eth0/1.*");
        assert_true(config->seccomp_default);
        assert_int_equal(config->runtime_request_timeout, 15 * USEC_PER_MINUTE);
        assert_int_equal(config->log_max_files, 2);
        assert_int_equal(config->image_maximum_age, 720 * USEC_PER_MINUTE);
        assert_true(config->image_high_percent == 100 && config->image_low_percent == 0);
        assert_int_equal(config->parallel_starts, 3);
}

/* As kubeadm writes them. */
static void test_zero_means_the_default(void **state) {
        _cleanup_(config_freep) Config *config = config_from_settings(
                "runtimeRequestTimeout: 0s\nimageMaximumGCAge: 0s\ncontainerLogMaxFiles: 0\n"
                "shutdownGracePeriod: 0s\nshutdownGracePeriodCriticalPods: 0s");

        assert_int_equal(config->runtime_request_timeout, 2 * USEC_PER_MINUTE);
        assert_int_equal(config->image_maximum_age, 0);
        assert_int_equal(config->log_max_files, 5);
        assert_int_equal(config->shutdown_stages.count, 0);
}

static void test_log_size_and_pulls(void **state) {
        static const struct {
                const char *settings;
                int64_t bytes, pulls;
        } cases[] = {
                { "containerLogMaxSize: 1Ki", KIB, 0 },
                { "containerLogMaxSize: ''", 10 * MIB, 0 },
                { "containerLogMaxSize: '-1'", INT64_MAX, 0 },
                { "containerLogMaxSize: -1", INT64_MAX, 0 },
                { "serializeImagePulls: true", 10 * MIB, 1 },
                { "serializeImagePulls: true\nmaxParallelImagePulls: 1", 10 * MIB, 1 },
                { "serializeImagePulls: false\nmaxParallelImagePulls: 4", 10 * MIB, 4 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);

                expect_int(c->settings, config->log_max_bytes, c->bytes);
                expect_int(c->settings, config->parallel_pulls, c->pulls);
        }
}

#define STAGES(list) "shutdownGracePeriodByPodPriority: [" list "]"
#define STAGE(priority, seconds) "{priority: " #priority ", shutdownGracePeriodSeconds: " #seconds "}, "

static void test_shutdown_stages(void **state) {
        static const struct {
                const char *settings;
                size_t count;
                ShutdownStage stages[3];
        } cases[] = {
                { "shutdownGracePeriod: 30s", 2, { { 0, 30 }, { 2000000000, 0 } } },
                { "shutdownGracePeriod: 30s\nshutdownGracePeriodCriticalPods: 10s",
                  2,
                  { { 0, 20 }, { 2000000000, 10 } } },
                { STAGES(STAGE(1000, 1) STAGE(-5, 2) STAGE(0, 0)), 3, { { -5, 2 }, { 0, 0 }, { 1000, 1 } } },
                { STAGES(STAGE(0, 0)), 0 },
                { STAGES("") "\nshutdownGracePeriod: 1s", 2, { { 0, 1 }, { 2000000000, 0 } } },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);

                expect_int(c->settings, config->shutdown_stages.count, c->count);
                for (size_t i = 0; i < c->count; i++) {
                        expect_int(c->settings, config->shutdown_stages.items[i].priority,
                                   c->stages[i].priority);
                        expect_int(c->settings, config->shutdown_stages.items[i].seconds,
                                   c->stages[i].seconds);
                }
        }
}

static void test_memory_threshold(void **state) {
        static const struct {
                const char *settings;
                int64_t bytes; /* of 10^10 */
        } cases[] = {
                { "", 100 * MIB },
                { "evictionHard: {memory.available: 1Gi}", GIB },
                { "evictionHard: {memory.available: 10%}", 1000000014 }, /* a float: 0.100000001490116 */
                { "evictionHard: {memory.available: 12.5%}", 1250000000 },
                { "evictionHard: {memory.available: 0%}", 0 },
                { "evictionHard: {memory.available: 100%}", 0 },
                { "evictionHard: {nodefs.available: 10%}", 100 * MIB },
                { "evictionHard: {nodefs.available: 10%}\nmergeDefaultEvictionSettings: true", 100 * MIB },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);

                expect_int(c->settings,
                           threshold_amount(&config->eviction.signals[SIGNAL_MEMORY].hard, 10000000000),
                           c->bytes);
        }
}

typedef struct Finding {
        const char *settings, *path, *words;
} Finding;

static void expect_finding(const Finding *finding, Severity severity) {
        _cleanup_(problems_done) Problems problems = {};

        config_free(config_decode_settings(finding->settings, &problems));
        expect_problem(&problems, severity, finding->path, 3, finding->words);
        expect_problem_count(&problems, 1);
}

static void test_errors(void **state) {
        static const Finding cases[] = {
                { "cgroupDriver: none", "cgroupDriver", "use systemd or cgroupfs" },
                { "containerRuntimeEndpoint: tcp://example.invalid:1", "containerRuntimeEndpoint",
                  "not a local socket" },
                { "containerRuntimeEndpoint: unix://cri.sock", "containerRuntimeEndpoint",
                  "not a local socket" },

                { "enforceNodeAllocatable: [pods, kube-reserved]", "enforceNodeAllocatable",
                  "set kubeReservedCgroup" },
                { "enforceNodeAllocatable: [pod]", "enforceNodeAllocatable", "not valid" },
                { "systemReservedCgroup: /\nenforceNodeAllocatable: [system-reserved]",
                  "systemReservedCgroup", "below the root" },
                { "cgroupRoot: /kubelet.slice", "cgroupRoot", "without \".slice\"" },
                { "cgroupRoot: /a/../b", "cgroupRoot", "not valid" },
                { "cgroupRoot: /a/b/c/d", "cgroupRoot", "at most 3 levels" },
                { "reservedSystemCPUs: 3-1", "reservedSystemCPUs", "not a list of CPUs" },
                { "tlsCipherSuites: [TLS_ECDHE_RSA_WITH_AES_128_GCM]", "tlsCipherSuites[0]",
                  "not a cipher suite" },
                { "featureGates: {Any: 'true'}", "featureGates.Any", "without quotes" },
                { "crashLoopBackOff: {maxContainerRestartPeriod: 6m}",
                  "crashLoopBackOff.maxContainerRestartPeriod", "too long" },
                { "staticPodURL: file:///pods", "staticPodURL", "not an HTTP URL" },
                { "staticPodURLHeader: {A: [\"b\\r\\nC: d\"]}", "staticPodURLHeader", "each of one line" },
                { "allowedUnsafeSysctls: [vm.swappiness]", "allowedUnsafeSysctls[0]", "beyond a pod" },
                { "memorySwap: {swapBehavior: UnlimitedSwap}", "memorySwap.swapBehavior",
                  "NoSwap or LimitedSwap" },
                { "memoryThrottlingFactor: 1.5", "memoryThrottlingFactor", "at most 1" },
                { "memoryReservationPolicy: TieredReservation", "memoryReservationPolicy", "MemoryQoS" },
                { "allowedUnsafeSysctls: [kernel.*]", "allowedUnsafeSysctls[0]", "beyond a pod" },
                { "allowedUnsafeSysctls: ['*']", "allowedUnsafeSysctls[0]", "beyond a pod" },
                { "allowedUnsafeSysctls: [net.*.x]", "allowedUnsafeSysctls[0]", "not a sysctl's name" },
                { "containerLogMaxFiles: 1", "containerLogMaxFiles", "out of range" },
                { "containerLogMaxSize: 10MB", "containerLogMaxSize", "not a quantity" },
                { "runtimeRequestTimeout: -1s", "runtimeRequestTimeout", "expected a duration" },
                { "maxParallelImagePulls: 0", "maxParallelImagePulls", "out of range" },
                { "maxParallelImagePulls: 2\nserializeImagePulls: true", "maxParallelImagePulls",
                  "contradicts" },
                { "imageGCHighThresholdPercent: 101", "imageGCHighThresholdPercent", "0 to 100" },
                { "imageGCLowThresholdPercent: 85", "imageGCLowThresholdPercent", "not below the 85" },
                { "imageMaximumGCAge: 2m", "imageMaximumGCAge", "not above" },
                { "keelet: {parallelStarts: -1}", "keelet.parallelStarts", "out of range" },
                { "shutdownGracePeriod: 500ms", "shutdownGracePeriod", "too short" },
                { "shutdownGracePeriod: 30", "shutdownGracePeriod", "with its unit" },
                { "shutdownGracePeriodCriticalPods: 1s", "shutdownGracePeriodCriticalPods", "is part of" },
                { STAGES(STAGE(0, 1)) "\nshutdownGracePeriod: 1s", "shutdownGracePeriodByPodPriority",
                  "replaces" },
                { STAGES(STAGE(0, -1)), "shutdownGracePeriodByPodPriority[0].shutdownGracePeriodSeconds",
                  "out of range" },
                { "podPidsLimit: -2", "podPidsLimit", "out of range" },
                { "systemReserved: {gpu: 1}", "systemReserved.gpu", "cannot be reserved" },
                { "enforceNodeAllocatable: [1]", "enforceNodeAllocatable[0]", "expected text" },
                { "keelet: {runtimeHandlerTimeout: 5}", "keelet.runtimeHandlerTimeout", "with its unit" },
                { "evictionHard: {memory.available: -1Mi}", "evictionHard.memory.available",
                  "not a threshold" },
                { "evictionHard: {memory.available: 101%}", "evictionHard.memory.available",
                  "not a threshold" },
                { "evictionHard: {memory.available: nan%}", "evictionHard.memory.available",
                  "not a threshold" },
                { "evictionHard: {memory.available: [1]}", "evictionHard.memory.available",
                  "expected text" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_finding(c, SEVERITY_ERROR);
}

static void test_warnings(void **state) {
        static const Finding cases[] = {
                { "tlsMinVersion: VersionTLS10", "tlsMinVersion", "TLS 1.2" },
                { "readOnlyPort: 10255", "readOnlyPort", "without authentication" },
                { "staticPodsPath: /m", "staticPodsPath", "did you mean \"staticPodPath\"" },
                { "keelet: {sensro: bpf}", "keelet.sensro", "did you mean \"sensor\"" },

                { "evictionHard: {memory.available: 1Gi, containerfs.available: 5%}",
                  "evictionHard.containerfs.available", "has no effect" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_finding(c, SEVERITY_WARNING);
}

static void test_refusals(void **state) {
        static const Finding cases[] = {
                { "cpuCFSQuotaPeriod: 10ms", "cpuCFSQuotaPeriod",
                  "\"10ms\" yet, so pods would be throttled in other periods" },
                { "cgroupsPerQOS: false", "cgroupsPerQOS", "new cgroups" },
                { "qosReserved: {memory: 50%}", "qosReserved", "would lose" },
                { "featureGates: {AllAlpha: true}", "featureGates.AllAlpha", "alpha gates" },
                { "imageServiceEndpoint: unix:///example/images.sock", "imageServiceEndpoint",
                  "own socket" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_finding(c, SEVERITY_REFUSAL);
}

static void test_harmless_values_get_no_message(void **state) {
        _cleanup_(problems_done) Problems problems = {};

        config_free(config_decode_settings(
                "cpuManagerPolicy: none\nmemorySwap: {}\ncgroupsPerQOS: true\nqosReserved: {}\nrunOnce: false\n"
                "featureGates: {MemoryQoS: false, OfAnotherComponent: true}\nhairpinMode: hairpin-veth\n"
                "logging: {format: json, options: {json: {infoBufferSize: '0'}}}\nreadOnlyPort: 0\n"
                "containerRuntimeEndpoint: unix:///example/cri.sock\nimageServiceEndpoint: /example/cri.sock",
                &problems));
        expect_problem_count(&problems, 0);
}

static void test_feature_gates_turn_settings_off(void **state) {
        _cleanup_(config_freep) Config *config = config_from_settings(
                "shutdownGracePeriod: 30s\nserverTLSBootstrap: true\n"
                "featureGates: {GracefulNodeShutdown: false, RotateKubeletServerCertificate: false}");

        assert_int_equal(config->shutdown_stages.count, 0);
        assert_false(config->server.server_tls_bootstrap);
}

static void test_other_kind(void **state) {
        static const char text[] = "apiVersion: v1\nkind: Config\npodPidsLimit: 5";
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(config_freep) Config *config = config_new();

        (void) document_for_each(text, strlen(text), &problems, config_decode, config);
        expect_problem(&problems, SEVERITY_ERROR, "kind", 2, "expected KubeletConfiguration");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_defaults),
                cmocka_unit_test(test_settings),
                cmocka_unit_test(test_cluster_settings),
                cmocka_unit_test(test_pod_settings),
                cmocka_unit_test(test_zero_means_the_default),
                cmocka_unit_test(test_log_size_and_pulls),
                cmocka_unit_test(test_shutdown_stages),
                cmocka_unit_test(test_memory_threshold),
                cmocka_unit_test(test_errors),
                cmocka_unit_test(test_warnings),
                cmocka_unit_test(test_refusals),
                cmocka_unit_test(test_harmless_values_get_no_message),
                cmocka_unit_test(test_feature_gates_turn_settings_off),
                cmocka_unit_test(test_other_kind),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
