/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/log.h"
#include "helpers.h"
#include "keelctl/doctor/checks.h"

#define DAY (86400 * USEC_PER_SEC)
#define NOW (20000 * DAY)
#define LIST(...) \
        { (const char *[]){ __VA_ARGS__ }, ELEMENTSOF(((const char *[]){ __VA_ARGS__ })) }

static int make_healthy_node(void **state) {
        Facts *facts = malloc(sizeof(Facts));

        assert_non_null(facts);
        *facts = (Facts){
                .now = NOW,
                .kernel = "6.1.0-40-amd64",
                .has_systemd = true,
                .has_dbus = true,
                .has_btf = true,
                .has_psi = true,
                .machine = { .memory_bytes = 2 * GIB },
                .config = config_new(),
                .runtime = { .name = "containerd",
                             .version = "1.7",
                             .socket = "/s",
                             .driver = CGROUP_DRIVER_SYSTEMD },
        };
        *state = facts;
        return 0;
}

static int free_node(void **state) {
        Facts *facts = *state;

        config_free(facts->config);
        file_reports_done(&facts->config_reports);
        agent_flags_done(&facts->flags);
        agent_flags_done(&facts->kubelet);
        json_decref(facts->manifest_problems);
        free(facts);
        return 0;
}

/* The check has a finding with this result and these words, in its message or its fix. Returns how many
 * findings of all checks are not fine. */
static unsigned expect(const Facts *facts, const char *check, CheckResult result, const char *words) {
        _cleanup_(diagnosis_done) Diagnosis diagnosis = {};
        bool found = false;

        assert_int_equal(diagnose(facts, &diagnosis), 0);
        FOREACH_ITEM(finding, diagnosis.findings) {
                expect_int(finding->check, isempty(finding->message), false);
                expect_int(finding->message, isempty(finding->fix), finding->result == CHECK_OK);
                if (streq(finding->check, check) && finding->result == result)
                        found = found || strstr(finding->message, words) ||
                                strstr(strempty(finding->fix), words);
        }
        expect_int(words, found, true);
        return diagnosis.findings.count - diagnosis.counts[CHECK_OK];
}

static void use_settings(Facts *facts, const char *settings) {
        config_free(facts->config);
        facts->config =
                config_decode_settings(settings, &file_reports_add(&facts->config_reports, "/c")->problems);
}

static void test_healthy_node(void **state) {
        assert_int_equal(expect(*state, "runtime", CHECK_OK, "containerd 1.7 at /s"), 0);
}

static void test_kernel_versions(void **state) {
        static const struct {
                const char *release;
                CheckResult result;
        } cases[] = {
                { "5.15.0-91-generic", CHECK_FAILED }, { "6.0.19", CHECK_FAILED }, { "6.1", CHECK_OK },
                { "6.12.48+deb13-amd64", CHECK_OK },   { "10.0.1", CHECK_OK },
        };
        Facts *facts = *state;

        FOREACH_ITEM(row, CASES(cases)) {
                facts->kernel = row->release;
                expect(facts, "kernel", row->result, row->release);
        }
}

static void test_kernel_features(void **state) {
        Facts *facts = *state;

        facts->is_locked_down = true;
        expect(facts, "btf", CHECK_WARNING, "lockdown=integrity");
        facts->has_btf = facts->has_psi = false;
        expect(facts, "btf", CHECK_WARNING, "CONFIG_DEBUG_INFO_BTF");
        expect(facts, "psi", CHECK_WARNING, "psi=1");
        use_settings(facts, "keelet: {sensor: fallback}");
        expect(facts, "btf", CHECK_OK, "not needed");

        facts->machine.swap.bytes = GIB;
        expect(facts, "swap", CHECK_WARNING, "1024Mi is on");
        facts->cgroup_problem = "keelet needs the memory cgroup controller; add cgroup_enable=memory";
        expect(facts, "cgroups", CHECK_FAILED, "add cgroup_enable=memory");
}

