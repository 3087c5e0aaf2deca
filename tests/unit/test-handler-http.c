/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The httpGet action of probes and hooks. */
#include "handler-scene.h"

#define GET "Get \"http://127.0.0.1:PORT/\": "
#define HOST "Host: 127.0.0.1:PORT\r\n"
#define USUAL "User-Agent: kube-probe/1.34\r\nAccept: */*\r\n"
#define REFERER(scheme) "Referer: " scheme "://127.0.0.1:PORT/\r\n"
#define CLOSE "Connection: close\r\n\r\n"
#define MOVED "Probe terminated redirects, Response body: moved"

static void test_http_answers(void **state) {
        static const struct {
                const char *label;
                Script script;
                HandlerResult result;
                const char *text;
                int connections;
                bool fails_hook;
        } cases[] = {
                { "200", { { FINE }, .stays_open = true }, HANDLER_SUCCESS, "ok", 1 },
                { "204", { { ANSWER("204", "", "") }, .stays_open = true }, HANDLER_SUCCESS, "", 1 },
                { "103 first", { { ANSWER("103", "", FINE) } }, HANDLER_SUCCESS, "ok", 1 },
                { "399", { { ANSWER("399", "", "moved") } }, HANDLER_WARNING, MOVED, 1 },
                { "400",
                  { { ANSWER("400", "", "secret") } },
                  HANDLER_FAILURE,
                  "HTTP probe failed with statuscode: 400",
                  1 },
                { "cut short",
                  { { ANSWER("200", "Content-Length: 9\r\n", "o") } },
                  HANDLER_ERROR,
                  "unexpected EOF",
                  1 },
                { "nothing", { { "" } }, HANDLER_FAILURE, GET "EOF", 1, true },
                { "half the headers",
                  { { "HTTP/1.1 200 OK\r\n" } },
                  HANDLER_FAILURE,
                  GET "unexpected EOF",
                  1,
                  true },
                { "not HTTP", { { "SSH-2.0-x\r\n" } }, HANDLER_FAILURE, NULL, 1, true },
                { "endless headers",
                  { { "HTTP/1.1 200 OK\r\n" }, .endless = "X-Long-Enough-To-Be-Quick: 0123456789\r\n" },
                  HANDLER_FAILURE,
                  NULL,
                  1,
                  true },
                { "relative", { { REDIRECT("../a b?c"), FINE } }, HANDLER_SUCCESS, "ok", 2 },
                { "absolute", { { REDIRECT("http://127.0.0.1:PORT/a"), FINE } }, HANDLER_SUCCESS, "ok", 2 },
                { "another host", { { REDIRECT("http://127.0.0.2:PORT/") } }, HANDLER_WARNING, MOVED, 1 },
                { "another host without a scheme",
                  { { REDIRECT("//127.0.0.2:PORT/") } },
                  HANDLER_WARNING,
                  MOVED,
                  1 },
                { "the host as a user",
                  { { REDIRECT("http://127.0.0.1@127.0.0.2:PORT/") } },
                  HANDLER_WARNING,
                  MOVED,
                  1 },
                { "no location", { { ANSWER("302", "", "moved") } }, HANDLER_WARNING, MOVED, 1 },
                { "another protocol",
                  { { REDIRECT("ftp://127.0.0.1:PORT/") } },
                  HANDLER_FAILURE,
                  "Get \"ftp://127.0.0.1:PORT/\": unsupported protocol scheme \"ftp\"",
                  1,
                  true },
                { "a loop",
                  { { REDIRECT("/") } },
                  HANDLER_FAILURE,
                  GET "stopped after 10 redirects",
                  10,
                  true },
        };
        Fixture *f = *state;

        FOREACH_ITEM(c, CASES(cases)) {
                serve(f, c->script);
                expect(f, c->label, http, probe, c->result, c->text);
                expect_int(c->label, f->connections, c->connections);

                serve(f, c->script);
                expect(f, c->label, http, hook, c->fails_hook ? HANDLER_FAILURE : HANDLER_SUCCESS, NULL);
        }
        assert_int_equal(n_lookups, 0);
}

