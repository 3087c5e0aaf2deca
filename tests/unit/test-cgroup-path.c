/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/path.h"
#include "helpers.h"

#define SYSTEMD CGROUP_DRIVER_SYSTEMD
#define CGROUPFS CGROUP_DRIVER_CGROUPFS

static void test_names(void **state) {
        static const struct {
                CgroupDriver driver;
                QosClass qos;
                const char *level, *pod;
        } cases[] = {
                { CGROUPFS, QOS_GUARANTEED, "/kubepods", "pod1a-2b-3C" },
                { CGROUPFS, QOS_BURSTABLE, "/kubepods/burstable", "pod1a-2b-3C" },
                { CGROUPFS, QOS_BEST_EFFORT, "/kubepods/besteffort", "pod1a-2b-3C" },
                { SYSTEMD, QOS_GUARANTEED, "/kubepods.slice", "kubepods-pod1a_2b_3C.slice" },
                { SYSTEMD, QOS_BURSTABLE, "/kubepods.slice/kubepods-burstable.slice",
                  "kubepods-burstable-pod1a_2b_3C.slice" },
                { SYSTEMD, QOS_BEST_EFFORT, "/kubepods.slice/kubepods-besteffort.slice",
                  "kubepods-besteffort-pod1a_2b_3C.slice" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *expected = text_printf("%s/%s", c->level, c->pod);
                CgroupPath level = cgroup_qos_path(c->driver, c->qos);
                CgroupPath pod = cgroup_pod_path(c->driver, c->qos, "1a-2b-3C");

                expect_text(expected, level.text, c->level);
                expect_text(expected, pod.text, expected);
                expect_int(expected, cgroup_path_driver(&level), c->driver);
                expect_int(expected, cgroup_path_driver(&pod), c->driver);
                expect_int(expected, cgroup_name_is_pod(c->driver, c->qos, c->pod), true);
        }
        expect_text("tree", cgroup_tree_path(CGROUPFS).text, "/kubepods");
        expect_text("tree", cgroup_tree_path(SYSTEMD).text, "/kubepods.slice");
}

static void test_the_longest_uid_fits(void **state) {
        _cleanup_free_ char *uid = text_repeat("", "f", 64, "");
        _cleanup_free_ char *expected = text_repeat(
                "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod", "f", 64, ".slice");

        expect_text(uid, cgroup_pod_path(SYSTEMD, QOS_BEST_EFFORT, uid).text, expected);
}

/* Whatever passes for a pod's may be removed as a stray. */
static void test_what_is_no_pod(void **state) {
        static const struct {
                CgroupDriver driver;
                QosClass qos;
                const char *name;
        } cases[] = {
                { CGROUPFS, QOS_GUARANTEED, "burstable" },
                { CGROUPFS, QOS_GUARANTEED, "besteffort" },
                { CGROUPFS, QOS_BURSTABLE, "pids.max" },
                { SYSTEMD, QOS_GUARANTEED, "kubepods-burstable.slice" },
                { SYSTEMD, QOS_GUARANTEED, "pod1" },
                { SYSTEMD, QOS_BURSTABLE, "kubepods-besteffort-pod1.slice" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(c->name, cgroup_name_is_pod(c->driver, c->qos, c->name), false);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_names),
                cmocka_unit_test(test_the_longest_uid_fits),
                cmocka_unit_test(test_what_is_no_pod),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
