/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/downward.h"
#include "fake-objects.h"

static void test_fields(void **state) {
        static const struct {
                const char *path, *value;
                bool in_variable, in_file;
        } cases[] = {
                { "metadata.name", "p", true, true },
                { "metadata.namespace", "default", true, true },
                { "metadata.uid", "u", true, true },
                { "metadata.labels['app']", "new", true, true },
                { "metadata.labels['ap']", "", true, true },
                { "metadata.annotations['app']", "", true, true },
                { "metadata.labels", "app=\"new\"", false, true },
                { "metadata.annotations", "", false, true },
                { "spec.nodeName", "node", true, false },
                { "spec.host", "node", true, false },
                { "spec.serviceAccountName", "robot", true, false },
                { "status.hostIP", "192.0.2.1", true, false },
                { "status.podIPs", "192.0.2.2", true, false },
                { "" },
                { "status.phase" },
                { "metadata.labels[app]" },
                { "metadata.labels[']" },
        };
        const Metadata latest = { .labels = { &(StringPair){ "app", "new" }, 1 } };
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_(fake_done) Fake fake = {};

        fake_init(
                &fake,
                pod_from_text("apiVersion: v1\nkind: Pod\nmetadata: {name: p, uid: u, labels: {app: old}}\n"
                              "spec: {nodeName: node, serviceAccountName: robot, " ONE_CONTAINER("") "}"));
        fake.objects.metadata = &latest;

        FOREACH_ITEM(c, CASES(cases)) {
                const char *value = NULL;
                Error error;

                expect_int(c->path, downward_field_is_known(c->path, DOWNWARD_VARIABLE), c->in_variable);
                expect_int(c->path, downward_field_is_known(c->path, DOWNWARD_FILE), c->in_file);
                expect_int(c->path,
                           downward_value(&arena, &fake.objects, NULL, &(DownwardSelector){ c->path },
                                          &value, &error),
                           c->value ? 0 : -EINVAL);
                expect_text(c->path, value, c->value);
        }
}

static void test_resources(void **state) {
        static const struct {
                const char *spec, *resource, *divisor, *container, *value;
        } cases[] = {
                { ONE_CONTAINER(LIMITS("cpu: 1100m")), "limits.cpu", "0", NULL, "2" },
                { ONE_CONTAINER(LIMITS("cpu: 1100m")), "requests.cpu", "1m", NULL, "1100" },
                { ONE_CONTAINER(LIMITS("memory: 1Gi")), "limits.memory", "0", NULL, "1073741824" },
                { ONE_CONTAINER(LIMITS("memory: 1Gi")), "limits.memory", "1G", NULL, "2" },
                { ONE_CONTAINER(LIMITS("memory: 1Gi")), "limits.memory", "1Mi", NULL, "1024" },
                { ONE_CONTAINER(""), "limits.cpu", "1m", NULL, "3500" },
                { ONE_CONTAINER(LIMITS("memory: 0")), "limits.memory", "1Gi", NULL, "8" },
                { ONE_CONTAINER("") POD_LEVEL(LIMITS("memory: 2Gi")), "limits.memory", "1Gi", NULL, "2" },
                { ONE_CONTAINER("") POD_LEVEL(LIMITS("memory: 2Gi")), "requests.memory", "1", NULL, "0" },
                { ONE_CONTAINER(""), "limits.hugepages-2Mi", "1", NULL, "0" },
                { ONE_CONTAINER("") INIT_CONTAINERS(CONTAINER("i", LIMITS("cpu: 7"))), "limits.cpu", "1",
                  "i", "7" },
                { ONE_CONTAINER(""), "limits.cpu", "1", "nobody", NULL },
        };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(c, CASES(cases)) {
                DownwardSelector downward = { .resource = c->resource, .container_name = c->container };
                _cleanup_(fake_done) Fake fake = {};
                const char *value = NULL;
                Error error;

                fake_init(&fake, pod_from_spec(c->spec));
                assert_int_equal(quantity_parse(c->divisor, &downward.divisor), 0);
                expect_int(c->spec,
                           downward_value(&arena, &fake.objects, fake.spec->regular_containers.items,
                                          &downward, &value, &error),
                           c->value ? 0 : -EINVAL);
                expect_text(c->spec, value, c->value);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_fields),
                cmocka_unit_test(test_resources),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