static void test_http_bounds(void **state) {
        _cleanup_free_ char *filler = text_repeat("", "x", 10 * KIB, "");
        Fixture *f = *state;

        serve(f, (Script){ { ANSWER("200", "", "") }, .endless = filler });
        expect(f, "an endless body", http, probe, HANDLER_SUCCESS, filler);

        serve(f, (Script){ { ANSWER("200", "Transfer-Encoding: chunked\r\n", "1;") }, .endless = filler });
        expect(f, "an endless chunk extension", http, (HandlerRequest){ .timeout = USEC_INFINITY },
               HANDLER_ERROR, NULL);

        serve(f, (Script){ { ANSWER("200", "Content-Length: 3\r\n", "a\0b") },
                           sizeof(ANSWER("200", "Content-Length: 3\r\n", "a\0b")) - 1 });
        expect(f, "a NUL", http, probe, HANDLER_SUCCESS, "a b");

        serve(f, (Script){ .stays_open = true });
        expect(f, "silence", http, brief_probe, HANDLER_FAILURE,
               GET "context deadline exceeded (Client.Timeout exceeded while awaiting headers)");

        serve(f, closed);
        expect(f, "no server", http, probe, HANDLER_FAILURE,
               GET "dial tcp 127.0.0.1:PORT: connect: connection refused");
}

static void test_http_paths(void **state) {
        static const struct {
                const char *path, *target;
        } cases[] = {
                { NULL, "/" },
                { "healthz", "/healthz" },
                { "/a/../b?c=d&e=%2F{}#f", "/a/../b?c=d&e=%2F{}" },
                { "?a", "/?a" },
                { "/a b/é%20", "/a%20b/%C3%A9%20" },
                { "/100%?a", "/100%25%3Fa" },
                { "/ HTTP/1.1\r\nX: y", "/%20HTTP/1.1%0D%0AX:%20y" },
                { "@missing.test/a", "/@missing.test/a" },
                { "//missing.test/a", "/a" },
                { "http://missing.test:1/a", "/a" },
        };
        Fixture *f = *state;

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *request =
                        text_printf("GET %s HTTP/1.1\r\n" HOST USUAL CLOSE, c->target);

                serve(f, fine);
                expect(f, c->target, (Handler){ HANDLER_HTTP, .path = c->path }, probe, HANDLER_SUCCESS,
                       "ok");
                expect_request(f, request);
        }
}

static void test_http_headers(void **state) {
        static struct {
                StringPair headers[2];
                const char *sent; /* NULL if they are refused */
        } cases[] = {
                { { { "host", "example.test" } }, "Host: example.test\r\n" USUAL },
                { { { "user-agent", "mine" }, { "Accept", "a/b" } },
                  HOST "User-Agent: mine\r\nAccept: a/b\r\n" },
                { { { "User-Agent", "" }, { "accept", "" } }, HOST },
                { { { "x-a", "1" }, { "X-A", "" } }, HOST USUAL "X-A: 1\r\nX-A:\r\n" },
                { { { "Content-Length", "5" }, { "Transfer-Encoding", "chunked" } }, HOST USUAL },
                { { { "X-A", "1\r\nX-B: 2" } } },
                { { { "Host", "a\nX-B: 2" } } },
                { { { "X-A: 1\r\nX-B", "2" } } },
        };
        Fixture *f = *state;

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *request = text_printf("GET / HTTP/1.1\r\n%s" CLOSE, strempty(c->sent));
                Handler handler = { HANDLER_HTTP, .headers = { c->headers, c->headers[1].key ? 2 : 1 } };

                serve(f, fine);
                expect(f, c->headers[0].key, handler, probe, c->sent ? HANDLER_SUCCESS : HANDLER_FAILURE,
                       NULL);
                if (c->sent)
                        expect_request(f, request);
                else
                        assert_int_equal(f->connections, 0);
        }
}