static void test_rivals(void **state) {
        Facts *facts = *state;

        facts->processes = (StringList) LIST("systemd", "earlyoom", "oom_reaper", "systemd-oomd");
        expect(facts, "oom-daemon", CHECK_WARNING, "mask --now earlyoom");
        assert_int_equal(expect(facts, "oom-daemon", CHECK_WARNING, "mask --now systemd-oomd"), 2);
}

static void test_runtime(void **state) {
        Facts *facts = *state;

        facts->runtime.missing_plugins = (StringList) LIST("bridge");
        facts->runtime.plugin_directory = "/opt/cni/bin";
        expect(facts, "cni", CHECK_WARNING, "/opt/cni/bin has no plugin \"bridge\"");
        facts->runtime.network_problem = "cni plugin not initialized";
        expect(facts, "cni", CHECK_WARNING, "/etc/cni/net.d");
        facts->runtime.gets_default_network = true;
        expect(facts, "cni", CHECK_OK, "keelet sets up a pod network");

        facts->runtime.problem = "it is not available; check that it is running";
        expect(facts, "runtime", CHECK_FAILED, "check that it is running");
        expect(facts, "cni", CHECK_UNKNOWN, "has not answered");
        expect(facts, "driver", CHECK_UNKNOWN, "has not answered");
        facts->runtime.is_forbidden = true;
        expect(facts, "runtime", CHECK_UNKNOWN, "as root");
}

static void test_driver(void **state) {
        static const struct {
                CgroupDriver runtime, configured;
                bool has_dbus;
                CheckResult result;
                const char *words;
        } cases[] = {
                { CGROUP_DRIVER_SYSTEMD, CGROUP_DRIVER_SYSTEMD, true, CHECK_OK, "systemd" },
                { CGROUP_DRIVER_SYSTEMD, CGROUP_DRIVER_UNKNOWN, false, CHECK_FAILED, "needs D-Bus" },
                { CGROUP_DRIVER_CGROUPFS, CGROUP_DRIVER_UNKNOWN, false, CHECK_OK, "cgroupfs" },
                { CGROUP_DRIVER_CGROUPFS, CGROUP_DRIVER_SYSTEMD, true, CHECK_WARNING, "to cgroupfs" },
                { CGROUP_DRIVER_UNKNOWN, CGROUP_DRIVER_SYSTEMD, true, CHECK_OK, "systemd" },
                { CGROUP_DRIVER_UNKNOWN, CGROUP_DRIVER_UNKNOWN, true, CHECK_WARNING, "assumes cgroupfs" },
        };
        Facts *facts = *state;

        FOREACH_ITEM(row, CASES(cases)) {
                facts->runtime.driver = row->runtime;
                facts->config->cgroup_driver = row->configured;
                facts->has_dbus = row->has_dbus;
                expect(facts, "driver", row->result, row->words);
        }
}

#define USABLE(file, ...) \
        { .path = file, .server = "https://api", __VA_ARGS__ }
#define CERTIFICATE(from, until) USABLE("own", .validity = { NOW + (from) *DAY, NOW + (until) *DAY })
#define TOKEN USABLE("boot", .has_token = true)
#define BROKEN(file, code) \
        { .path = file, .error = (code), .problem = file ": broken; mend it" }

