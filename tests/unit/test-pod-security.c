/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"

#define PLAIN ONE_CONTAINER("")
#define OWN(fields) "containers: [{name: a, image: i, securityContext: {" fields "}}], "
#define SHARED(fields) PLAIN "securityContext: {" fields "}, "
#define SYSCTL(name) SHARED("sysctls: [{name: " name ", value: '1'}]")
#define C0 "spec.containers[0].securityContext"
#define POD "spec.securityContext"
#define ANNOTATION "container.apparmor.security.beta.kubernetes.io/"

static void test_fields(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(
                "securityContext: {fsGroup: 0, fsGroupChangePolicy: OnRootMismatch, supplementalGroupsPolicy: Strict,"
                "  seLinuxChangePolicy: MountOption, seLinuxOptions: {level: 's0:c1,c2'},"
                "  appArmorProfile: {type: RuntimeDefault}}," OWN(
                        "procMount: Default, appArmorProfile: {type: Localhost, localhostProfile: /bin/p}"));
        const ContainerSpec *a = spec->containers.items;

        assert_true(spec->fs_group.set && spec->fs_group_on_root_mismatch && spec->strict_groups);
        assert_true(spec->security.selinux.set && !a->security.selinux.set && !a->unmasked_proc);
        assert_string_equal(spec->security.selinux.level, "s0:c1,c2");
        assert_int_equal(spec->security.apparmor.type, PROFILE_RUNTIME_DEFAULT);
        assert_string_equal(a->security.apparmor.localhost_profile, "/bin/p");
        assert_null(spec->refusal);
}

static void test_sysctl_names_get_dots(void **state) {
        static const StringPair cases[] = {
                { SYSCTL("kernel.shm_rmid_forced"), "kernel.shm_rmid_forced" },
                { SYSCTL("net/ipv4/conf/eth0.1/rp_filter"), "net.ipv4.conf.eth0/1.rp_filter" },
                { SYSCTL("net.ipv4.conf.eth0/1.rp_filter"), "net.ipv4.conf.eth0/1.rp_filter" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->key);

                expect_text(c->key, string_map_get(&spec->sysctls, c->value), "1");
        }
}

static void test_apparmor_annotation(void **state) {
        static const struct {
                const char *container, *value, *spec;
                Profile profile;
                const char *error;
        } cases[] = {
                { "a", "", PLAIN },
                { "a", "runtime/default", PLAIN, { PROFILE_RUNTIME_DEFAULT } },
                { "a", "localhost/p", PLAIN, { PROFILE_LOCALHOST, "p" } },
                { "a", "unconfined", OWN("appArmorProfile: {type: Unconfined}"), { PROFILE_UNCONFINED } },
                { "a", "unconfined", OWN("appArmorProfile: {type: RuntimeDefault}"), .error = "differs" },
                { "a", "localhost/", PLAIN, .error = "not valid" },
                { "b", "unconfined", PLAIN, .error = "no container is named" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *text = text_printf(
                        "{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {" ANNOTATION
                        "%s: '%s'}}, spec: {%s}}",
                        c->container, c->value, c->spec);
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_decode_text(text, &problems);

                expect_problem_count(&problems, c->error ? 1 : 0);
                if (c->error) {
                        expect_problem(&problems, SEVERITY_ERROR,
                                       AT("metadata.annotations." ANNOTATION "%s", c->container), 0,
                                       c->error);
                        continue;
                }
                expect_int(text, spec->containers.items[0].security.apparmor.type, c->profile.type);
                expect_text(text, spec->containers.items[0].security.apparmor.localhost_profile,
                            c->profile.localhost_profile);
        }
}

static void test_errors(void **state) {
        static const PodFinding cases[] = {
                { OWN("appArmorProfile: {}"), C0 ".appArmorProfile.type", "required" },
                { OWN("appArmorProfile: {type: ''}"), C0 ".appArmorProfile.type", "required" },
                { OWN("appArmorProfile: {type: Localhost}"), C0 ".appArmorProfile.localhostProfile",
                  "loaded profile" },
                { OWN("appArmorProfile: {type: Localhost, localhostProfile: 'p '}"),
                  C0 ".appArmorProfile.localhostProfile", "white space" },
                { SHARED("appArmorProfile: {type: Unconfined, localhostProfile: p}"),
                  POD ".appArmorProfile.localhostProfile", "only valid" },
                { OWN("allowPrivilegeEscalation: false, capabilities: {add: [CAP_SYS_ADMIN]}"), C0,
                  "contradicts" },
                { OWN("procMount: Unmasked"), C0 ".procMount", "hostUsers: false" },
                { SHARED("fsGroupChangePolicy: Never"), POD ".fsGroupChangePolicy",
                  "Always or OnRootMismatch" },
                { SHARED("supplementalGroupsPolicy: strict"), POD ".supplementalGroupsPolicy",
                  "Merge or Strict" },
                { SHARED("seLinuxChangePolicy: Never"), POD ".seLinuxChangePolicy",
                  "Recursive or MountOption" },
                { SHARED("sysctls: [{value: '1'}]"), POD ".sysctls[0].name", "required" },
                { SHARED("sysctls: [{name: kernel.sem, value: 1}]"), POD ".sysctls[0].value", "in quotes" },
                { SHARED("sysctls: [{name: kernel.sem}, {name: kernel/sem}]"), POD ".sysctls[1].name",
                  "twice" },
                { SYSCTL("net.*"), POD ".sysctls[0].name", "not a sysctl's name" },
                { SYSCTL("net/../vm/x"), POD ".sysctls[0].name", "not a sysctl's name" },
                { SYSCTL("net.core.somaxconn") "hostNetwork: true", POD ".sysctls[0].name", "the node's" },
                { SYSCTL("kernel/shmmax") "hostIPC: true", POD ".sysctls[0].name", "the node's" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

static void test_an_unmasked_proc_is_allowed_in_a_user_namespace(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec =
                pod_from_spec(OWN("procMount: Unmasked") "hostUsers: false");

        assert_null(spec->refusal);
        assert_true(spec->containers.items[0].unmasked_proc);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_fields),
                cmocka_unit_test(test_sysctl_names_get_dots),
                cmocka_unit_test(test_apparmor_annotation),
                cmocka_unit_test(test_errors),
                cmocka_unit_test(test_an_unmasked_proc_is_allowed_in_a_user_namespace),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