static void test_host_header_and_redirects(void **state) {
        const Handler handler = { HANDLER_HTTP, .headers = { &(StringPair){ "Host", "example.test" }, 1 } };
        Fixture *f = *state;

        serve(f, (Script){ { REDIRECT("/a?b=http://c"), FINE } });
        expect(f, "relative", handler, probe, HANDLER_SUCCESS, "ok");
        expect_request(f,
                       "GET /a?b=http://c HTTP/1.1\r\nHost: example.test\r\n" REFERER("http") USUAL CLOSE);

        serve(f, (Script){ { REDIRECT("http://127.0.0.1:PORT/a%20b?c=%2F&d=e+f"), FINE } });
        expect(f, "absolute", handler, probe, HANDLER_SUCCESS, "ok");
        expect_request(f, "GET /a%20b?c=%2F&d=e+f HTTP/1.1\r\n" HOST REFERER("http") USUAL CLOSE);
}

static void test_messages_leave_out_the_query(void **state) {
        static const struct {
                const char *path;
                Script script;
                const char *text;
        } cases[] = {
                { "/?token=secret", { { "" } }, GET "EOF" },
                { "/%?token=secret", { { "" } }, "Get \"http://127.0.0.1:PORT/%25\": EOF" },
                { "/a", { { REDIRECT("/?token=secret"), "" } }, GET "EOF" },
                { "/a", { { REDIRECT("http://me:secret@127.0.0.1:PORT/#secret"), "" } }, GET "EOF" },
                { "/a",
                  { { REDIRECT("ftp://127.0.0.1:PORT/?secret") } },
                  "Get \"ftp://127.0.0.1:PORT/\": unsupported protocol scheme \"ftp\"" },
                { "/?secret",
                  { { REDIRECT("http://127.0.0.1:x/?secret") } },
                  GET "failed to parse Location header \"http://127.0.0.1:x/\"" },
        };
        Fixture *f = *state;

        FOREACH_ITEM(c, CASES(cases)) {
                serve(f, c->script);
                expect(f, c->text, (Handler){ HANDLER_HTTP, .path = c->path }, probe, HANDLER_FAILURE,
                       c->text);
        }
}

static void test_https(void **state) {
        const Handler https = { HANDLER_HTTP, .is_https = true,
                                .headers = { &(StringPair){ "Authorization", "secret" }, 1 } };
        Fixture *f = *state;

        serve(f, (Script){ { REDIRECT("/a"), FINE }, .tls = true });
        expect(f, "an expired certificate for nobody", https, probe, HANDLER_SUCCESS, "ok");
        expect_request(f,
                       "GET /a HTTP/1.1\r\n" HOST REFERER("https") USUAL "Authorization: secret\r\n" CLOSE);

        serve(f, (Script){ { ANSWER("400", "", "") } });
        expect(f, "a probe", https, probe, HANDLER_FAILURE,
               "Get \"https://127.0.0.1:PORT/\": http: server gave HTTP response to HTTPS client");
        expect(f, "a hook", https, hook, HANDLER_SUCCESS, "");
        expect_request(f, "GET / HTTP/1.1\r\n" HOST
                          "User-Agent: kube-lifecycle/1.34\r\nAccept: */*\r\nAccept-Encoding: gzip\r\n\r\n");
}

static void test_ipv6(void **state) {
        const HandlerRequest request = { .pod_ip = "::1" };
        Fixture *f = *state;

        serve(f, (Script){ { REDIRECT("http://[::1]:PORT/a"), FINE }, .ipv6 = true });
        expect(f, "HTTP", http, request, HANDLER_SUCCESS, "ok");
        expect_request(f,
                       "GET /a HTTP/1.1\r\nHost: [::1]:PORT\r\nReferer: http://[::1]:PORT/\r\n" USUAL CLOSE);
        serve(f, (Script){ .refuses = true, .ipv6 = true });
        expect(f, "TCP", tcp, request, HANDLER_FAILURE, "dial tcp [::1]:PORT: connect: connection refused");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                TEST(test_http_answers),
                TEST(test_http_bounds),
                TEST(test_http_paths),
                TEST(test_http_headers),
                TEST(test_host_header_and_redirects),
                TEST(test_messages_leave_out_the_query),
                TEST(test_https),
                TEST(test_ipv6),
        };

        return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
