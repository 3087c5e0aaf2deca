/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/support.h"
#include "helpers.h"

#define PLAIN ONE_CONTAINER("")
#define SYSCTL(name) PLAIN "securityContext: {sysctls: [{name: " name ", value: '1'}]}, "
#define FORBIDDEN "SysctlForbidden"

static void expect_reason(const char *fields, const char *settings, bool is_able, const char *expected) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(fields);
        _cleanup_(config_freep) Config *config = config_from_settings(settings);
        PodAdmitResult result = {};

        expect_int(fields,
                   pod_is_supported(spec, config, &(Machine){ .has_apparmor = is_able }, is_able, &result),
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
        };

        FOREACH_ITEM(c, CASES(cases)) {
                expect_reason(c->spec, "", false, c->reason);
                expect_reason(c->spec, "", true, "");
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_sysctls),
                cmocka_unit_test(test_what_the_kernel_or_the_runtime_may_lack),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
