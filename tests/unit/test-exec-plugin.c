/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The API client with real exec plugins, which are shell scripts. */
#include "base/file.h"
#include "fake-api.h"
#include "kube-client/kubeconfig.h"

#define GROUP "client.authentication.k8s.io"
#define USER(version, fields)                   \
        "exec: {apiVersion: " GROUP "/" version \
        ", command: ./plugin, env: [{name: VERSION, value: " version "}], " fields "}"
#define WARNING "cannot be used"

/* The plugin runs the file "script" in the kubeconfig's directory. There, $n counts the runs, and "give"
 * prints an ExecCredential from the members of its status. */
static void write_plugin(const Fake *f, const char *script) {
        static const char plugin[] =
                "#!/bin/sh\n"
                "cd \"${0%/*}\"; echo >>runs; n=$(wc -l <runs)\n"
                "give() { printf '{\"kind\": \"ExecCredential\", \"apiVersion\": \"" GROUP
                "/%s\", \"status\": {%s}}' \"$VERSION\" \"$1\"; }\n"
                "pem() { awk '{ printf \"%s\\\\n\", $0 }' \"$1\"; }\n"
                ". ./script\n";

        (void) file_create(AT("%s/plugin", f->directory), plugin, strlen(plugin), 0755, false);
        fake_write(f, "script", script);
}

#define TOKEN "\\\"token\\\": \\\"hush$n\\\""
#define EXPIRED ", \\\"expirationTimestamp\\\": \\\"2001-01-01T00:00:00Z\\\""
#define GIVE(members) "give \"" members "\"\n"
#define KEY_PAIR(certificate, key)                              \
        "\\\"clientCertificateData\\\": \\\"$(pem " certificate \
        ")\\\", \\\"clientKeyData\\\": \\\"$(pem " key ")\\\""

static void connect_with(Fake *f, const char *script) {
        write_plugin(f, script);
        fake_capture_log(f);
        fake_start_client(f, TLS_CLUSTER, USER("v1", ""));
        api_timing(f->api)->timeout = FAKE_TIMEOUT;
        api_timing(f->api)->plugin_pause = 20 * USEC_PER_MSEC;
        RUN_UNTIL(f, f->changes == 1);
}

typedef struct Call {
        ApiCall *handle;
        int status;
} Call;

static void on_reply(void *userdata, const ApiReply *reply) {
        ((Call *) userdata)->status = reply->status;
}

static void get(Fake *f, Call *call) {
        *call = (Call){};
        assert_int_equal(api_call(f->api, &(ApiRequest){ API_GET, "/x" }, on_reply, call, &call->handle), 0);
}

static void answer(Fake *f, Exchange *exchange, Call *call, int status) {
        fake_answer(exchange, status, "{}");
        RUN_UNTIL(f, !call->handle);
}

static const char *round_trip(Fake *f) {
        Exchange *exchange;
        Call call;

        get(f, &call);
        exchange = fake_next(f);
        answer(f, exchange, &call, 200);
        assert_int_equal(call.status, 200);
        return exchange->headers;
}

static void test_what_the_plugin_is_given(void **state) {
        _cleanup_json_ json_t *info = NULL;
        Fake *f = *state;
        json_t *cluster;

        write_plugin(f, "printf %s \"$KUBERNETES_EXEC_INFO\" >info\n" GIVE("\\\"token\\\": \\\"$1-$2\\\""));
        fake_start_client(f, TLS_CLUSTER ", extensions: [{name: " GROUP "/exec, extension: {a: b}}]",
                          USER("v1beta1", "args: [one, two], provideClusterInfo: true"));
        expect_words(round_trip(f), "Bearer one-two\n");

        info = json_load_file(AT("%s/info", f->directory), 0, NULL);
        cluster = json_object_get(json_object_get(info, "spec"), "cluster");
        expect_text("server", json_get_string(cluster, "server"), AT("https://127.0.0.1:%i", f->port));
        assert_non_null(
                startswith(json_get_string(cluster, "certificate-authority-data"), "LS0tLS1CRUdJTi"));
        (void) json_object_del(cluster, "server");
        (void) json_object_del(cluster, "certificate-authority-data");
        expect_json("info", info,
                    "{'kind': 'ExecCredential', 'apiVersion': '" GROUP "/v1beta1', "
                    "'spec': {'cluster': {'config': {'a': 'b'}}, 'interactive': false}}");
}

