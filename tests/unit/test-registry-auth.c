/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "image/registry-auth.h"

#define AUTHS(entries) "{'auths': {" entries "}}"
#define LOGIN(key, user) "'" key "': {'username': '" user "', 'password': 'p'}"

/* The JSON has ' in place of ". */
static DataObject *secret_of_type(Arena *arena, const char *type, const char *key, const char *json) {
        DataObject *secret = arena_new(arena, DataObject, 1);
        DataItem *item = arena_new(arena, DataItem, 1);
        char *data = arena_strdup(arena, json);

        for (char *p = data; (p = strchr(p, '\''));)
                *p = '"';
        *item = (DataItem){ .key = key, .data = data, .size = strlen(data) };
        *secret = (DataObject){ .type = type, .items = { item, 1 } };
        return secret;
}

static DataObject *secret_new(Arena *arena, const char *json) {
        return secret_of_type(arena, "kubernetes.io/dockerconfigjson", ".dockerconfigjson", json);
}

/* "(USER PASSWORD)" for each credential. */
static const char *look_up(Arena *arena, const DataObject *first, const DataObject *second,
                           const char *image, Error *problem) {
        RegistryCredentials credentials;
        const char *text = "";

        *problem = (Error){ "stale" };
        assert_int_equal(registry_credentials(arena, (const DataObject *[]){ first, second }, 2, image,
                                              &credentials, problem),
                         0);
        FOREACH_ITEM(credential, credentials)
                text = arena_printf(arena, "%s(%s %s)", text, credential->username, credential->password);
        return text;
}

static void test_matching(void **state) {
        static const struct {
                const char *key, *image;
                bool matches;
        } cases[] = {
                { "r.example", "r.example/a:1", true },
                { "https://r.example/", "r.example/a@sha256:00", true },
                { "http://r.example/v2/", "r.example/a", true },
                { "r.example/v1/team", "r.example/team/a", true },
                { "r.example/v1", "r.example/a", false },
                { "r.example/team", "r.example/other/a", false },
                { "r.example/team", "r.example/team2/a", true },
                { "r.example/team/", "r.example/team2/a", false },
                { "r.example/a:1", "r.example/a:1", false },
                { "r.example", "r.example.org/a", false },
                { "r.example", "r.examples/a", false },
                { "r.example", "x.r.example/a", false },
                { "r.example", "x.example/r.example/a", false },
                { "r.example", "r.example", false },
                { "r.example", "r.example:5000", false },
                { "r.example", "r.example@x.example/a", false },
                { "r.example", "r.example:5000/a", false },
                { "r.example:5000", "r.example/a", false },
                { "r.example:5000", "r.example:5000/a:1", true },
                { "r.example:*", "r.example:5000/a", false },
                { "*.example", "r.example/a", true },
                { "r*.*", "r1.example/a", true },
                { "*.example", "x.r.example/a", false },
                { "r.*", "r.example:5000/a", false },
                { "r.example/*", "r.example/a", false },
                { "*", "r.example/a", false },
                { "?.example", "r.example/a", false },
                { "", "r.example/a", false },
                { "[::1]:5000", "[::1]:5000/a", true },
                { "[::1]:5000", "1:5000/a", false },
                { "[::1]", "[::1]/a", true },
                { "localhost", "localhost/a", true },
                { "team", "team/a", false },
                { "https://index.docker.io/v1/", "nginx:1.27", true },
                { "https://index.docker.io/v1/", "team/a", true },
                { "https://index.docker.io/v1/", "docker.io/team/a", true },
                { "https://index.docker.io/v1/", "index.docker.io/team/a", true },
                { "https://index.docker.io/v1/", "r.example/a", false },
                { "https://index.docker.io/v1/", "docker.io.example/a", false },
                { "https://index.docker.io/v1/", "registry:5000/a", false },
                { "https://index.docker.io/v1/", "localhost/a", false }, /* the kubelet says yes */
                { "https://index.docker.io/v1/", "Registry/a", false },  /* likewise */
                { "docker.io", "nginx", true },
                { "docker.io/library", "docker.io/nginx", true },
                { "docker.io/library", "team/a", false },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                const DataObject *secret =
                        secret_new(&arena, arena_printf(&arena, AUTHS(LOGIN("%s", "u")), c->key));
                const char *label = arena_printf(&arena, "%s for %s", c->key, c->image);
                Error problem;

                expect_text(label, look_up(&arena, secret, NULL, c->image, &problem),
                            c->matches ? "(u p)" : "");
                expect_text(label, problem.message, "");
        }
}

