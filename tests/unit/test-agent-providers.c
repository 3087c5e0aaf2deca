/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Image credential providers. */
#include "fake-child.h"
#include "fake-node.h"

#define PROVIDER_V1 "credentialprovider.kubelet.k8s.io/v1"
#define PULLS(image) "containers: [{name: app, imagePullPolicy: Always, image: '" image "'}], "
#define PRIVATE PULLS("private.example/app:1")
#define RESPONSE(key_type, password, members)                                       \
        "{\"kind\": \"CredentialProviderResponse\", \"apiVersion\": \"" PROVIDER_V1 \
        "\", \"cacheKeyType\": \"" key_type "\", " members                          \
        "\"auth\": {\"*.example\": {\"username\": \"u\", \"password\": \"" password "\"}}}"
#define TOKEN_ATTRIBUTES(cache_type)                                                                                   \
        "tokenAttributes: {serviceAccountTokenAudience: registry, requireServiceAccount: true, cacheType: " cache_type \
        ", requiredServiceAccountAnnotationKeys: [role], optionalServiceAccountAnnotationKeys: [extra, absent]}"
#define WAITING "status.containerStatuses.app.state.waiting.message"

/* For an agent that runs already. */
static void use_provider(const char *fields, const char *output) {
        Config *config = (Config *) agent.node.config;

        config->credential_provider_config = "/etc/providers.yaml";
        config->credential_provider_dir = "/opt";
        write_file(
                config->credential_provider_config,
                TEXT("{apiVersion: kubelet.config.k8s.io/v1, kind: CredentialProviderConfig, providers: [{name: login, "
                     "apiVersion: " PROVIDER_V1
                     ", matchImages: ['*.example'], defaultCacheDuration: 10m, %s}]}",
                     fields));
        fake_child = (FakeChild){ output };
}

static void run_pod(const char *name, const char *spec) {
        apply_pod(name, spec);
        run_for(2);
}

static void test_concurrent_pulls_share_a_run(void) {
        start_agent("");
        use_provider("args: [get], env: [{name: A, value: b}]",
                     RESPONSE("Image", "correct", "\"cacheDuration\": \"0s\", "));
        apply_pod("one", PRIVATE);
        run_pod("two", PULLS("private.example/app:2"));
        expect_pod("one", "Running: app=Ready");
        expect_pod("two", "Running: app=Ready");
        expect_int("runs", fake_child.n_runs, 1);
        expect_text("command", fake_child.command, "[[\"/opt/login\",\"get\"],{\"A\":\"b\"}]");
        expect_text("input", fake_child.input,
                    "{\"kind\":\"CredentialProviderRequest\",\"apiVersion\":\"" PROVIDER_V1
                    "\",\"image\":\"private.example/app\"}\n");

        run_pod("public", APP());
        expect_int("runs for another registry", fake_child.n_runs, 1);
        run_pod("three", PRIVATE);
        expect_int("runs without a cache", fake_child.n_runs, 2);
}

static void check_cache(const char *response, unsigned runs) {
        start_agent("");
        use_provider("", response);
        run_pod("first", PRIVATE);
        run_pod("same-image", PRIVATE);
        run_pod("same-registry", PULLS("private.example/other:1"));
        run_pod("other-registry", PULLS("other.example/app:1"));
        expect_pod("same-image", "Running: app=Ready");
        expect_pod("same-registry", "Running: app=Ready");
        expect_int("runs", fake_child.n_runs, runs);

        run_for(600);
        run_pod("late", PRIVATE);
        expect_int("runs after the expiry", fake_child.n_runs, runs + 1);
}

static void test_cache_by_image(void) {
        check_cache(RESPONSE("Image", "correct", ""), 3);
}

static void test_cache_by_registry(void) {
        check_cache(RESPONSE("Registry", "correct", ""), 2);
}

static void test_global_cache(void) {
        check_cache(RESPONSE("Global", "correct", ""), 1);
}

#define PULL_SECRET(name, password)                                                                 \
        POLICY("v1", "Secret", name,                                                                \
               "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "             \
               "'{\"auths\": {\"private.example\": {\"username\": \"u\", \"password\": \"" password \
               "\"}}}'}")