static void test_credentials(void **state) {
        static const struct {
                Credential own, bootstrap;
                CheckResult result;
                const char *words;
        } cases[] = {
                { {}, {}, CHECK_OK, "without a cluster" },
                { TOKEN, {}, CHECK_OK, "a token for https://api" },
                { CERTIFICATE(-90, 10), BROKEN("boot", -ENOENT), CHECK_OK, "valid until 2024-10-14" },
                { CERTIFICATE(-91, 9), {}, CHECK_WARNING, "overdue" },
                { CERTIFICATE(-100, 0), {}, CHECK_FAILED, "expired at 2024-10-04" },
                { CERTIFICATE(1, 100), {}, CHECK_FAILED, "clock" },
                { USABLE("own"), {}, CHECK_FAILED, "has no credential" },
                { USABLE("own", .exec_command = "aws"), {}, CHECK_OK, "runs aws for a credential" },
                { USABLE("own", .exec_command = "/aws", .lacks_program = true),
                  {},
                  CHECK_FAILED,
                  "/aws does not exist" },
                { CERTIFICATE(-100, -1), TOKEN, CHECK_OK, "for a certificate, with boot" },
                { BROKEN("own", -ENOENT), TOKEN, CHECK_OK, "for a certificate, with boot" },
                { BROKEN("own", -ENOENT), BROKEN("boot", -ENOENT), CHECK_FAILED, "own: broken" },
                { BROKEN("own", -ENOENT), BROKEN("boot", -EINVAL), CHECK_FAILED, "boot: broken" },
                { BROKEN("own", -EINVAL), TOKEN, CHECK_FAILED, "own: broken" },
                { BROKEN("own", -EACCES), TOKEN, CHECK_UNKNOWN, "no permission for own" },
        };
        Facts *facts = *state;

        FOREACH_ITEM(row, CASES(cases)) {
                facts->credential = row->own;
                facts->bootstrap = row->bootstrap;
                expect(facts, "credentials", row->result, row->words);
        }
}

static void test_settings(void **state) {
        Facts *facts = *state;

        use_settings(facts, "cpuCFSQuotaPeriod: 10ms\nmadeUp: 1\nmaxPods: many\nhairpinMode: none");
        expect(facts, "config", CHECK_FAILED, "/c:3: cpuCFSQuotaPeriod: keelet does not have \"10ms\"");
        expect(facts, "config", CHECK_WARNING, "/c:4: madeUp: keelet does not honour");
        assert_int_equal(expect(facts, "config", CHECK_FAILED, "/c:5: maxPods"), 3);

        facts->node_name = "a_b";
        facts->node_name_is_bad = true;
        expect(facts, "config", CHECK_FAILED, "--hostname-override");
        facts->forbidden_config = "/c";
        assert_int_equal(expect(facts, "config", CHECK_UNKNOWN, "no permission for /c"), 1);
}

static void test_flags(void **state) {
        Facts *facts = *state;

        facts->origin = ORIGIN_KUBELET;
        expect(facts, "flags", CHECK_WARNING, "copy them into KEELET_ARGS");
        facts->unit_follows_kubeadm = true;
        expect(facts, "flags", CHECK_OK, "stops when keelet is started");

        assert_int_equal(agent_flags_add(&facts->flags, (char[]){ "--max-pod=3" }, sizeof("--max-pod=3")),
                         0);
        expect(facts, "flags", CHECK_FAILED, "did you mean --max-pods");

        facts->as_kubelet = true;
        expect(facts, "flags", CHECK_FAILED, "no kubelet is running");
        facts->processes = (StringList) LIST("kubelet");
        expect(facts, "flags", CHECK_OK, "from the kubelet that is running");
}

static void test_what_pods_use(void **state) {
        PodVolume volumes[] = {
                { "ns/db", "csi", "pvc-1" },
                { "ns/db", "rbd", "pvc-2" },
                { "ns/db", "iscsi", "pvc-3" },
                { "ns/raw", "fc", "d", .is_device = true },
                { "ns/raw", "rbd", "c", .is_device = true },
                { "ns/db", "projected", "token" },
                { "ns/db", "local-volume", "a" },
                { "ns/raw", "local-volume", "b", .is_device = true },
        };
        Facts *facts = *state;

        facts->volumes = (typeof(facts->volumes)){ volumes, ELEMENTSOF(volumes) };
        expect(facts, "volumes", CHECK_FAILED, "pod ns/db has the rbd volume pvc-2");
        assert_int_equal(expect(facts, "volumes", CHECK_FAILED, "the rbd device c"), 2);

        facts->csi_drivers = (StringList) LIST("ebs.csi.aws.com");
        expect(facts, "plugins", CHECK_OK, "CSI driver ebs.csi.aws.com");

        facts->manifest_problems =
                json_pack("[{ss, ss}, {ss, ss}]", "severity", "warning", "text",
                          "a.yaml:3: no good; mend it", "severity", "refusal", "text", "b.yaml:1: refused");
        expect(facts, "manifests", CHECK_FAILED, "b.yaml:1: refused");
        expect(facts, "manifests", CHECK_WARNING, "a.yaml:3: no good");
}