static void test_a_token_beside_the_plugin_wins(void **state) {
        _cleanup_(kubeconfig_freep) Kubeconfig *config = NULL;
        Fake *f = *state;

        fake_write_kubeconfig(f, TLS_CLUSTER, USER("v1", ""));
        assert_int_equal(kubeconfig_load(f->kubeconfig, &config, &(Error){}), 0);
        expect_text("command", config->exec_command, AT("%s/./plugin", f->directory));

        fake_start_client(f, TLS_CLUSTER, "token: t, " USER("v1", ""));
        expect_words(round_trip(f), "Bearer t\n");
}

static void test_credential_is_kept_until_the_plugin_changes(void **state) {
        Fake *f = *state;

        connect_with(f, GIVE(TOKEN ", \\\"expirationTimestamp\\\": \\\"2100-01-01T00:00:00Z\\\""));
        api_reload(f->api);
        RUN_UNTIL(f, f->checks == 2);
        expect_words(round_trip(f), "Bearer hush1\n");

        fake_write_kubeconfig(f, TLS_CLUSTER, USER("v1", "args: [new]"));
        api_reload(f->api);
        expect_words(round_trip(f), "Bearer hush2\n");
        assert_int_equal(f->changes, 1);
}

static void test_renewal_keeps_what_is_under_way(void **state) {
        Fake *f = *state;
        Exchange *held;
        Call call;

        connect_with(
                f,
                "if [ -e renew ]; then " GIVE("\\\"token\\\": \\\"renewed\\\"") "elif [ $n = 1 ]; then " GIVE(
                        TOKEN EXPIRED) "else exit 1; fi");
        get(f, &call);
        held = fake_next(f);

        RUN_UNTIL(f, fake_count_logged(f, "Cannot renew") > 0);
        expect_words(round_trip(f), "Bearer hush1\n");
        fake_write(f, "renew", "");
        RUN_UNTIL(f, strstr(f->check->headers, "Bearer renewed\n"));

        answer(f, held, &call, 200);
        assert_int_equal(call.status, 200);
        assert_int_equal(f->changes, 1);
        assert_int_equal(f->connections.count, 1);
        assert_int_equal(fake_count_logged(f, "Cannot renew"), 1);
}

/* Has the server reject a call, and the health check that follows. Later checks pass. */
static void reject(Fake *f) {
        int checks = f->checks;
        Call call;

        f->check_status = 401;
        get(f, &call);
        fake_answer(fake_next(f), 401, "{}");
        RUN_UNTIL(f, f->checks > checks);
        f->check_status = 200;
        RUN_UNTIL(f, !call.handle);
}

static void test_401_runs_the_plugin_without_an_outage(void **state) {
        Fake *f = *state;

        connect_with(f, GIVE(TOKEN));
        reject(f);
        RUN_UNTIL(f, strstr(f->check->headers, "Bearer hush2\n"));
        expect_words(round_trip(f), "Bearer hush2\n");
        assert_int_equal(f->changes, 1);
        assert_int_equal(fake_count_logged(f, WARNING), 0);
}

static void test_plugin_hangs_after_a_401(void **state) {
        Fake *f = *state;

        connect_with(f, GIVE(TOKEN));
        write_plugin(f, "sleep 600");
        api_timing(f->api)->timeout = USEC_PER_SEC;
        api_timing(f->api)->plugin_timeout = 2 * USEC_PER_SEC;
        reject(f);
        RUN_UNTIL(f, !api_is_up(f->api));
        expect_words(api_problem(f->api), "plugin has not answered yet");
        write_plugin(f, GIVE(TOKEN));
        RUN_UNTIL(f, strstr(strempty(api_problem(f->api)), "plugin did not end within 2s"));

        api_timing(f->api)->timeout = api_timing(f->api)->plugin_timeout = FAKE_TIMEOUT;
        expect_words(round_trip(f), "Bearer hush3\n");
}