static void test_pull_secrets_come_first(void) {
        start_agent("");
        use_provider("", RESPONSE("Image", "correct", ""));
        apply_file("secrets", PULL_SECRET("old", "wrong") PULL_SECRET("new", "correct"));
        run_pod("own", "imagePullSecrets: [{name: new}], " PRIVATE);
        expect_pod("own", "Running: app=Ready");
        expect_int("runs", fake_child.n_runs, 0);

        fake_calls_clear();
        run_pod("stale", "imagePullSecrets: [{name: old}], " PRIVATE);
        expect_pod("stale", "Running: app=Ready");
        expect_calls("PullImage", "private.example/app:1 private.example/app:1");
}

static void test_hung_provider_blocks_nothing_else(void) {
        start_agent("serializeImagePulls: true");
        use_provider("", NULL);
        run_pod("stuck", PRIVATE);
        run_pod("deleted", PRIVATE);
        run_pod("public", APP());
        expect_pod("public", "Running: app=Ready");
        remove_file("deleted");
        assert_null(get_pod("deleted"));

        run_for(55);
        expect_pod("stuck", "Pending: app=ErrImagePull");
        expect_contains(json_at(get_pod("stuck"), WAITING), "the credential provider login did not end");

        fake_child.output = RESPONSE("Image", "correct", "");
        run_for(15);
        expect_pod("stuck", "Running: app=Ready");
}

static void test_bad_responses_are_explained_and_not_quoted(void) {
        static const struct {
                const char *output, *words;
        } cases[] = {
                { "hush", "did not print a CredentialProviderResponse" },
                { "{\"kind\": \"CredentialProviderResponse\", \"apiVersion\": \"hush\"}",
                  "an apiVersion other than" },
                { RESPONSE("hush", "hush", ""), "a cacheKeyType other than" },
                { RESPONSE("Image", "hush", "\"cacheDuration\": \"hush\", "), "not a duration" },
                { RESPONSE("Image", "hush\"}, \"a\": {\"password\": 1, \"b\": \"", ""),
                  "not a username and a password" },
        };

        start_agent("");
        FOREACH_ITEM(c, CASES(cases)) {
                use_provider("", c->output);
                run_pod("web", PRIVATE);
                expect_contains(json_at(get_pod("web"), WAITING), c->words);
                assert_null(strstr(json_at(get_pod("web"), "status"), "hush"));
                remove_file("web");
        }
        assert_null(strstr(agent_log(), "hush"));

        /* An image that needs no credential is pulled all the same. */
        run_pod("open", PULLS("open.example/app:1"));
        expect_pod("open", "Running: app=Ready");
}

static void test_broken_configuration(void) {
        start_agent("");
        use_provider("args: 1", RESPONSE("Image", "correct", ""));
        run_pod("web", PRIVATE);
        expect_contains(json_at(get_pod("web"), WAITING), "credential providers are misconfigured");
        expect_contains(agent_log(), "/etc/providers.yaml:1: providers[0].args: expected a list");

        use_provider("", RESPONSE("Image", "correct", ""));
        run_for(15);
        expect_pod("web", "Running: app=Ready");
}

static void add_account(const char *name, const char *annotations) {
        cluster_apply(TEXT("serviceaccounts/%s", name),
                      TEXT("metadata: {namespace: default, name: %s, uid: uid-%s, annotations: {%s}}", name,
                           name, annotations));
}

static void run_assigned_pod(const char *name, const char *account) {
        cluster_add_pod(name, TEXT("serviceAccountName: '%s', " PRIVATE, account));
        run_for(5);
}

