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

static void test_root(void **state) {
        CgroupPath outside = cgroup_pod_path(SYSTEMD, QOS_BURSTABLE, "1-2"), inside;

        cgroup_root_set("/a-b/c");
        inside = cgroup_pod_path(SYSTEMD, QOS_GUARANTEED, "1-2");
        expect_text("systemd", inside.text,
                    "/a_b.slice/a_b-c.slice/a_b-c-kubepods.slice/a_b-c-kubepods-pod1_2.slice");
        expect_text("cgroupfs", cgroup_pod_path(CGROUPFS, QOS_BURSTABLE, "1-2").text,
                    "/a-b/c/kubepods/burstable/pod1-2");
        assert_true(cgroup_name_is_pod(SYSTEMD, QOS_GUARANTEED, "a_b-c-kubepods-pod9.slice"));
        assert_true(cgroup_is_in_tree(&inside, SYSTEMD));
        assert_false(cgroup_is_in_tree(&inside, CGROUPFS) || cgroup_is_in_tree(&outside, SYSTEMD));

        assert_true(cgroup_is_of_pod(&inside, "1-2") && cgroup_is_of_pod(&outside, "1-2"));
        assert_false(cgroup_is_of_pod(&inside, "2") ||
                     cgroup_is_of_pod(&(CgroupPath){ "/system.slice" }, "1-2"));
        assert_false(cgroup_is_of_pod(&(CgroupPath){ "/../kubepods/pod1-2" }, "1-2"));

        /* The longest root, UID and container's name. */
        cgroup_root_set("/aaaaaaaaaaaaaaaaaaaaaaaaaaa/b/c");
        assert_true(strlen(cgroup_pod_path(SYSTEMD, QOS_BEST_EFFORT, AT("%064i", 0)).text) +
                            strlen(AT("/cri-containerd-%064i.scope/container", 0)) <
                    sizeof(CgroupPath));
        cgroup_root_set(NULL);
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
                cmocka_unit_test(test_root),
                cmocka_unit_test(test_the_longest_uid_fits),
                cmocka_unit_test(test_what_is_no_pod),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
