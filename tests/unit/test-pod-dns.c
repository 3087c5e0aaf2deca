/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "node/dns.h"

#define PLAIN ONE_CONTAINER("")
#define HOST_FILE "nameserver 192.0.2.1\nsearch lan\noptions edns0\n"
#define FROM_HOST " 192.0.2.1 | lan | edns0"
#define FROM_CLUSTER " 10.0.0.10 | default.svc.c.local svc.c.local c.local lan | ndots:5"
#define TEN "abcdefghij"
#define FORTY TEN TEN TEN TEN

static const char *cluster_servers[] = { "10.0.0.10" };
static const ClusterDns cluster = { { cluster_servers, 1 }, "c.local" };
static const ClusterDns no_domain = { { cluster_servers, 1 } };
static const ClusterDns no_servers = { .domain = "c.local" };

static const char *append_list(Arena *arena, const char *text, const char *separator,
                               const StringList *list) {
        text = arena_printf(arena, "%s%s", text, separator);
        FOREACH_ITEM(item, *list)
                text = arena_printf(arena, "%s %s", text, *item);
        return text;
}

static void test_resolver(void **state) {
        static const struct {
                const char *spec;
                const ClusterDns *cluster;
                const char *file, *resolver, *warning;
                bool lacks;
        } cases[] = {
                { PLAIN, &cluster, HOST_FILE, FROM_CLUSTER },
                { PLAIN, &cluster, "search c.local. lan", FROM_CLUSTER },
                { PLAIN, &no_domain, HOST_FILE, " 10.0.0.10 | lan | ndots:5" },
                { PLAIN, &no_domain, NULL, " 10.0.0.10 | | ndots:5" },
                { PLAIN, &no_servers, HOST_FILE, FROM_HOST, .lacks = true },
                { PLAIN "hostNetwork: true", &cluster, HOST_FILE, FROM_HOST },
                { PLAIN "hostNetwork: true", &no_servers, HOST_FILE, FROM_HOST },
                { PLAIN "hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet", &cluster, HOST_FILE,
                  FROM_CLUSTER },
                { PLAIN "dnsPolicy: ClusterFirstWithHostNet", &no_servers, HOST_FILE, FROM_HOST,
                  .lacks = true },
                { PLAIN "dnsPolicy: Default", &cluster, HOST_FILE, FROM_HOST },
                { PLAIN "dnsPolicy: Default", &no_servers, NULL, " 127.0.0.1 | . |" },
                { PLAIN "dnsPolicy: Default", &cluster, "", " | |" },
                { PLAIN "dnsPolicy: Default", &cluster,
                  "# nameserver ::9\n\n nameserver\t::1 # first\r\nnameserver\nsearch old\nsearch . a. b\noptions ndots:1 rotate\noptions ndots:2\nnameserver ::2",
                  " ::1 ::2 | a b | ndots:2 rotate" },
                { PLAIN "dnsPolicy: None, dnsConfig: {nameservers: ['::1']}", &no_servers, HOST_FILE,
                  " ::1 | |" },
                { PLAIN
                  "dnsConfig: {nameservers: [10.0.0.10, '::1'], searches: [lan, x], options: [{name: ndot}, {name: ndots, value: '2'}, {name: e, value: ''}]}",
                  &no_domain, HOST_FILE, " 10.0.0.10 ::1 | lan x | ndots:2 ndot e" },
                { PLAIN "dnsConfig: {nameservers: ['::1', '::2', '::3']}", &no_domain, "",
                  " 10.0.0.10 ::1 ::2 | | ndots:5",
                  "Nameserver limits were exceeded, some nameservers have been omitted, the applied nameserver line is: 10.0.0.10 ::1 ::2" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                PodSpec *spec = pod_from_spec(c->spec);
                const char *warning, *text;
                DnsConfig resolver;

                assert_int_equal(pod_dns_config(&arena, spec, c->cluster, c->file, &resolver, &warning), 0);
                expect_int(c->spec, pod_lacks_cluster_dns(spec, c->cluster), c->lacks);
                pod_spec_unref(spec); /* the results outlive it */

                text = append_list(&arena, "", "", &resolver.servers);
                text = append_list(&arena, text, " |", &resolver.searches);
                expect_text(c->spec, append_list(&arena, text, " |", &resolver.options), c->resolver);
                expect_text(c->spec, warning, c->warning);
        }
}

static void test_search_caps(void **state) {
        static const struct {
                int count, length, kept;
        } cases[] = { { 32, 63, 32 }, { 32, 64, 31 }, { 40, 2, 32 }, { 1, 253, 1 }, { 1, 254, 0 } };
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(PLAIN);

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                const char *file = "search", *warning;
                DnsConfig resolver;

                for (int i = 0; i < c->count; i++)
                        file = arena_printf(&arena, "%s %0*d", file, c->length, i);
                assert_int_equal(pod_dns_config(&arena, spec, &no_servers, file, &resolver, &warning), 0);
                expect_int(file, (int64_t) resolver.searches.count, c->kept);
                expect_int(file, warning && startswith(warning, "Search Line limits"), c->kept < c->count);
        }
}