static void test_providers(void **state) {
        Facts *facts = *state;

        facts->config->credential_provider_config = "/p.yaml";
        expect(facts, "providers", CHECK_OK, "/p.yaml");
        problem_refusal(&facts->provider_problems, "", "/p.yaml:4: no such program; install it");
        expect(facts, "providers", CHECK_FAILED, "/p.yaml:4: no such program");
        problems_done(&facts->provider_problems);
}

static void test_command_line(void **state) {
        char words[] = "--config\0/a\0--made-up\0x\0--kubeconfig=/k\0--config=/b\0--resolv-conf\0";
        _cleanup_(agent_flags_done) AgentFlags flags = {};

        assert_int_equal(agent_flags_add(&flags, words, sizeof(words)), 0);
        expect_json("flags", flags.values, "{'config': '/b', 'kubeconfig': '/k', 'resolv-conf': ''}");
        expect_problem(&flags.problems, SEVERITY_ERROR, "--made-up", 0, "unknown flag");
        expect_problem_count(&flags.problems, 1);
}

static void test_environment_file(void **state) {
        static const struct {
                const char *text, *config;
        } cases[] = {
                { "", NULL },
                { "#A=--config=/a\nAB=--config=/b\n", NULL },
                { "A=--config=/a", "/a" },
                { "A=\"--v=2  --config /a\"\nB=--typo\n", "/a" },
                { "A=--config=/a\n\n  A='--config=/b'\r\n", "/b" },
                { "A=\"--v=2\n --config=/a\"\n", "/a" },
                { "A=--v=2 \\\n --config=/a\n", "/a" },
                { "A=\"--config=/a --config=\"", NULL },
        };

        FOREACH_ITEM(row, CASES(cases)) {
                _cleanup_(agent_flags_done) AgentFlags flags = {};
                _cleanup_(arena_done) Arena arena = {};

                expect_int(row->text, agent_flags_add_variable(&flags, &arena, row->text, "A"), 0);
                expect_text(row->text, flag_text(flags.values, "config"), row->config);
                expect_int(row->text, (int64_t) flags.problems.count, 0);
        }
}

#define ON_HEALTHY_NODE(test) cmocka_unit_test_setup_teardown(test, make_healthy_node, free_node)

int main(void) {
        const struct CMUnitTest tests[] = {
                ON_HEALTHY_NODE(test_healthy_node),
                ON_HEALTHY_NODE(test_kernel_versions),
                ON_HEALTHY_NODE(test_kernel_features),
                ON_HEALTHY_NODE(test_rivals),
                ON_HEALTHY_NODE(test_runtime),
                ON_HEALTHY_NODE(test_driver),
                ON_HEALTHY_NODE(test_credentials),
                ON_HEALTHY_NODE(test_settings),
                ON_HEALTHY_NODE(test_flags),
                ON_HEALTHY_NODE(test_what_pods_use),
                ON_HEALTHY_NODE(test_providers),
                cmocka_unit_test(test_command_line),
                cmocka_unit_test(test_environment_file),
        };

        log_open(LOG_CRIT);
        return cmocka_run_group_tests(tests, NULL, NULL);
}
