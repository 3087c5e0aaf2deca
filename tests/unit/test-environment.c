/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/environment.h"
#include "fake-objects.h"

#define WITH(fields) "containers: [{name: a, image: i, " fields "}], "
#define MAP_KEY(fields) "valueFrom: {configMapKeyRef: {" fields "}}"
#define SECRET_KEY(fields) "valueFrom: {secretKeyRef: {" fields "}}"

static void test_expansion(void **state) {
        static const struct {
                const char *text, *expanded;
        } cases[] = {
                { "", "" },
                { "$(A)", "1" },
                { "x$(A)$(AB)y", "x12y" },
                { "<$(EMPTY)>", "<>" },
                { "$(UNSET)", "$(UNSET)" },
                { "$(a)", "$(a)" },
                { "$()", "$()" },
                { "$(REF)", "$(A)" },
                { "$$", "$" },
                { "$$(A)", "$(A)" },
                { "$$$(A)", "$1" },
                { "a$$b", "a$b" },
                { "$A ${A} $", "$A ${A} $" },
                { "$(A", "$(A" },
                { "$(A) $(A $$", "1 $(A $" },
                { "$($(A))", "$($(A))" },
        };
        StringPair pairs[] = { { "AB", "2" }, { "A", "1" }, { "EMPTY", "" }, { "REF", "$(A)" } };
        StringMap environment = { pairs, ELEMENTSOF(pairs) };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(c, CASES(cases))
                expect_text(c->text, environment_expand(&arena, &environment, c->text), c->expanded);
}

static void test_expansion_ends_at_the_longest_argument(void **state) {
        _cleanup_free_ char *value = text_repeat("", "x", 128 * KIB - 1, "");
        StringMap environment = { &(StringPair){ "A", value }, 1 };
        _cleanup_(arena_done) Arena arena = {};

        assert_true(streq(environment_expand(&arena, &environment, "$(A)"), value));
        assert_null(environment_expand(&arena, &environment, "$(A)x"));
}

static int build(Arena *arena, const Fake *fake, StringMap *ret, Error *error) {
        return environment_build(arena, &fake->objects, fake->spec->containers.items, ret, error);
}

/* Expects "A=1 B=2 ". */
static void expect_variables(const char *label, const Fake *fake, const char *expected) {
        _cleanup_(arena_done) Arena arena = {};
        const char *text = "";
        StringMap built;
        Error error;

        expect_int(label, build(&arena, fake, &built, &error), 0);
        FOREACH_ITEM(pair, built)
                text = arena_printf(&arena, "%s%s=%s ", text, pair->key, pair->value);
        expect_text(label, text, expected);
}

static void test_build(void **state) {
        static const StringPair cases[] = {
                { WITH(""), "" },
                { WITH("env: [{name: EARLY, value: $(A)}, {name: A, value: '1'}, {name: B, value: $(A)},"
                       " {name: A, value: $(A)+2}, {name: NONE}]"),
                  "EARLY=$(A) A=1+2 B=1 NONE= " },
                { WITH("envFrom: [{configMapRef: {name: map}}]"), "a=1 b=$(a) " },
                { WITH("envFrom: [{configMapRef: {name: map}}, {configMapRef: {name: other}}]"),
                  "a=2 b=$(a) " },
                { WITH("envFrom: [{prefix: 1-, configMapRef: {name: other}}]"), "1-a=2 " },
                { WITH("env: [{name: a, value: $(a)$(b)}], envFrom: [{configMapRef: {name: map}}]"),
                  "a=1$(a) b=$(a) " },
                { WITH("envFrom: [{secretRef: {name: map, optional: true}}, {secretRef: {name: a/b, optional: true}}]"),
                  "" },
                { WITH("env: [{name: P, " SECRET_KEY(
                          "name: secret, key: password") "}, {name: U, value: 'u:$(P)'}]"),
                  "P=hunter2 U=u:hunter2 " },
                { WITH("env: [{name: A, value: kept}, {name: A, " MAP_KEY(
                          "name: gone, key: a, optional: true") "},"
                                                                " {name: B, " MAP_KEY(
                                                                        "name: map, key: gone, optional: true") "}]"),
                  "A=kept " },
                { WITH("env: [{name: A, valueFrom: {fieldRef: {fieldPath: status.podIP}}},"
                       " {name: B, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}],"
                       "resources: {limits: {cpu: 2}}"),
                  "A=192.0.2.2 B=2000 " },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(fake_done) Fake fake = {};

                fake_init(&fake, pod_from_spec(c->key));
                expect_variables(c->key, &fake, c->value);
        }
}

typedef struct Failure {
        const char *spec;
        int result;
        const char *message;
} Failure;

static void expect_failure(const Failure *failure) {
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_(fake_done) Fake fake = {};
        StringMap built;
        Error error;

        fake_init(&fake, pod_from_spec(failure->spec));
        expect_int(failure->message, build(&arena, &fake, &built, &error), failure->result);
        expect_message(&error, failure->message);
}