static void test_hostname(void **state) {
        static const struct {
                const char *name, *spec, *hostname;
        } cases[] = {
                { "p", PLAIN, "p" },
                { "p", PLAIN "hostname: h, subdomain: s", "h" },
                { "p", PLAIN "setHostnameAsFQDN: true", "p" },
                { "p", PLAIN "subdomain: s, setHostnameAsFQDN: true", "p.s.default.svc.c.local" },
                { FORTY TEN TEN "xyz0", PLAIN, FORTY TEN TEN "xyz" },
                { FORTY TEN TEN "x--0", PLAIN, FORTY TEN TEN "x" },
                { FORTY TEN TEN "xy.0", PLAIN, FORTY TEN TEN "xy" },
                { FORTY "xy", PLAIN "subdomain: s, setHostnameAsFQDN: true",
                  FORTY "xy.s.default.svc.c.local" },
                { FORTY "xyz", PLAIN "subdomain: s, setHostnameAsFQDN: true", NULL },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);
                const char *hostname = NULL;
                Error error;

                spec->metadata.name = c->name;
                expect_int(c->name, pod_kernel_hostname(&arena, spec, "c.local", &hostname, &error),
                           c->hostname ? 0 : -ENAMETOOLONG);
                expect_text(c->name, hostname, c->hostname);
                if (!c->hostname)
                        assert_non_null(strstr(error.message, "65 characters"));
        }
}

#define PREAMBLE                                                                                              \
        "# Kubernetes-managed hosts file.\n127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n" \
        "fe00::0\tip6-localnet\nfe00::0\tip6-mcastprefix\nfe00::1\tip6-allnodes\nfe00::2\tip6-allrouters\n"
#define HOST_PREAMBLE "# Kubernetes-managed hosts file (host network).\n"
#define ALIASES "hostAliases: [{ip: 192.0.2.1, hostnames: [a, b]}, {ip: '::2', hostnames: [c]}], "
#define ALIAS_LINES "\n# Entries added by HostAliases.\n192.0.2.1\ta\tb\n::2\tc\n"

static void test_hosts(void **state) {
        static const struct {
                const char *spec;
                IpPair ips;
                const char *file, *text;
        } cases[] = {
                { PLAIN, { "10.1.0.2" }, "::1 node\n", PREAMBLE "10.1.0.2\tp\n" },
                { PLAIN, {}, NULL, PREAMBLE },
                { PLAIN, { "10.1.0.2", "fd00::2" }, NULL, PREAMBLE "10.1.0.2\tp\nfd00::2\tp\n" },
                { PLAIN "hostname: h, subdomain: s",
                  { "10.1.0.2" },
                  NULL,
                  PREAMBLE "10.1.0.2\th.s.default.svc.c.local\th\n" },
                { PLAIN ALIASES, { "10.1.0.2" }, NULL, PREAMBLE "10.1.0.2\tp\n" ALIAS_LINES },
                { PLAIN "hostNetwork: true", { "10.1.0.2" }, NULL, HOST_PREAMBLE },
                { PLAIN ALIASES "hostNetwork: true",
                  {},
                  "::1 node\n",
                  HOST_PREAMBLE "::1 node\n" ALIAS_LINES },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);
                _cleanup_free_ char *text = pod_hosts_text(spec, "c.local", c->ips, c->file);

                expect_text(c->spec, text, c->text);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_resolver),
                cmocka_unit_test(test_search_caps),
                cmocka_unit_test(test_hostname),
                cmocka_unit_test(test_hosts),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
