/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line, and how it combines with the configuration file and its drop-ins. */
#include "cgroup/sizing.h"
#include "config/flags.h"
#include "config/load.h"
#include "scratch.h"

#define HEADER "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

static const Machine machine = { .cpu_millis = 8000, .memory_bytes = 8 * GIB, .pids = 4096 };

/* The arguments are separated by '|'. */
static json_t *parse(const char *line, Problems *problems) {
        _cleanup_free_ char *copy = strdup(line);
        json_t *flags = json_object();
        char *arguments[16];
        size_t count = 0;

        for (char *rest = copy; rest;)
                arguments[count++] = strsep(&rest, "|");
        flags_parse(flags, arguments, count, problems);
        return flags;
}

static void write_settings(const char *path, const char *settings) {
        assert_int_equal(file_replace(path, FILE_PATH(HEADER "%s\n", settings)), 0);
}

/* The problems are all on one line, each with its file. */
static Config *load(const char *line, const char *expected_problems) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *flags = parse(line, &problems);
        _cleanup_(file_reports_done) FileReports reports = {};
        Config *config = config_load(flags, &reports);
        char found[1024] = "";

        expect_problem_count(&problems, 0);
        FOREACH_ITEM(report, reports)
                FOREACH_ITEM(problem, report->problems)
                        TEXT_APPEND(found, "(%s:%u %s)", strempty(report->path), problem->line,
                                    problem->path);
        expect_text(line, found, expected_problems);
        return config;
}

