/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet API's decisions: whether it listens, what a request is authorized for, and which reviews are
 * cached. */
#include "helpers.h"
#include "server/access.h"
#include "server/review-cache.h"

static void test_resource_attributes(void **state) {
        static const struct {
                const char *method, *path, *verb, *subresource, *fallback;
        } cases[] = {
                { "GET", "/metrics", "get", "metrics" },
                { "GET", "/metrics/cadvisor", "get", "metrics" },
                { "GET", "/metricsx", "get", "proxy" },
                { "GET", "/stats/summary", "get", "stats" },
                { "GET", "/pods/", "get", "pods", "proxy" },
                { "GET", "/configz", "get", "configz", "proxy" },
                { "GET", "/containerLogs/n/p/c", "get", "proxy" },
                { "GET", "/exec/n/p/c", "create", "proxy" },
                { "GET", "/attach/n/p/c", "create", "proxy" },
                { "GET", "/portForward/n/p", "create", "proxy" },
                { "DELETE", "/metrics", "delete", "metrics" },
                { "BREW", "", "", "proxy" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                ResourceAttributes attributes = resource_attributes_for(c->method, c->path);

                expect_text(c->path, attributes.verb, c->verb);
                expect_text(c->path, attributes.subresource, c->subresource);
                expect_text(c->path, attributes.fallback, c->fallback);
        }
}

static void test_ports(void **state) {
        static const struct {
                const char *settings;
                bool in_cluster;
                int port, healthz_port;
        } cases[] = {
                { "", false, 0, 0 },
                { "port: 1234", false, 0, 0 },
                { "enableServer: true", false, 10250, 0 },
                { "healthzPort: 99", false, 0, 99 },
                { "", true, 10250, 10248 },
                { "port: 1234\nhealthzPort: 0", true, 1234, 0 },
                { "enableServer: false", true, 0, 10248 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);

                expect_int(c->settings, server_port(&config->server, c->in_cluster), c->port);
                expect_int(c->settings, server_healthz_port(&config->server, c->in_cluster),
                           c->healthz_port);
                assert_false(config->server.anonymous_enabled || config->server.always_allow);
        }
}

static void test_anonymous_access_to_all_is_warned_of(void **state) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(config_freep) Config *config = config_decode_settings(
                "authentication: {anonymous: {enabled: true}}\nauthorization: {mode: AlwaysAllow}",
                &problems);

        expect_problem(&problems, SEVERITY_WARNING, "authentication.anonymous.enabled", 3, "run commands");
}

static void test_configz_reads_back_the_same(void **state) {
        _cleanup_(config_freep) Config *config = config_from_settings(
                "maxPods: 7\nevictionSoft: {memory.available: 10%}\nevictionSoftGracePeriod: {memory.available: 90s}\n"
                "systemReserved: {cpu: 100m, memory: 1Gi}\nclusterDNS: [10.0.0.1]\nkeelet: {squeeze: report}\n"
                "authentication: {x509: {clientCAFile: /ca}}");
        _cleanup_json_ json_t *first = config_to_json(config), *second = NULL;
        _cleanup_(config_freep) Config *again = NULL;
        _cleanup_free_ char *settings = strdup("");
        const char *key;
        json_t *value;

        expect_json("soft", json_object_get(first, "evictionSoft"), "{'memory.available': '10%'}");
        expect_json("maxPods", json_object_get(first, "maxPods"), "7");
        json_object_foreach(first, key, value) {
                _cleanup_free_ char *before = settings, *text = json_dumps(value, JSON_ENCODE_ANY);

                settings = TEXT_IN(key, "apiVersion", "kind") ? strdup(before)
                                                              : text_printf("%s%s: %s\n", before, key, text);
        }
        again = config_from_settings(settings);
        second = config_to_json(again);
        assert_true(json_equal(first, second));
}

static Digest key(unsigned number) {
        _cleanup_json_ json_t *json = json_pack("[i]", number);

        return json_digest(json);
}

static bool is_cached(const ReviewCache *cache, unsigned number, usec_t now) {
        Digest digest = key(number);

        return review_cache_find(cache, &digest, now);
}

static void test_denials_do_not_push_out_grants(void **state) {
        _cleanup_(review_cache_done) ReviewCache cache = {};
        _cleanup_json_ json_t *status = json_object();
        const unsigned last = 3 * REVIEW_CACHE_ENTRIES_MAX;

        review_cache_add(&cache, &(CachedReview){ key(0), status, true, 100 }, 0);
        for (unsigned guess = 1; guess <= last; guess++)
                review_cache_add(&cache, &(CachedReview){ key(guess), status, false, 200 + guess }, 0);

        assert_int_equal(cache.count, REVIEW_CACHE_ENTRIES_MAX);
        assert_true(is_cached(&cache, 0, 99));
        assert_true(is_cached(&cache, last, 99));
        assert_false(is_cached(&cache, last + 1, 99));
        assert_false(is_cached(&cache, 0, 100));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_resource_attributes),
                cmocka_unit_test(test_ports),
                cmocka_unit_test(test_anonymous_access_to_all_is_warned_of),
                cmocka_unit_test(test_configz_reads_back_the_same),
                cmocka_unit_test(test_denials_do_not_push_out_grants),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
