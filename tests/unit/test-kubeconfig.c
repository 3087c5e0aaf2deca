/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Nothing here connects to anything. "hush" stands for a secret. */
#include "base/file.h"
#include "fake-api.h"
#include "kube-client/kubeconfig.h"

#define EXEC_V1 "apiVersion: client.authentication.k8s.io/v1, "
#define SERVER "server: 'https://api.test'"

static Kubeconfig *load(const Fake *f) {
        Kubeconfig *config = NULL;
        Error error;

        if (kubeconfig_load(f->kubeconfig, &config, &error) < 0)
                fail_msg("%s", error.message);
        return config;
}

static void expect_error(const Fake *f, const char *words) {
        Kubeconfig *config;
        Error error;

        assert_true(kubeconfig_load(f->kubeconfig, &config, &error) < 0);
        expect_words(error.message, f->kubeconfig);
        expect_words(error.message, words);
        assert_null(strstr(error.message, "hush"));
}

static char *base64_of(const Fake *f, const char *name) {
        _cleanup_free_ char *text = NULL;
        gnutls_datum_t encoded;
        size_t size;

        assert_int_equal(file_read(AT("%s/%s", f->directory, name), MIB, &text, &size), 0);
        assert_int_equal(gnutls_base64_encode2(&(gnutls_datum_t){ (unsigned char *) text, size }, &encoded),
                         0);
        return (char *) encoded.data;
}

static void test_data_equals_files(void **state) {
        Fake *f = *state;
        _cleanup_(kubeconfig_freep) Kubeconfig *files = NULL, *data = NULL, *other = NULL;
        _cleanup_free_ char *ca = base64_of(f, "ca.crt"), *crt = base64_of(f, "client.crt"),
                            *key = base64_of(f, "client.key");
        _cleanup_free_ char *json = text_printf(
                "{\"current-context\": \"x\", \"preferences\": {},"
                "\"contexts\": [{\"name\": \"x\", \"context\": {\"cluster\": \"c\", \"user\": \"u\"}}],"
                "\"clusters\": [{\"name\": \"unused\", \"cluster\": {\"insecure-skip-tls-verify\": true}},"
                "{\"name\": \"c\", \"cluster\": {\"server\": \"https://api.test/\", \"certificate-authority-data\": \"%s\"}}],"
                "\"users\": [{\"name\": \"unused\", \"user\": {\"exec\": {}}},"
                "{\"name\": \"u\", \"user\": {\"client-certificate-data\": \"%s\", \"client-key-data\": \"%s\"}}]}",
                ca, crt, key);

        fake_write(f, "kubeconfig", json);
        data = load(f);
        assert_string_equal(data->endpoint.server, "https://api.test");
        assert_string_equal(data->endpoint.authority, "api.test:443");
        assert_true(data->validity.until > clock_realtime());

        fake_write_kubeconfig(f, SERVER ", certificate-authority: ca.crt",
                              AT("client-certificate: client.crt, client-key: %s/client.key", f->directory));
        files = load(f);
        assert_true(kubeconfig_same_connection(files, data));

        fake_write_kubeconfig(f, SERVER ", certificate-authority: ca.crt",
                              "client-certificate: expired.pem, client-key: expired.pem");
        other = load(f);
        assert_false(kubeconfig_same_connection(files, other));
}