static void test_order(void **state) {
        static const struct {
                const char *image, *found;
        } cases[] = {
                { "r.example/team/a", "(team p)(first p)(second p)(glob p)" },
                { "r.example/a", "(first p)(second p)(glob p)" },
                { "team/a", "(hub-team p)" },
                { "nginx", "(hub p)" },
        };
        _cleanup_(arena_done) Arena arena = {};
        const DataObject *first =
                secret_new(&arena, AUTHS(LOGIN("*.example", "glob") "," LOGIN(
                                           "r.example", "first") "," LOGIN("index.docker.io", "hub")));
        const DataObject *second = secret_of_type(
                &arena, "kubernetes.io/dockercfg", ".dockercfg",
                "{" LOGIN("https://r.example", "second") "," LOGIN("r.example/team", "team") "," LOGIN(
                        "docker.io/team", "hub-team") "}");
        Error problem;

        FOREACH_ITEM(c, CASES(cases))
                expect_text(c->image, look_up(&arena, first, second, c->image, &problem), c->found);
}

static void test_entries(void **state) {
        static const struct {
                const char *json, *found;
        } cases[] = {
                { "{}", "" },
                { AUTHS("'r.example': {}"), "( )" },
                { AUTHS("'r.example': {'auth': 'dTpwOnE=', 'username': 'x', 'password': 'y'}"), "(u p:q)" },
                { AUTHS("'r.example': {'auth': 'dTpwcQ'}"), "(u pq)" },
                { AUTHS("'r.example': {'auth': 'dTpw\\ncQ==\\n'}"), "(u pq)" },
                { AUTHS("'r.example': {'auth': '', 'username': 'u', 'password': null}"), "(u )" },
                { "{'Auths': {'r.example': {'Username': 'u', 'Password': 'p'}}}", "(u p)" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                Error problem;

                expect_text(c->json,
                            look_up(&arena, NULL, secret_new(&arena, c->json), "r.example/a", &problem),
                            c->found);
                expect_text(c->json, problem.message, "");
        }
}

static void test_malformed(void **state) {
        static const struct {
                const char *json, *words, *type, *key;
        } cases[] = {
                { "{}", "its type", .type = "hunter2" },
                { "{}", "no key .dockerconfigjson", .key = "hunter2" },
                { "", "not a JSON object" },
                { "{'auths': hunter2", "not a JSON object" },
                { "['hunter2']", "not a JSON object" },
                { "{'auths': 'hunter2'}", "\"auths\"" },
                { AUTHS(LOGIN("r.example", "u") ", 'hunter2': 'hunter2'"), "entry" },
                { AUTHS("'hunter2': {'password': ['hunter2']}"), "not a string" },
                { AUTHS("'r.example': {'auth': 'hunter2!'}"), "base64" },
                { AUTHS("'r.example': {'auth': 'dTpw-hunter2'}"), "base64" },
                { AUTHS("'r.example': {'auth': 'dTpwc'}"), "base64" },
                { AUTHS("'r.example': {'auth': '===='}"), "base64" },
                { AUTHS("'r.example': {'auth': 'aHVudGVyMg=='}"), "base64" }, /* no colon */
                { AUTHS("'r.example': {'auth': 'dTpwAHE='}"), "base64" },     /* a NUL */
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                const DataObject *bad = secret_of_type(&arena, c->type ?: "kubernetes.io/dockerconfigjson",
                                                       c->key ?: ".dockerconfigjson", c->json);
                const DataObject *good = secret_new(&arena, AUTHS(LOGIN("r.example", "good")));
                Error problem;

                expect_text(c->json, look_up(&arena, bad, good, "r.example/a", &problem), "(good p)");
                if (!startswith(problem.message, "pull secret 1 of 2 ") ||
                    !strstr(problem.message, c->words) || strstr(problem.message, "hunter2"))
                        fail_msg("%s: %s", c->json, problem.message);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_matching),
                cmocka_unit_test(test_order),
                cmocka_unit_test(test_entries),
                cmocka_unit_test(test_malformed),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