static void test_new_credentials_are_rejected_too(void **state) {
        Fake *f = *state;

        write_plugin(f, GIVE(TOKEN));
        fake_capture_log(f);
        f->check_status = 401;
        fake_start_client(f, TLS_CLUSTER, USER("v1", ""));
        RUN_UNTIL(f, f->checks == 3);
        expect_words(f->check->headers, "Bearer hush3\n");
        expect_words(api_problem(f->api), "rejects the credential from the plugin");
        assert_int_equal(fake_count_logged(f, WARNING), 1);
        assert_int_equal(fake_count_logged(f, "hush"), 0);
}

static void test_new_certificate_makes_a_new_connection(void **state) {
        Fake *f = *state;

        connect_with(f, GIVE(KEY_PAIR("expired.pem", "expired.pem")));
        assert_true(f->saw_certificate);
        RUN_UNTIL(f, f->checks >= 2);
        assert_int_equal(f->connections.count, 1);

        write_plugin(f, GIVE(KEY_PAIR("client.crt", "client.key")));
        RUN_UNTIL(f, f->connections.count == 2);
        assert_null(strstr(round_trip(f), "authorization"));
        assert_int_equal(f->changes, 1);
}

static void test_faults_are_explained_and_not_quoted(void **state) {
        static const struct {
                const char *script, *words;
        } cases[] = {
                { "echo hush; echo hush >&2; exit 7", "plugin exited with status 7; run it by hand" },
                { "echo hush", "did not print an ExecCredential" },
                { "yes hush", "printed more than 1 MiB" },
                { "VERSION=hush; " GIVE(TOKEN), "an apiVersion other than" },
                { GIVE(""), "neither a token nor a client certificate" },
                { GIVE("\\\"token\\\": \\\"hush\\\\r\\\\nX: y\\\""), "a token that is not one word" },
                { GIVE(TOKEN ", \\\"expirationTimestamp\\\": \\\"hush\\\""), "not an RFC 3339 time" },
                { GIVE("\\\"clientKeyData\\\": \\\"hush\\\""), "only one of" },
                { GIVE(KEY_PAIR("client.key", "client.key")), "not a certificate" },
                { GIVE(KEY_PAIR("client.crt", "server.pem")), "not the certificate's key" },
        };
        Fake *f = *state;

        fake_capture_log(f);
        fake_start_client(f, TLS_CLUSTER, USER("v1", "installHint: ask for it"));
        RUN_UNTIL(f, api_problem(f->api));
        expect_words(api_problem(f->api), "cannot be run: No such file or directory; ask for it");

        FOREACH_ITEM(c, CASES(cases)) {
                write_plugin(f, c->script);
                RUN_UNTIL(f, strstr(api_problem(f->api), c->words));
                assert_null(strstr(api_problem(f->api), "hush"));
        }
        assert_int_equal(f->checks, 0);
        assert_int_equal(fake_count_logged(f, "hush"), 0);

        write_plugin(f, GIVE(TOKEN));
        round_trip(f);
}

/* What bootstrapping writes has the certificate in place of the plugin. */
static void test_bootstrap_kubeconfig(void **state) {
        _cleanup_(kubeconfig_freep) Kubeconfig *config = NULL;
        Fake *f = *state;
        const FilePath written = file_path("%s/written", f->directory);

        fake_write_kubeconfig(f, TLS_CLUSTER, USER("v1", ""));
        assert_int_equal(kubeconfig_write_for(f->kubeconfig, written.text, AT("%s/client.pem", f->directory),
                                              &(Error){}),
                         0);
        assert_int_equal(kubeconfig_load(written.text, &config, &(Error){}), 0);
        assert_true(config->certificate && !config->exec_command);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                FAKE_TEST(test_what_the_plugin_is_given),
                FAKE_TEST(test_a_token_beside_the_plugin_wins),
                FAKE_TEST(test_credential_is_kept_until_the_plugin_changes),
                FAKE_TEST(test_renewal_keeps_what_is_under_way),
                FAKE_TEST(test_401_runs_the_plugin_without_an_outage),
                FAKE_TEST(test_plugin_hangs_after_a_401),
                FAKE_TEST(test_new_credentials_are_rejected_too),
                FAKE_TEST(test_new_certificate_makes_a_new_connection),
                FAKE_TEST(test_faults_are_explained_and_not_quoted),
                FAKE_TEST(test_bootstrap_kubeconfig),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