static void test_bad_fields(void **state) {
        static const struct {
                const char *cluster, *user, *words;
        } cases[] = {
                { "", "", ":3: clusters[0].cluster.server: not a server's URL" },
                { "server: 'api.test:6443'", "", "server: not a server's URL" },
                { "server: 'https://api.test?hush'", "", "server: not a server's URL" },
                { "server: 'https://u:hush@api.test'", "", "server: keelet does not do basic" },
                { "server: 'http://api.test'", "", "only on loopback" },
                { "server: 'http://127.0.0.1.test'", "", "only on loopback" },
                { "server: 'http://[::1]', proxy-url: 'http://p.test'", "",
                  "proxy-url: the proxy could read" },
                { SERVER ", proxy-url: 'ftp://u:hush@p.test'", "", "proxy-url: not a proxy's URL" },
                { SERVER ", proxy-url: 'http://hush:1/hush@p.test'", "", "proxy-url: not a proxy's URL" },
                { SERVER ", tls-server-name: 'a b'", "", "tls-server-name: not a host name" },
                { SERVER ", insecure-skip-tls-verify: true", "", "always verifies" },
                { SERVER ", certificate-authority: nowhere", "", "No such file" },
                { SERVER ", certificate-authority: ca.key", "",
                  "certificate-authority: holds no certificate" },
                { SERVER ", certificate-authority-data: 'hush!'", "", "authority-data: not base64" },
                { SERVER, "exec: {command: hush}", ":4: users[0].user.exec.apiVersion: missing" },
                { SERVER, "exec: {command: x, apiVersion: hush}", "exec.apiVersion: not supported" },
                { SERVER, "exec: {" EXEC_V1 "}", "exec.command: missing" },
                { SERVER, "exec: {" EXEC_V1 "command: x, interactiveMode: Always}", "has no terminal" },
                { SERVER, "exec: {" EXEC_V1 "command: x, env: [{value: hush}]}", "exec.env[0].name: not a" },
                { SERVER, "auth-provider: {name: hush}", "credential plugins" },
                { SERVER, "password: hush", "basic authentication" },
                { SERVER, "as-groups: [hush]", "impersonation" },
                { SERVER, "client-key: client.key", "client-certificate: missing" },
                { SERVER, "client-certificate: client.crt", "client-key: missing" },
                { SERVER, "client-certificate: client.crt, client-key: hush", "client-key: the file" },
                { SERVER, "client-certificate: client.crt, client-key: ca.key", "of another certificate" },
                { SERVER, "token: \"hush\\nX: y\"", "token: not a token" },
                { SERVER, "token: [hush]", "token: expected text" },
                { SERVER, "tokenFile: ca.key", "must hold one token" },
                { SERVER, "token: *hush", ":4: not valid YAML" },
                { SERVER, "hush, hush", ":4: not valid YAML" },
                { SERVER, "token: 'hush", "not valid YAML" },
        };
        Fake *f = *state;

        FOREACH_ITEM(c, CASES(cases)) {
                fake_write_kubeconfig(f, c->cluster, c->user);
                expect_error(f, c->words);
        }
}

static void test_bad_files(void **state) {
        static const struct {
                const char *text, *words;
        } cases[] = {
                { "", "not a kubeconfig" },
                { "hush", "not an object" },
                { "hush: 1\n---\nhush: 2", "a second document" },
                { "hush: 1\n---\nhush: *hush", ":3: not valid YAML" },
                { "hush: 1", "current-context: missing" },
                { "current-context: x", "current-context: nothing has this name" },
                { "current-context: x\ncontexts: [{name: x}]", "contexts[0].context.cluster: missing" },
        };
        Fake *f = *state;

        expect_error(f, "No such file");
        FOREACH_ITEM(c, CASES(cases)) {
                fake_write(f, "kubeconfig", c->text);
                expect_error(f, c->words);
        }
}

static void test_proxy_choice(void **state) {
        static const struct {
                const char *cluster, *no_proxy, *proxy;
        } cases[] = {
                { SERVER, "", "http://env.test:80" },
                { SERVER, "pi.test,.api.test,api.test:1,10.0.0.0/8", "http://env.test:80" },
                { SERVER, "*", NULL },
                { SERVER, "a, TEST", NULL },
                { SERVER, "*.test", NULL },
                { SERVER, "api.test:443", NULL },
                { SERVER ", tls-server-name: inner", "inner", "http://env.test:80" },
                { SERVER ", proxy-url: 'socks5://p.test'", "*", "socks5h://p.test:1080" },
                { "server: 'https://192.0.2.130'", "192.0.2.128/25", NULL },
                { "server: 'https://192.0.2.127'", "192.0.2.128/25,::/0", "http://env.test:80" },
                { "server: 'https://[2001:db8::1]'", "2001:db8::/32", NULL },
                { "server: 'https://localhost'", "", NULL },
                { "server: 'http://127.0.0.2'", "", NULL },
        };
        Fake *f = *state;

        setenv("HTTPS_PROXY", "u:hush@env.test", 1);
        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(kubeconfig_freep) Kubeconfig *config = NULL;

                setenv("NO_PROXY", c->no_proxy, 1);
                fake_write_kubeconfig(f, c->cluster, "");
                config = load(f);
                expect_text(c->no_proxy, config->proxy.url, c->proxy);
        }

        setenv("HTTPS_PROXY", "http://u:hush@", 1);
        fake_write_kubeconfig(f, SERVER, "");
        expect_error(f, "$HTTPS_PROXY");
        unsetenv("HTTPS_PROXY");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                FAKE_TEST(test_data_equals_files),
                FAKE_TEST(test_bad_fields),
                FAKE_TEST(test_bad_files),
                FAKE_TEST(test_proxy_choice),
        };

        unsetenv("HTTPS_PROXY");
        unsetenv("https_proxy");
        unsetenv("no_proxy");
        return cmocka_run_group_tests(tests, NULL, NULL);
}