static void test_forms(void **state) {
        static const struct {
                const char *line, *flags;
        } cases[] = {
                { "-v=2", "{'v': 2}" },
                { "-v|3", "{'v': 3}" },
                { "-v4|--", "{'v': 4}" },
                { "--v|5|", "{'v': 5}" },
                { "-h|--version=raw", "{'help': true, 'version': true}" },
                { "--max_pods|0x10", "{'max-pods': 16}" },
                { "--pod-max-pids|-1", "{'pod-max-pids': -1}" },
                { "--rotate-certificates|--anonymous-auth=False",
                  "{'rotate-certificates': true, 'anonymous-auth': false}" },
                { "--config=a|--config|b", "{'config': 'b'}" },
                { "--resolv-conf|", "{'resolv-conf': ''}" },
                { "--cluster-dns=1.1.1.1,::1|--cluster-dns=2.2.2.2",
                  "{'cluster-dns': ['1.1.1.1', '::1', '2.2.2.2']}" },
                { "--node-labels=a=1, b = 2,c,|--node-labels=a=3",
                  "{'node-labels': {'a': '3', 'b': '2', 'c': ''}}" },
                { "--eviction-hard=memory.available<750Mi,nodefs.available<10%",
                  "{'eviction-hard': {'memory.available': '750Mi', 'nodefs.available': '10%'}}" },
                { "--feature-gates=|--feature-gates=A=true,B=0",
                  "{'feature-gates': {'A': true, 'B': false}}" },
                { "--manifest-url-header=a:b:c,a:d", "{'manifest-url-header': {'a': ['b:c', 'd']}}" },
                { "--register-with-taints=a:NoExecute|--register-with-taints=b=c:NoSchedule",
                  "{'register-with-taints': [{'key': 'b', 'value': 'c', 'effect': 'NoSchedule'}]}" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_json_ json_t *flags = parse(c->line, &problems);

                expect_json(c->line, flags, c->flags);
                expect_problem_count(&problems, 0);
        }
}

static void test_errors_name_the_flag_and_never_its_value(void **state) {
        static const struct {
                const char *line, *path, *words;
        } cases[] = {
                { "--max-pod=secret", "--max-pod", "did you mean --max-pods?" },
                { "--made-up|secret", "--made-up", "unknown flag" },
                { "--manifest-url https://u:secret@h", "--manifest-url", "unknown flag" },
                { "--max-pods=secret", "--max-pods", "write NUMBER" },
                { "--max-pods", "--max-pods", "needs a value" },
                { "--anonymous-auth=secret", "--anonymous-auth", "true or false" },
                { "--anonymous-auth|secret", "", "argument 2 is not a flag" },
                { "--eviction-hard=memory.available=secret", "--eviction-hard", "SIGNAL<AMOUNT" },
                { "--manifest-url-header=secret", "--manifest-url-header", "NAME:VALUE" },
                { "--register-with-taints=a", "--register-with-taints", "has no effect" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};

                json_decref(parse(c->line, &problems));
                expect_problem(&problems, SEVERITY_ERROR, c->path, 0, c->words);
                expect_problem_count(&problems, 1);
                assert_null(strstr(problems.items[0].message, "secret"));
        }
}

static void test_a_flag_replaces_its_setting(void **state) {
        _cleanup_(config_freep) Config *config = NULL;

        write_settings("main",
                       "maxPods: many\nkubeReserved: {cpu: 1, memory: 1Gi}\ncpuCFSQuotaPeriod: 10ms\n"
                       "authorization: {mode: AlwaysAllow, webhook: {cacheAuthorizedTTL: 7s}}");
        config = load(
                "--config=main|--max-pods=9|--kube-reserved=cpu=2|--cpu-cfs-quota-period=100ms|--authorization-mode=Webhook",
                "");
        assert_int_equal(config->max_pods, 9);
        assert_int_equal(config->kube_reserved.amounts.count, 1);
        assert_int_equal(node_allocatable(config, &machine).cpu_millis, 6000);
        assert_false(config->server.always_allow);
        assert_int_equal(config->server.allowed_ttl, 7 * USEC_PER_SEC);
}

static void test_feature_gates_merge_by_key(void **state) {
        write_settings("main", "featureGates: {KubeletInUserNamespace: true, AllAlpha: true}");
        config_free(load("--config=main|--feature-gates=AllAlpha=false",
                         "(main:3 featureGates.KubeletInUserNamespace)"));
        config_free(load("--config=main|--feature-gates=AllAlpha=true,KubeletInUserNamespace=false",
                         "(:0 --feature-gates.AllAlpha)"));
}

static void test_zero_is_the_default_only_in_a_file(void **state) {
        _cleanup_(config_freep) Config *config = NULL;

        write_settings("main", "imageMinimumGCAge: 0s\naddress: ''");
        config = load("--config=main|--authorization-webhook-cache-authorized-ttl=0s", "");
        assert_int_equal(config->eviction.image_minimum_age, 2 * USEC_PER_MINUTE);
        assert_int_equal(config->server.allowed_ttl, 0);
        config_free(load("--max-pods=0", "(:0 --max-pods)"));
}

static void test_pod_cidr_needs_a_cluster(void **state) {
        config_free(load("--pod-cidr=10.0.0.0/24", "(:0 --pod-cidr)"));
        config_free(load("--pod-cidr=10.0.0.0/24|--kubeconfig=/k", ""));
}

static void test_flags_alone_leave_the_api_closed(void **state) {
        _cleanup_(config_freep) Config *config = load("--kubeconfig=/k", "");

        assert_false(config->server.anonymous_enabled || config->server.always_allow);
        assert_int_equal(config->server.read_only_port, 0);
}

static void test_drop_ins_merge_in_order(void **state) {
        _cleanup_(config_freep) Config *config = NULL;

        make_directory("d/20-sub", 0755);
        write_settings(
                "main",
                "maxPods: 1\npodPidsLimit: 5\nclusterDNS: [10.0.0.1]\nsystemReserved: {cpu: 1}\ncpuCFSQuotaPeriod: 10ms");
        write_settings("d/10.conf",
                       "maxPods: 2\nsystemReserved: {memory: 1Gi}\nevictionHard: {memory.available: 1Gi}");
        write_settings("d/20-sub/a.conf", "maxPods: 3\npodPidsLimit: null\ncpuCFSQuotaPeriod: 100ms");
        write_settings("d/30.conf", "clusterDNS: [10.0.0.2]");
        write_settings("d/40.yaml", "maxPods: 4");
        config = load("--config=main|--config-dir=d", "");

        assert_int_equal(config->max_pods, 3);
        assert_int_equal(config->pod_pids_limit, -1);
        assert_int_equal(config->cluster_dns.count, 1);
        assert_string_equal(config->cluster_dns.items[0], "10.0.0.2");
        assert_int_equal(node_allocatable(config, &machine).cpu_millis, 7000);
        assert_int_equal(node_allocatable(config, &machine).memory_bytes, 6 * GIB);
        assert_int_equal(threshold_amount(&config->eviction.signals[SIGNAL_NODEFS].hard, 1000), 100);

        /* Without --config there are no default thresholds to merge with. */
        config_free(config);
        config = load("--config-dir=d/", "");
        assert_int_equal(threshold_amount(&config->eviction.signals[SIGNAL_NODEFS].hard, 1000), 0);
}

static void test_relative_paths_are_beside_the_file(void **state) {
        _cleanup_(config_freep) Config *config = NULL;
        _cleanup_free_ char *here = realpath(".", NULL);

        make_directory("etc/d", 0755);
        write_settings(
                "etc/main",
                "staticPodPath: manifests\nresolvConf: ''\nauthentication: {x509: {clientCAFile: pki/ca.crt}}");
        config = load("--config=etc/main", "");
        expect_text("staticPodPath", config->static_pod_path, FILE_PATH("%s/etc/manifests", here));
        expect_text("clientCAFile", config->server.client_ca_file, FILE_PATH("%s/etc/pki/ca.crt", here));
        assert_null(config->resolv_conf);

        write_settings("etc/d/a.conf", "staticPodPath: manifests");
        config_free(load("--config-dir=etc/d", "(etc/d/a.conf:3 staticPodPath)"));
}

static void test_the_last_value_of_a_repeated_key_counts(void **state) {
        _cleanup_(file_reports_done) FileReports reports = {};
        _cleanup_json_ json_t *flags = json_pack("{s:s}", "config", "main");
        _cleanup_(config_freep) Config *config = NULL;

        write_settings("main", "maxPods: 10\nmaxPods: 20");
        config = config_load(flags, &reports);
        assert_int_equal(config->max_pods, 20);
        expect_problem(&reports.items[1].problems, SEVERITY_WARNING, "", 4, "\"maxPods\" appears twice");
        assert_false(problems_have_errors(&reports.items[1].problems));
}

static void test_each_problem_is_placed_where_it_was_written(void **state) {
        make_directory("d", 0755);
        write_settings("main",
                       "maxPods: 1\nevictionHard:\n  nodefs.available: lots\n  memory.available: 1Gi");
        write_settings("d/a.conf", "evictionHard: {pid.available: few}\nmaxPods: -1");
        assert_int_equal(file_replace("d/b.conf", "maxPods: 3\n"), 0);
        config_free(load(
                "--config=main|--config-dir=d|--root-dir=near|--eviction-soft=memory.available<1Gi",
                "(:0 --root-dir)(:0 --eviction-soft.memory.available)(main:5 evictionHard.nodefs.available)"
                "(d/a.conf:4 maxPods)(d/a.conf:3 evictionHard.pid.available)(d/b.conf:1 kind)"));
        config_free(load("--config-dir=absent", "(absent:0 )"));
}

static void test_node_ips(void **state) {
        static const struct {
                const char *line;
                NodeIps ips;
        } cases[] = {
                { "--node-ip=" },
                { "--node-ip=10.0.0.1", { "10.0.0.1", NULL, true } },
                { "--node-ip=fd00::1,10.0.0.1", { "fd00::1", "10.0.0.1", true, true } },
                { "--node-ip=10.0.0.1, ", { "10.0.0.1", NULL, true } },
                { "--node-ip=0.0.0.0", { NULL, NULL, true } },
                { "--node-ip=::", { NULL, NULL, true, true } },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = load(c->line, "");

                expect_text(c->line, config->node_ips.primary, c->ips.primary);
                expect_text(c->line, config->node_ips.secondary, c->ips.secondary);
                expect_int(c->line, config->node_ips.is_given, c->ips.is_given);
                expect_int(c->line, config->node_ips.prefers_v6, c->ips.prefers_v6);
        }
        config_free(
                load("--node-ip=0.0.0.0,::|--cloud-provider=aws", "(:0 --node-ip)(:0 --cloud-provider)"));
}

static void test_allocatable(void **state) {
        _cleanup_(config_freep) Config *config = load(
                "--reserved-cpus=0-2,2,7|--kube-reserved=cpu=1|--pods-per-core=2|--experimental-allocatable-ignore-eviction",
                "");
        _cleanup_(arena_done) Arena arena = {};
        ResourceList allocatable = node_allocatable_resources(&arena, config, &machine);

        assert_int_equal(quantity_to_units(resource_get(&allocatable, RESOURCE_CPU)), 4);
        assert_int_equal(quantity_to_units(resource_get(&allocatable, RESOURCE_MEMORY)), 8 * GIB);
        assert_int_equal(quantity_to_units(resource_get(&allocatable, "pods")), 16);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_forms),
                cmocka_unit_test(test_errors_name_the_flag_and_never_its_value),
                IN_SCRATCH_DIRECTORY(test_a_flag_replaces_its_setting),
                IN_SCRATCH_DIRECTORY(test_feature_gates_merge_by_key),
                cmocka_unit_test(test_flags_alone_leave_the_api_closed),
                IN_SCRATCH_DIRECTORY(test_drop_ins_merge_in_order),
                IN_SCRATCH_DIRECTORY(test_each_problem_is_placed_where_it_was_written),
                IN_SCRATCH_DIRECTORY(test_relative_paths_are_beside_the_file),
                IN_SCRATCH_DIRECTORY(test_the_last_value_of_a_repeated_key_counts),
                cmocka_unit_test(test_node_ips),
                IN_SCRATCH_DIRECTORY(test_zero_is_the_default_only_in_a_file),
                cmocka_unit_test(test_pod_cidr_needs_a_cluster),
                cmocka_unit_test(test_allocatable),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
