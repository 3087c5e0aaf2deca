/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/reservations.h"
#include "helpers.h"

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
                expect_text(c->name,
                            reserved_limits(&(Reservation){ .cgroup = c->name, ENFORCE_ALL }, c->driver)
                                    .path.text,
                            c->path);
}

static void test_only_what_is_enforced_is_limited(void **state) {
        _cleanup_(config_freep) Config *config = config_from_settings(
                "systemReserved: {cpu: 1, memory: 1Gi}\nsystemReservedCgroup: /system\n"
                "kubeReserved: {memory: 2Gi, pid: 100}\nkubeReservedCgroup: /runtime\n"
                "enforceNodeAllocatable: [system-reserved-compressible, kube-reserved]");
        ReservedLimits of_system = reserved_limits(&config->system_reserved, CGROUP_DRIVER_SYSTEMD),
                       of_kube = reserved_limits(&config->kube_reserved, CGROUP_DRIVER_SYSTEMD);

        assert_false(config->enforce_allocatable);
        assert_true(of_system.cpu_weight == 39 && of_system.memory_bytes == 0 && of_system.pids == 0);
        assert_true(of_kube.cpu_weight == 0 && of_kube.memory_bytes == 2 * GIB && of_kube.pids == 100);

        config->kube_reserved.enforcement = ENFORCE_NOTHING;
        assert_int_equal(reserved_limits(&config->kube_reserved, CGROUP_DRIVER_SYSTEMD).memory_bytes, 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_cgroup_names),
                cmocka_unit_test(test_only_what_is_enforced_is_limited),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
