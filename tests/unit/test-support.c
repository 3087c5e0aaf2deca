/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/support.h"
#include "helpers.h"

#define PLAIN ONE_CONTAINER("")
#define SYSCTL(name) PLAIN "securityContext: {sysctls: [{name: " name ", value: '1'}]}, "
#define FORBIDDEN "SysctlForbidden"
#define UNSUPPORTED "PodFeatureUnsupported"
#define IMAGE_VOLUME "volumes: [{name: v, image: {reference: data}}]"

static void expect_reason(const char *fields, const char *settings, bool is_able, const char *expected) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(fields);
        _cleanup_(config_freep) Config *config = config_from_settings(settings);
        PodAdmitResult result = {};

        expect_int(fields,
                   pod_is_supported(spec, config, &(Machine){ .has_apparmor = is_able },
                                    is_able ? &all_runtime_features : &(RuntimeFeatures){}, &result),
                   isempty(expected));
        expect_text(fields, result.reason, expected);
}

static void test_sysctls(void **state) {
        static const struct {
                const char *spec, *allowed, *reason;
        } cases[] = {
                { SYSCTL("net.ipv4.tcp_syncookies"), "", "" },
                { SYSCTL("net/ipv4/tcp_syncookies"), "", "" },
                { SYSCTL("net.core.somaxconn"), "", FORBIDDEN },
                { SYSCTL("net.core.somaxconn"), "net.core.somaxconn", "" },
                { SYSCTL("net.core.somaxconn"), "'net.*'", "" },
                { SYSCTL("net.core.somaxconn"), "net.core.somax", FORBIDDEN },
                { SYSCTL("kernel.msgmax"), "'kernel.msg*'", "" },
                { SYSCTL("kernel.panic"), "'kernel.msg*'", FORBIDDEN },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_reason(c->spec, AT("allowedUnsafeSysctls: [%s]", c->allowed), true, c->reason);
}

static void test_what_the_kernel_or_the_runtime_may_lack(void **state) {
        static const struct {
                const char *spec, *reason;
        } cases[] = {
                { PLAIN "securityContext: {appArmorProfile: {type: RuntimeDefault}}", "AppArmor" },
                { CONTAINERS(
                          "{name: a, image: i, securityContext: {appArmorProfile: {type: Localhost, localhostProfile: p}}}"),
                  "AppArmor" },
                { PLAIN "securityContext: {appArmorProfile: {type: Unconfined}}", "" },
                { PLAIN "securityContext: {supplementalGroupsPolicy: Strict}",
                  "SupplementalGroupsPolicyNotSupported" },
                { PLAIN "securityContext: {supplementalGroupsPolicy: Merge}", "" },
                { PLAIN "hostUsers: false", UNSUPPORTED },
                { PLAIN "hostUsers: true", "" },
                { CONTAINERS("{name: a, image: i, lifecycle: {stopSignal: SIGUSR1}}") "os: {name: linux}",
                  UNSUPPORTED },
                { CONTAINERS("{name: a, image: i, volumeMounts: [{name: v, mountPath: /v}]}") IMAGE_VOLUME,
                  UNSUPPORTED },
                { PLAIN IMAGE_VOLUME, "" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                expect_reason(c->spec, "", false, c->reason);
                expect_reason(c->spec, "", true, "");
        }
}

static void test_features_that_follow_from_the_runtimes_version(void **state) {
        static const struct {
                const char *name, *version;
                int count;
        } cases[] = {
                { "containerd", "1.6.20~ds1", 0 },
                { "containerd", "v2.0.5", 0 },
                { "containerd", "v2.1.4", 1 },
                { "containerd", "2.2.0", 2 },
                { "containerd", "2.10.1", 3 },
                { "cri-o", "1.9.0", 0 },
                { "cri-o", "1.32.4", 1 },
                { "cri-o", "1.34.0", 3 },
                { "other", NULL, 3 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                RuntimeFeatures features = runtime_features_of_version(c->name, c->version);

                expect_int(strempty(c->version),
                           features.image_volumes + features.image_sub_paths + features.stop_signals,
                           c->count);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_sysctls),
                cmocka_unit_test(test_what_the_kernel_or_the_runtime_may_lack),
                cmocka_unit_test(test_features_that_follow_from_the_runtimes_version),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
