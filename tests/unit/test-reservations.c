/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/reservations.h"
#include "helpers.h"

static const Machine machine = { .memory_bytes = GIB };

static void test_cgroup_names(void **state) {
        static const struct {
                CgroupDriver driver;
                const char *name, *path;
        } cases[] = {
                { CGROUP_DRIVER_SYSTEMD, "/system.slice", "/system.slice" },
                { CGROUP_DRIVER_SYSTEMD, "/system/", "/system.slice" },
                { CGROUP_DRIVER_SYSTEMD, "system.slice", "/system.slice" },
                { CGROUP_DRIVER_SYSTEMD, "/kube.slice/kube-agents.slice", "/kube.slice/kube-agents.slice" },
                { CGROUP_DRIVER_CGROUPFS, "kube/agents/", "/kube/agents" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_text(
                        c->name,
                        reserved_values(&(Config){ .system_reserved = { .cgroup = c->name, ENFORCE_ALL } },
                                        &machine, c->driver)
                                .limits[0]
                                .path.text,
                        c->path);
}

static void test_only_what_is_enforced_is_limited(void **state) {
        _cleanup_(config_freep) Config *config = config_from_settings(
                "systemReserved: {cpu: 1, memory: 1Gi}\nsystemReservedCgroup: /system\n"
                "kubeReserved: {memory: 2Gi, pid: 100}\nkubeReservedCgroup: /runtime\n"
                "enforceNodeAllocatable: [system-reserved-compressible, kube-reserved]");
        ReservedLimits of_system = reserved_values(config, &machine, CGROUP_DRIVER_SYSTEMD).limits[0],
                       of_kube = reserved_values(config, &machine, CGROUP_DRIVER_SYSTEMD).limits[1];

        assert_false(config->enforce_allocatable);
        assert_true(of_system.cpu_weight == 39 && of_system.memory_bytes == 0 && of_system.pids == 0);
        assert_true(of_kube.cpu_weight == 0 && of_kube.memory_bytes == 2 * GIB && of_kube.pids == 100);

        config->kube_reserved.enforcement = ENFORCE_NOTHING;
        assert_int_equal(reserved_values(config, &machine, CGROUP_DRIVER_SYSTEMD).limits[1].memory_bytes, 0);
}

#define RESERVED "systemReserved: {memory: 1Gi}\nkubeReserved: {memory: 2Gi}\n"

static void test_which_cgroups_are_protected(void **state) {
        static const struct {
                const char *settings, *protected;
        } cases[] = {
                { "", "/system.slice 128,  0" },
                { RESERVED, "/system.slice 3072,  0" },
                { RESERVED "keelet: {protectRequests: false}", " 0,  0" },
                { "kubeReserved: {memory: 2Gi}", " 0, /system.slice 2048" },
                { RESERVED "kubeReservedCgroup: /kube-agents\nenforceNodeAllocatable: [kube-reserved]",
                  "/system.slice 1024, /kube.slice 2048" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);
                ReservedValues values = reserved_values(config, &machine, CGROUP_DRIVER_SYSTEMD);
                const ReservedProtection *two = values.protections;

                expect_text(c->settings,
                            AT("%s %i, %s %i", two[0].path.text, (int) (two[0].low_bytes / MIB),
                               two[1].path.text, (int) (two[1].low_bytes / MIB)),
                            c->protected);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_cgroup_names),
                cmocka_unit_test(test_only_what_is_enforced_is_limited),
                cmocka_unit_test(test_which_cgroups_are_protected),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
