/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-objects.h"
#include "volume/payload.h"

#define VOLUME(source) "serviceAccountName: s, volumes: [{name: v, " source "}], "
#define PLAIN(source) ONE_CONTAINER("") VOLUME(source)
#define TOKEN \
        VOLUME("projected: {defaultMode: 0444, sources: [{serviceAccountToken: {path: t}}, {configMap: {name: other}}]}")
#define AS(name, user) "{name: " name ", image: i, securityContext: {runAsUser: " user "}}, "

/* The supplies are gone by the time this returns, so the result can point into the arena only. */
static int build(Arena *arena, const char *spec, Payload *ret, Error *error) {
        _cleanup_(fake_done) Fake fake = {};

        fake_init(&fake, pod_from_spec(spec));
        return payload_build(arena, &fake.objects, fake.spec->volumes.items, ret, error);
}

static void test_files(void **state) {
        /* Each file is PATH:MODE:OWNER=DATA. */
        static const StringPair cases[] = {
                { PLAIN("configMap: {name: map}"), "a:644:-1=1 b:644:-1=$(a) bin:644:-1=xy " },
                { PLAIN("configMap: {name: map, defaultMode: 0, items: [{key: a, path: x}, {key: bin, path: ./d//e/, mode: 0755}]}"),
                  "d/e:755:-1=xy x:0:-1=1 " },
                { PLAIN("configMap: {name: gone, optional: true, items: [{key: a, path: a}]}"), "" },
                { PLAIN("configMap: {name: No/Name, optional: true}"), "" },
                { PLAIN("secret: {secretName: secret, optional: true, items: [{key: gone, path: a}, {key: password, path: b}]}"),
                  "b:644:-1=hunter2 " },
                { PLAIN("configMap: {name: other, defaultMode: 0100}") "securityContext: {fsGroup: 0}",
                  "a:540:-1=2 " },
                { PLAIN("downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}},"
                        " {path: c, mode: 0400, resourceFieldRef: {resource: limits.cpu, containerName: a}}]}"),
                  "c:400:-1=4 name:644:-1=p " },
                { PLAIN("projected: {}"), "" },
                { PLAIN("projected: {sources: [{configMap: {name: map}}, {}, {configMap: {name: other}},"
                        " {serviceAccountToken: {path: ./b, audience: vault}}]}"),
                  "a:644:-1=2 b:644:-1=vault bin:644:-1=xy " },
                { TOKEN ONE_CONTAINER(""), "a:444:-1=2 t:444:-1=api " },
                { TOKEN ONE_CONTAINER("") "securityContext: {runAsUser: 7}", "a:444:-1=2 t:600:7=api " },
                { TOKEN ONE_CONTAINER("") "securityContext: {fsGroup: 9}", "a:444:-1=2 t:640:-1=api " },
                { TOKEN CONTAINERS(AS("a", "0")) "securityContext: {runAsUser: 7, fsGroup: 9}",
                  "a:444:-1=2 t:640:0=api " },
                { TOKEN CONTAINERS(AS("a", "7") AS("b", "8")), "a:444:-1=2 t:444:-1=api " },
                { TOKEN CONTAINERS(AS("a", "7")) INIT_CONTAINERS(CONTAINER("i", "")),
                  "a:444:-1=2 t:444:-1=api " },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                const char *text = "";
                Payload payload;
                Error error;

                expect_int(c->key, build(&arena, c->key, &payload, &error), 0);
                FOREACH_ITEM(file, payload)
                        text = arena_printf(&arena, "%s%s:%o:%jd=%.*s ", text, file->path, file->mode,
                                            (intmax_t) file->owner, (int) file->size, file->data);
                expect_text(c->key, text, c->value);
        }
}

static void test_data_may_hold_nuls(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        Payload payload;
        Error error;

        assert_int_equal(build(&arena, PLAIN("secret: {secretName: secret}"), &payload, &error), 0);
        assert_int_equal(payload.items[0].size, 9);
        assert_memory_equal(payload.items[0].data, FAKE_PASSWORD "\0x", 9);
}

static void test_failures(void **state) {
        static const struct {
                const char *spec;
                int result;
                const char *message;
        } cases[] = {
                { PLAIN("secret: {secretName: gone}"), -ENOENT, "Secret \"gone\" not found" },
                { PLAIN("secret: {secretName: late, optional: true}"), -EAGAIN, "it is late" },
                { PLAIN("secret: {secretName: secret, items: [{key: k, path: p}]}"), -ENOENT,
                  "Secret \"secret\" has no key \"k\"" },
                { PLAIN("projected: {sources: [{serviceAccountToken: {path: t, audience: late}}]}"), -EAGAIN,
                  "it is late" },
                { PLAIN("configMap: {name: map, items: [{key: a, path: ./..data}]}"), -EINVAL,
                  "\"..data\" cannot be" },
                { PLAIN("configMap: {name: map, items: [{key: a, path: ./}]}"), -EINVAL, "\".\" cannot be" },
                { PLAIN("configMap: {name: map, items: [{key: a, path: a/b}, {key: a, path: a.b}, {key: a, path: a}]}"),
                  -EINVAL, "the file \"a\" is in the way of \"a/b\"" },
                { PLAIN("downwardAPI: {items: [{path: p, resourceFieldRef: {resource: limits.cpu, containerName: b}}]}"),
                  -EINVAL, "no container is named \"b\"" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                Payload payload;
                Error error;

                expect_int(c->spec, build(&arena, c->spec, &payload, &error), c->result);
                expect_message(&error, AT("volume \"v\": %s", c->message));
        }
}

static void test_size_is_bounded(void **state) {
        _cleanup_free_ char *json = text_repeat("{'data': {'a': '", "x", MIB, "'}}"),
                            *spec = text_repeat(
                                    ONE_CONTAINER("") "volumes: [{name: v, projected: {sources: [",
                                    "{configMap: {name: other}}, ", 64, "]}}]");
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_(fake_done) Fake fake = {};
        Payload payload;
        Error error;

        fake_init(&fake, pod_from_spec(spec));
        data_object_free(fake.other);
        fake.other = data_object_from_text(OBJECT_CONFIG_MAP, json);
        assert_int_equal(payload_build(&arena, &fake.objects, fake.spec->volumes.items, &payload, &error),
                         -EFBIG);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_files),
                cmocka_unit_test(test_data_may_hold_nuls),
                cmocka_unit_test(test_failures),
                cmocka_unit_test(test_size_is_bounded),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
