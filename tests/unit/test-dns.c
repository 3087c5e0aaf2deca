/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"

#define LIST(...) \
        { (const char *[]){ __VA_ARGS__ }, ELEMENTSOF(((const char *[]){ __VA_ARGS__ })) }
#define ALIAS(ip, ...) .host_aliases = { &(HostAlias){ ip, LIST(__VA_ARGS__) }, 1 }
#define OPTION(name, value) .options = { &(StringPair){ name, value }, 1 }

/* A NULL path means that it is valid. */
static void expect_verdict(const PodDns *dns, const char *path, const char *words) {
        _cleanup_(problems_done) Problems problems = {};

        pod_dns_validate(dns, &problems);
        if (path)
                expect_problem(&problems, SEVERITY_ERROR, path, 0, words);
        expect_problem_count(&problems, path != NULL);
}

static void test_fields(void **state) {
        const struct {
                PodDns dns;
                const char *path, *words;
        } cases[] = {
                { {} },
                { { .hostname = "a", .subdomain = "b", .hostname_as_fqdn = true } },
                { { .hostname = "a.b" }, "spec.hostname", "63" },
                { { .subdomain = "a\nb" }, "spec.subdomain", "63" },
                { { ALIAS("::1", "a", "b.example") } },
                { { ALIAS(NULL, "a") }, "spec.hostAliases[0].ip", "IP address" },
                { { ALIAS("192.0.2.1\n", "a") }, "spec.hostAliases[0].ip", "IP address" },
                { { ALIAS("::1", "a", "b\n192.0.2.1 c") }, "spec.hostAliases[0].hostnames[1]", "253" },
                { { .policy = DNS_NONE }, "spec.dnsConfig.nameservers", "add one" },
                { { .policy = DNS_NONE,
                    .servers = LIST("192.000.002.010", "2001:0db8::00001", "0.0.0.0") } },
                { { .servers = LIST("::1", "::2", "::3", "::4") }, "spec.dnsConfig.nameservers", "up to 3" },
                { { .servers = LIST("::1", "fe80::1%eth0") },
                  "spec.dnsConfig.nameservers[1]",
                  "IP address" },
                { { .servers = LIST("192.0.2.256") }, "spec.dnsConfig.nameservers[0]", "IP address" },
                { { .servers = LIST("1111:1111:1111:1111:1111:1111:1111:1111:1111:1111") },
                  "spec.dnsConfig.nameservers[0]",
                  "IP address" },
                { { .servers = LIST(NULL) }, "spec.dnsConfig.nameservers[0]", "IP address" },
                { { .searches = LIST(".", "example.com.", "_sip._tcp.a_b-c.example") } },
                { { OPTION("edns0", NULL) } },
                { { OPTION("ndots", "2 rotate") } },
                { { OPTION(NULL, "1") }, "spec.dnsConfig.options[0].name", "required" },
                { { OPTION("a\rb", NULL) }, "spec.dnsConfig.options[0].name", "line break" },
                { { OPTION("ndots", "1\nnameserver 192.0.2.1") },
                  "spec.dnsConfig.options[0].value",
                  "line break" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_verdict(&c->dns, c->path, c->words);
}

static void test_bad_search_domains(void **state) {
        static const char *const cases[] = { NULL,  "",     "..", ".a", "a..", "a..b", "A",  "a b",
                                             "a\n", "a.\n", "-a", "a-", "a_",  "_",    "__a" };

        FOREACH_ITEM(c, CASES(cases))
                expect_verdict(&(PodDns){ .searches = LIST(*c) }, "spec.dnsConfig.searches[0]",
                               "not a valid domain");
}

static void test_search_caps(void **state) {
        static const struct {
                size_t count, length;
                const char *path, *words;
        } cases[] = {
                { 32, 63 },
                { 32, 64, "spec.dnsConfig.searches", "2048" },
                { 33, 1, "spec.dnsConfig.searches", "up to 32" },
                { 1, 253 },
                { 1, 254, "spec.dnsConfig.searches[0]", "253" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *domain = text_repeat("", "a", c->length, "");
                const char *domains[33];

                for (size_t i = 0; i < c->count; i++)
                        domains[i] = domain;
                expect_verdict(&(PodDns){ .searches = { domains, c->count } }, c->path, c->words);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_fields),
                cmocka_unit_test(test_bad_search_domains),
                cmocka_unit_test(test_search_caps),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
