/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"
#include "helpers.h"
#include "image/node-credentials.h"

#define LOGIN(user) "{\"r.example\": {\"username\": \"" user "\", \"password\": \"hunter2\"}}"
#define AUTHS(user) "{\"auths\": " LOGIN(user) "}"

/* The root directory is the test's own, and the home is below it. */
static const char *users_for(Arena *arena, const char *top, const char *image, Error *problem) {
        RegistryCredentials credentials = { &(RegistryCredential){ "r.example", "pod", "p" }, 1 };
        const char *text = "";

        assert_int_equal(setenv("HOME", arena_printf(arena, "%s/home", top), 1), 0);
        assert_int_equal(node_credentials_append(arena, top, image, &credentials, problem), 0);
        FOREACH_ITEM(credential, credentials)
                text = arena_printf(arena, "%s(%s)", text, credential->username);
        return text;
}

static void test_the_first_usable_file_counts(void **state) {
        /* Each row adds its file to those before. */
        static const struct {
                const char *file, *text, *users, *problem;
        } cases[] = {
                { "home/.dockercfg", LOGIN("a"), "(pod)(a)" },
                { ".dockercfg", LOGIN("b"), "(pod)(b)" },
                { "home/.docker/config.json", AUTHS("c"), "(pod)(c)" },
                { "config.json", AUTHS("d"), "(pod)(d)" },
                { "config.json", "{}", "(pod)" },
                { "config.json", "{\"auths\": hunter2", "(pod)(c)", "config.json is not a JSON object" },
                { "config.json", "{\"auths\": {\"r\": {\"auth\": \"hunter2\"}}}", "(pod)(c)", "in base64" },
        };
        _cleanup_(arena_done) Arena arena = {};
        char top[] = "/tmp/keelet-test-XXXXXX";
        Error problem;

        assert_non_null(mkdtemp(top));
        assert_int_equal(directory_make(arena_printf(&arena, "%s/home/.docker", top), 0700), 0);
        FOREACH_ITEM(c, CASES(cases)) {
                assert_int_equal(file_replace(arena_printf(&arena, "%s/%s", top, c->file), c->text), 0);
                expect_text(c->text, users_for(&arena, top, "r.example/a", &problem), c->users);
                expect_int(c->text,
                           c->problem ? !!strstr(problem.message, c->problem) : isempty(problem.message),
                           true);
                assert_null(strstr(problem.message, "hunter2"));
                expect_text(c->text, users_for(&arena, top, "other.example/a", &problem), "(pod)");
        }
        assert_int_equal(directory_remove(top), 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_first_usable_file_counts),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