static void test_cache_by_service_account(void) {
        start_agent_in_cluster("");
        use_provider(TOKEN_ATTRIBUTES("ServiceAccount"), RESPONSE("Global", "correct", ""));
        add_account("builder", "role: r, extra: e, unasked: u");
        add_account("other", "role: r, extra: e");
        add_account("plain", "");

        run_assigned_pod("one", "builder");
        expect_pod("one", "Running: app=Ready");
        expect_contains(fake_child.input, "\"serviceAccountToken\":\"token of ");
        expect_contains(fake_child.input, "\"serviceAccountAnnotations\":{\"role\":\"r\",\"extra\":\"e\"}}");
        run_assigned_pod("two", "builder");
        expect_pod("two", "Running: app=Ready");
        expect_int("runs", fake_child.n_runs, 1);

        run_assigned_pod("unannotated", "plain");
        run_assigned_pod("anonymous", "");
        expect_pod("unannotated", "Pending: app=ErrImagePull");
        expect_pod("anonymous", "Pending: app=ErrImagePull");
        expect_int("runs", fake_child.n_runs, 1);

        run_assigned_pod("three", "other");
        expect_int("runs for another account", fake_child.n_runs, 2);
        assert_null(strstr(agent_log(), "token of 2"));
}

static void test_cache_by_token(void) {
        start_agent_in_cluster("");
        use_provider(TOKEN_ATTRIBUTES("Token"), RESPONSE("Global", "correct", ""));
        add_account("builder", "role: r");
        cluster_add_pod("one",
                        "serviceAccountName: builder, containers: [{name: a, image: private.example/a}], "
                        "initContainers: [{name: b, image: private.example/b, " EXITS(0, 1) "}]");
        run_for(10);
        expect_pod("one", "Running: b=Completed a=Ready");

        unsigned runs = fake_child.n_runs;
        run_assigned_pod("two", "builder");
        expect_int("runs for another pod", fake_child.n_runs, runs + 1);

        /* A restart pulls again, with the pod's cached response. */
        fake_calls_clear();
        container_exit("two/app", 1);
        run_for(30);
        expect_calls("PullImage", "private.example/app:1");
        expect_int("runs for the same pod", fake_child.n_runs, runs + 1);
}

static void test_cached_response_serves_a_restart_in_an_outage(void) {
        start_agent_in_cluster("");
        use_provider(TOKEN_ATTRIBUTES("ServiceAccount"), RESPONSE("Global", "correct", ""));
        add_account("builder", "role: r");
        run_assigned_pod("web", "builder");

        fake_cluster_set_up(false);
        for (int restart = 1; restart <= 2; restart++) {
                container_exit("web/app", 1);
                run_for(25);
                expect_pod("web", TEXT("Running: app=Ready(%i)", restart));
        }
        expect_int("runs", fake_child.n_runs, 1);
}

static void test_token_as_password_needs_its_own_cache(void) {
        start_agent_in_cluster("");
        run_for((double) (USEC_PER_SEC - clock_realtime() % USEC_PER_SEC) / USEC_PER_SEC);
        use_provider(TOKEN_ATTRIBUTES("ServiceAccount"),
                     TEXT(RESPONSE("Global", "token of %s", ""), timestamp_format(clock_realtime()).text));
        add_account("builder", "role: r");
        run_assigned_pod("web", "builder");
        expect_contains(json_at(get_pod("web"), WAITING), "needs cacheType Token");
}

static void test_no_token_can_be_had(void) {
        start_agent_in_cluster("");
        use_provider(TOKEN_ATTRIBUTES("Token"), RESPONSE("Global", "correct", ""));
        run_assigned_pod("web", "absent");
        expect_contains(json_at(get_pod("web"), WAITING),
                        "needs a token of service account \"absent\": not found");

        fake_cluster_set_up(false);
        run_for(45);
        expect_contains(json_at(get_pod("web"), WAITING), "the API server does not answer");

        /* The agent stops while the next fetch is under way. */
        run_for(20);
        expect_int("runs", fake_child.n_runs, 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_concurrent_pulls_share_a_run),
                AGENT_TEST(test_cache_by_image),
                AGENT_TEST(test_cache_by_registry),
                AGENT_TEST(test_global_cache),
                AGENT_TEST(test_pull_secrets_come_first),
                AGENT_TEST(test_hung_provider_blocks_nothing_else),
                AGENT_TEST(test_bad_responses_are_explained_and_not_quoted),
                AGENT_TEST(test_broken_configuration),
                AGENT_TEST(test_cache_by_service_account),
                AGENT_TEST(test_cache_by_token),
                AGENT_TEST(test_cached_response_serves_a_restart_in_an_outage),
                AGENT_TEST(test_token_as_password_needs_its_own_cache),
                AGENT_TEST(test_no_token_can_be_had),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
