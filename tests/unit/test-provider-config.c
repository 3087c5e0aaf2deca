/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/provider-config.h"
#include "scratch.h"

#define V1 "apiVersion: credentialprovider.kubelet.k8s.io/v1, "
#define BASE "name: one, " V1 "defaultCacheDuration: 1m, "
#define VALID BASE "matchImages: [a.example], "
#define TOKEN(fields) "tokenAttributes: {serviceAccountTokenAudience: a, " fields "}"

static void write_config(const char *path, const char *provider) {
        _cleanup_free_ char *text = text_printf(
                "apiVersion: kubelet.config.k8s.io/v1\nkind: CredentialProviderConfig\nproviders: [{%s}]\n",
                provider);

        assert_int_equal(file_replace(FILE_PATH("./%s", path), text), 0);
}

static void test_directory_is_merged_in_order(void **state) {
        _cleanup_(provider_config_freep) ProviderConfig *config = NULL;
        _cleanup_(problems_done) Problems problems = {};

        make_directory("d/sub.yaml", 0755);
        make_empty_file("d/notes.txt", 0644);
        make_empty_file("one", 0755);
        write_config("d/b.yml", VALID);
        write_config("d/a.yaml",
                     "name: two, " V1
                     "defaultCacheDuration: 0s, matchImages: ['*.dkr.*.example', 'r.example:5000/team']");

        config = provider_config_load("d", ".", &problems);
        expect_problem_count(&problems, 1);
        expect_problem(&problems, SEVERITY_REFUSAL, "", 0,
                       "d/a.yaml:3: providers[0].name: ./two cannot be run");
        assert_int_equal(config->providers.count, 2);
        expect_text("program", config->providers.items[1].program, "./one");

        assert_true(credential_provider_matches(config->providers.items, "1.dkr.eu.example/app"));
        assert_true(credential_provider_matches(config->providers.items, "r.example:5000/team/app"));
        assert_false(credential_provider_matches(config->providers.items, "a.1.dkr.eu.example/app"));
        assert_false(credential_provider_matches(config->providers.items, "r.example/team/app"));
        assert_false(credential_provider_matches(config->providers.items, "r.example:5000/other"));

        write_config("d/c.json", VALID);
        assert_null(provider_config_load("d", ".", &problems));
        expect_problem(&problems, SEVERITY_ERROR, "", 0, "d/c.json:3: providers[0].name: another provider");
}

static void expect_error(const char *path, const char *bin_dir, const char *words) {
        _cleanup_(problems_done) Problems problems = {};

        assert_null(provider_config_load(path, bin_dir, &problems));
        expect_problem(&problems, SEVERITY_ERROR, "", 0, words);
        FOREACH_ITEM(problem, problems)
                assert_null(strstr(problem->message, "hushhush"));
}

static void test_errors(void **state) {
        static const struct {
                const char *provider, *words;
        } cases[] = {
                { "", "config:3: providers[0].name: required" },
                { "", "defaultCacheDuration: required" },
                { "", "apiVersion: required" },
                { BASE, "matchImages: required" },
                { "name: ../sh", "name: not a file's name" },
                { "apiVersion: v2", "apiVersion: not supported" },
                { "defaultCacheDuration: -1m", "defaultCacheDuration: " },
                { BASE "matchImages: ['a.example:*']", "matchImages[0]: not a pattern" },
                { VALID "env: [{value: hushhush}]", "env[0].name: not a variable's name" },
                { VALID "env: [{name: A, value: x,hushhush}]", "unknown field" },
                { VALID "env: *hushhush", "not valid YAML" },
                { VALID TOKEN("requireServiceAccount: true"), "cacheType: required" },
                { VALID TOKEN("cacheType: Token"), "requireServiceAccount: required" },
                { VALID TOKEN("requireServiceAccount: false, requiredServiceAccountAnnotationKeys: [a]"),
                  "set requireServiceAccount to true" },
                { VALID TOKEN(
                          "requiredServiceAccountAnnotationKeys: [a], optionalServiceAccountAnnotationKeys: [a]"),
                  "is also required" },
                { "apiVersion: credentialprovider.kubelet.k8s.io/v1beta1, " TOKEN(""),
                  "tokenAttributes: needs apiVersion" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                write_config("config", c->provider);
                expect_error("config", ".", c->words);
        }

        write_config("config", VALID);
        expect_error("config", NULL, "set --image-credential-provider-bin-dir");
        expect_error("absent", ".", "absent: ");
        make_directory("empty", 0755);
        expect_error("empty", ".", "empty: has no provider");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_directory_is_merged_in_order),
                IN_SCRATCH_DIRECTORY(test_errors),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