static void test_failures(void **state) {
        static const Failure cases[] = {
                { WITH("envFrom: [{secretRef: {name: gone}}]"), -ENOENT,
                  "envFrom[0]: Secret \"gone\" not found" },
                { WITH("envFrom: [{secretRef: {name: late, optional: true}}]"), -EAGAIN,
                  "envFrom[0]: it is late" },
                { WITH("envFrom: [{secretRef: {name: denied, optional: true}}]"), -EACCES,
                  "envFrom[0]: it is denied" },
                { WITH("envFrom: [{secretRef: {name: secret}}]"), -EINVAL,
                  "envFrom[0]: key \"nul\" of Secret \"secret\" holds a NUL" },
                { WITH("env: [{name: A, " SECRET_KEY("name: secret, key: nul") "}]"), -EINVAL,
                  "env \"A\": key \"nul\"" },
                { WITH("env: [{name: A, " MAP_KEY("name: late, key: a") "}]"), -EAGAIN,
                  "env \"A\": it is late" },
                { WITH("env: [{name: A, " MAP_KEY("name: map, key: bin") "}]"), -ENOENT,
                  "env \"A\": ConfigMap \"map\" has no key \"bin\"" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_failure(c);
}

static void test_growth_is_bounded(void **state) {
        static const char start[] = "containers: [{name: a, image: i, env: [{name: A, value: x}",
                          twice[] = ", {name: A, value: $(A)$(A)}";
        _cleanup_free_ char *doubling = text_repeat(start, twice, 20, "]}]"),
                            *large = text_repeat(start, twice, 16, ""),
                            *copies = text_repeat(large, ", {name: B, value: $(A)}", 300, "]}]");

        expect_failure(&(Failure){ doubling, -E2BIG, "env \"A\": the value is over" });
        expect_failure(&(Failure){ copies, -E2BIG, "env \"B\": the environment is too large" });
}

static void services_done(ServiceList *services) {
        FOREACH_ITEM(service, *services)
                service_free(*service);
        free(services->items);
}

static void add_service(ServiceList *services, const char *namespace, const char *name, const char *ip,
                        const char *ports) {
        _cleanup_json_ json_t *json = json_from_quoted(AT(
                "{'metadata': {'namespace': '%s', 'name': '%s'}, 'spec': {'clusterIP': '%s', 'ports': [%s]}}",
                namespace, name, ip, ports));
        Service **slot = ARRAY_APPEND(*services);

        assert_int_equal(service_decode(json, slot), 0);
}

static void test_variables_of_a_service(void **state) {
        _cleanup_(services_done) ServiceList services = {};
        _cleanup_(fake_done) Fake fake = {};

        add_service(&services, "default", "a-b", "2001:db8::1",
                    "{'port': 80}, {'name': 'x-y', 'port': 53, 'protocol': 'UDP'}");
        fake_init(&fake,
                  pod_from_spec(WITH("env: [{name: A_B_SERVICE_PORT, value: 1$(A_B_SERVICE_PORT)}]")));
        fake.objects.services = &services;
        expect_variables("a-b", &fake,
                         "A_B_SERVICE_HOST=2001:db8::1 A_B_SERVICE_PORT=180 A_B_PORT=tcp://[2001:db8::1]:80 "
                         "A_B_PORT_80_TCP=tcp://[2001:db8::1]:80 A_B_PORT_80_TCP_PROTO=tcp "
                         "A_B_PORT_80_TCP_PORT=80 A_B_PORT_80_TCP_ADDR=2001:db8::1 A_B_SERVICE_PORT_X_Y=53 "
                         "A_B_PORT_53_UDP=udp://[2001:db8::1]:53 A_B_PORT_53_UDP_PROTO=udp "
                         "A_B_PORT_53_UDP_PORT=53 A_B_PORT_53_UDP_ADDR=2001:db8::1 ");
}

static void test_which_services(void **state) {
        static const struct {
                const char *namespace, *links, *variables;
        } cases[] = {
                { "default", "null", "KUBERNETES_SERVICE_HOST=192.0.2.1 WEB_SERVICE_HOST=192.0.2.2 " },
                { "default", "false", "KUBERNETES_SERVICE_HOST=192.0.2.1 " },
                { "shop", "true", "DB_SERVICE_HOST=192.0.2.3 KUBERNETES_SERVICE_HOST=192.0.2.1 " },
                { "nested", "true", "KUBERNETES_SERVICE_HOST=192.0.2.4 " },
                { "nested", "false", "KUBERNETES_SERVICE_HOST=192.0.2.1 " },
        };
        _cleanup_(services_done) ServiceList services = {};

        add_service(&services, "nested", "kubernetes", "192.0.2.4", "");
        add_service(&services, "default", "kubernetes", "192.0.2.1", "");
        add_service(&services, "default", "web", "192.0.2.2", "");
        add_service(&services, "shop", "db", "192.0.2.3", "");

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(fake_done) Fake fake = {};

                fake_init(&fake,
                          pod_from_text(AT("apiVersion: v1\nkind: Pod\nmetadata: {name: p, namespace: %s}\n"
                                           "spec: {enableServiceLinks: %s, " WITH("") "}",
                                           c->namespace, c->links)));
                fake.objects.services = &services;
                expect_variables(AT("%s %s", c->namespace, c->links), &fake, c->variables);
        }
}

static void test_many_services(void **state) {
        _cleanup_(services_done) ServiceList services = {};
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_(fake_done) Fake fake = {};
        StringMap built;
        Error error;

        for (int i = 0; i < 10000; i++)
                add_service(&services, "default", AT("s%i", i), "192.0.2.9", "{'port': 80}");
        fake_init(&fake, pod_from_spec(WITH("env: [{name: A, value: $(S9999_PORT)}]")));
        fake.objects.services = &services;

        assert_int_equal(build(&arena, &fake, &built, &error), 0);
        assert_int_equal(built.count, 7 * services.count + 1);
        assert_string_equal(string_map_get(&built, "A"), "tcp://192.0.2.9:80");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_expansion),
                cmocka_unit_test(test_expansion_ends_at_the_longest_argument),
                cmocka_unit_test(test_build),
                cmocka_unit_test(test_failures),
                cmocka_unit_test(test_growth_is_bounded),
                cmocka_unit_test(test_variables_of_a_service),
                cmocka_unit_test(test_which_services),
                cmocka_unit_test(test_many_services),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
