/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each server is a thread on loopback, which answers one connection after another from a script. The test
 * also holds that port of 127.0.0.2, which refuses connections, so that no handler can reach another
 * program. */
#include <arpa/inet.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/un.h>

#include "base/file.h"
#include "helpers.h"
#include "probe/dial.h"
#include "probe/runner.h"

#define TEST_TIMEOUT (60 * USEC_PER_SEC)
#define BRIEF (200 * USEC_PER_MSEC)
#define BYTES(literal) literal, sizeof(literal) - 1

#define ANSWER(status, headers, body) "HTTP/1.1 " status " X\r\n" headers "\r\n" body
#define REDIRECT(location) ANSWER("302", "Location: " location "\r\n", "moved")
#define FINE ANSWER("200", "Content-Length: 2\r\n", "ok")

/* HTTP/2 frames, for stream 1. Their payloads are shorter than 256 bytes. */
#define H2_SETTINGS "\0\0\0\4\0\0\0\0\0"
#define H2_HEADERS H2_SETTINGS "\0\0\1\1\4\0\0\0\1\x88"
#define H2_DATA(length, payload) "\0\0" length "\0\0\0\0\0\1" payload
#define H2_STATUS(two_digits) "\0\0\x10\1\5\0\0\0\1\0\x0bgrpc-status\2" two_digits
#define HEALTH(status) H2_HEADERS H2_DATA("\7", "\0\0\0\0\2\x08" status) H2_STATUS("00")

typedef struct Script {
        const char *answers[3]; /* the last one repeats; PORT stands for the server's own */
        size_t size;            /* of an answer in HTTP/2 */
        const char *endless;    /* follows the answer, until the client leaves */
        size_t endless_size;
        bool stays_open; /* until the client leaves */
        bool refuses, tls, ipv6;
} Script;

typedef struct Fixture {
        sd_event *event;
        GrpcChannel *runtime;
        HandlerRunner *runner;
        char directory[64];

        Script script;
        int listener, refusing_fd;
        uint16_t port;
        pthread_t thread;
        atomic_int connections;
        char request[4096]; /* the last; to be read once the server has stopped */
        size_t request_size;

        HandlerCall *call;
        int calls;
        HandlerResult result;
        char *text;
} Fixture;

#define RUN_UNTIL(f, condition) \
        while (!(condition))    \
        assert_true(sd_event_run((f)->event, TEST_TIMEOUT) > 0)

static gnutls_certificate_credentials_t credentials;
static sem_t slow_lookups;
static atomic_int n_lookups;

static struct sockaddr_in loopback(uint8_t last_byte, uint16_t port) {
        return (struct sockaddr_in){ .sin_family = AF_INET,
                                     .sin_port = htons(port),
                                     .sin_addr.s_addr = htonl(INADDR_LOOPBACK - 1 + last_byte) };
}

/* In place of glibc's, so that no test asks a DNS server. Names are 127.0.0.2, and then 127.0.0.1. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req, struct addrinfo **pai) {
        struct {
                struct addrinfo list[2];
                struct sockaddr_in addresses[2];
        } * found;

        n_lookups++;
        if (streq(name, "slow.test"))
                (void) sem_wait(&slow_lookups);
        if (streq(name, "missing.test") || !(found = calloc(1, sizeof(*found))))
                return EAI_NONAME;

        for (size_t i = 0; i < 2; i++) {
                found->addresses[i] = loopback(2 - i, 0);
                found->list[i] = (struct addrinfo){ .ai_addr = (struct sockaddr *) &found->addresses[i],
                                                    .ai_addrlen = sizeof(struct sockaddr_in) };
        }
        found->list[0].ai_next = &found->list[1];
        *pai = found->list;
        return 0;
}

void freeaddrinfo(struct addrinfo *ai) {
        free(ai);
}

static char *with_port(const Fixture *f, const char *text) {
        const char *mark = strstr(text, "PORT");
        _cleanup_free_ char *rest = mark ? with_port(f, mark + strlen("PORT")) : NULL;

        return mark ? text_printf("%.*s%u%s", (int) (mark - text), text, f->port, rest) : strdup(text);
}

static bool has_whole_request(const Fixture *f) {
        const uint8_t *bytes = (const uint8_t *) f->request;

        if (!startswith(f->request, "PRI * HTTP/2"))
                return strstr(f->request, "\r\n\r\n") || f->request[0] == '\x16'; /* a TLS handshake */

        /* Up to a DATA frame. */
        for (size_t at = 24; at + 9 + bytes[at + 2] <= f->request_size; at += 9 + bytes[at + 2])
                if (bytes[at + 3] == 0)
                        return true;
        return false;
}

static void serve_connection(Fixture *f, int fd, gnutls_session_t tls, const char *answer) {
        const Script *script = &f->script;
        _cleanup_free_ char *text = with_port(f, strempty(answer));
        char ignored[256];

        memset(f->request, 0, sizeof(f->request));
        for (f->request_size = 0; !has_whole_request(f);) {
                size_t room = sizeof(f->request) / 2 - f->request_size;
                ssize_t n = tls ? gnutls_record_recv(tls, f->request + f->request_size, room)
                                : recv(fd, f->request + f->request_size, room, 0);

                if (n <= 0)
                        return;
                f->request_size += n;
        }

        if (tls)
                (void) gnutls_record_send(tls, text, strlen(text));
        else
                (void) send(fd, script->size ? answer : text, script->size ?: strlen(text), MSG_NOSIGNAL);
        while (script->endless &&
               send(fd, script->endless, script->endless_size ?: strlen(script->endless), MSG_NOSIGNAL) > 0)
                ;
        while ((script->stays_open || script->size) && recv(fd, ignored, sizeof(ignored), 0) > 0)
                ;
}

static void *run_server(void *userdata) {
        Fixture *f = userdata;
        const char *const *answer = f->script.answers;

        for (int fd; (fd = accept4(f->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
                gnutls_session_t tls = NULL;

                f->connections++;
                if (f->script.tls) {
                        (void) gnutls_init(&tls, GNUTLS_SERVER | GNUTLS_NO_SIGNAL);
                        (void) gnutls_set_default_priority(tls);
                        (void) gnutls_credentials_set(tls, GNUTLS_CRD_CERTIFICATE, credentials);
                        gnutls_transport_set_int(tls, fd);
                }
                if (!tls || gnutls_handshake(tls) == 0)
                        serve_connection(f, fd, tls, *answer);
                if (tls)
                        gnutls_deinit(tls);
                answer += answer[1] != NULL;
        }
        return NULL;
}

static void stop_server(Fixture *f) {
        if (f->listener < 0)
                return;

        (void) shutdown(f->listener, SHUT_RDWR);
        assert_int_equal(pthread_join(f->thread, NULL), 0);
        f->listener = safe_close(f->listener);
        f->refusing_fd = safe_close(f->refusing_fd);
}

static void serve_at(Fixture *f, Script script, struct sockaddr *address, socklen_t size) {
        stop_server(f);
        f->script = script;
        f->connections = 0;
        f->listener = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (bind(f->listener, address, size) < 0 && script.ipv6) {
                f->listener = safe_close(f->listener);
                skip();
        }
        assert_true(script.refuses || listen(f->listener, 256) == 0);
        assert_int_equal(getsockname(f->listener, address, &size), 0);
        f->port = ntohs(((struct sockaddr_in *) address)->sin_port);
        assert_int_equal(pthread_create(&f->thread, NULL, run_server, f), 0);
}

static void serve(Fixture *f, Script script) {
        SocketAddress address = { .v6 = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT } };

        if (!script.ipv6)
                address.v4 = loopback(1, 0);
        serve_at(f, script, &address.any, sizeof(address));

        address.v4 = loopback(2, f->port);
        f->refusing_fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        assert_int_equal(bind(f->refusing_fd, &address.any, sizeof(address)), 0);
        /* A handler that used this proxy would fail. */
        assert_int_equal(setenv("all_proxy", AT("http://127.0.0.2:%u", f->port), true), 0);
}

static void serve_runtime(Fixture *f, Script script) {
        struct sockaddr_un address = { .sun_family = AF_UNIX };

        f->runner = handler_runner_free(f->runner);
        grpc_channel_free(f->runtime);
        f->runtime = grpc_channel_new(f->event, NULL, NULL);
        f->runner = handler_runner_new(f->event, f->runtime);

        (void) TEXT_FORMAT(address.sun_path, "%s/socket", f->directory);
        (void) unlink(address.sun_path);
        assert_int_equal(grpc_channel_set_path(f->runtime, address.sun_path), 0);
        serve_at(f, script, (struct sockaddr *) &address, sizeof(address));
}

static int set_up(void **state) {
        Fixture *f = *state = malloc(sizeof(Fixture));

        *f = (Fixture){ .directory = "/tmp/keelet-test-XXXXXX", .listener = -EBADF, .refusing_fd = -EBADF };
        if (!mkdtemp(f->directory) || sd_event_new(&f->event) < 0)
                return -1;
        f->runner = handler_runner_new(f->event, NULL);
        n_lookups = 0;
        return 0;
}

static int tear_down(void **state) {
        _cleanup_free_ Fixture *f = *state;

        handler_call_cancel(f->call);
        handler_runner_free(f->runner);
        grpc_channel_free(f->runtime);
        stop_server(f);
        sd_event_unref(f->event);
        free(f->text);
        return directory_remove(f->directory);
}

static void on_result(void *userdata, HandlerResult result, const char *text) {
        Fixture *f = userdata;

        assert_null(f->call);
        f->calls++;
        f->result = result;
        assert_int_equal(text_replace(&f->text, text), 0);
}

static void begin(Fixture *f, Handler handler, HandlerRequest request) {
        handler.port = handler.port_name ? 0 : f->port;
        request.handler = &handler;
        request.pod_ip = request.pod_ip ?: "127.0.0.1";
        request.timeout = request.timeout ?: TEST_TIMEOUT;
        f->calls = 0;
        assert_int_equal(handler_call_start(f->runner, &request, on_result, f, &f->call), 0);
        assert_int_equal(f->calls, 0);
}

/* The expected text may be NULL for any. */
static void expect(Fixture *f, const char *label, Handler handler, HandlerRequest request,
                   HandlerResult result, const char *text) {
        _cleanup_free_ char *expected = text ? with_port(f, text) : NULL;

        begin(f, handler, request);
        RUN_UNTIL(f, f->calls > 0);
        if (expected)
                expect_text(label, f->text, expected);
        expect_int(label, f->result, result);
}

static void expect_request(Fixture *f, const char *text) {
        _cleanup_free_ char *expected = with_port(f, text);

        stop_server(f);
        expect_text("the request", f->request, expected);
}

static const Handler http = { .type = HANDLER_HTTP }, tcp = { .type = HANDLER_TCP },
                     grpc = { .type = HANDLER_GRPC };
static const HandlerRequest probe = {}, hook = { .is_hook = true }, brief_probe = { .timeout = BRIEF };
static const Script fine = { { FINE } }, closed = { .refuses = true };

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

static void test_tcp_and_addresses(void **state) {
        Fixture *f = *state;

        serve(f, fine);
        expect(f, "open", tcp, probe, HANDLER_SUCCESS, "");
        expect(f, "the second address", (Handler){ HANDLER_TCP, .host = "pod.test" }, probe, HANDLER_SUCCESS,
               "");
        expect(f, "HTTP by name", (Handler){ HANDLER_HTTP, .host = "pod.test" }, probe, HANDLER_SUCCESS,
               "ok");
        expect(f, "no such name", (Handler){ HANDLER_TCP, .host = "missing.test" }, probe, HANDLER_FAILURE,
               "dial tcp: lookup missing.test: no such host");
        expect(f, "no name at all", (Handler){ HANDLER_HTTP, .host = "a@127.0.0.1" }, probe, HANDLER_FAILURE,
               "dial tcp: lookup a@127.0.0.1: no such host");
        assert_int_equal(n_lookups, 3);

        expect(f, "a hook", tcp, hook, HANDLER_FAILURE, "invalid handler: a hook cannot use tcpSocket");
        expect(f, "no address", tcp, (HandlerRequest){ .pod_ip = "" }, HANDLER_ERROR,
               "the pod has no IP address");
        expect(f, "no port", (Handler){ HANDLER_HTTP, .port_name = "web" }, probe, HANDLER_ERROR,
               "the container has no port named \"web\"");
        expect(f, "no action", (Handler){}, probe, HANDLER_ERROR, NULL);

        serve(f, closed);
        expect(f, "closed", tcp, probe, HANDLER_FAILURE,
               "dial tcp 127.0.0.1:PORT: connect: connection refused");
}

static void test_slow_lookup(void **state) {
        const Handler slow = { HANDLER_TCP, .host = "slow.test" };
        Fixture *f = *state;

        serve(f, fine);
        expect(f, "TCP", slow, brief_probe, HANDLER_FAILURE, "dial tcp slow.test:PORT: i/o timeout");
        expect(f, "HTTP", (Handler){ HANDLER_HTTP, .host = "slow.test" }, brief_probe, HANDLER_FAILURE,
               NULL);
        begin(f, slow, probe);
        f->call = handler_call_cancel(f->call);

        begin(f, slow, probe);
        assert_int_equal(sem_post(&slow_lookups), 0);
        RUN_UNTIL(f, f->calls > 0);
        assert_int_equal(f->result, HANDLER_SUCCESS);
        assert_int_equal(n_lookups, 1);

        /* This look-up outlives the runner. */
        expect(f, "again", slow, brief_probe, HANDLER_FAILURE, NULL);
        f->runner = handler_runner_free(f->runner);
        assert_int_equal(sem_post(&slow_lookups), 0);
}

static void test_grpc(void **state) {
        static const struct {
                const char *answer;
                size_t size;
                const char *text;
        } failures[] = {
                { BYTES(HEALTH("\2")), "service unhealthy (responded with \"NOT_SERVING\")" },
                { BYTES(HEALTH("\x7f")), "service unhealthy (responded with \"127\")" },
                { BYTES(H2_HEADERS H2_STATUS("05")),
                  "error: health rpc probe failed: rpc error: code = NotFound desc = " },
                { BYTES(H2_HEADERS H2_STATUS("12")),
                  "error: this server does not implement the grpc health protocol (grpc.health.v1.Health): " },
                { BYTES(FINE), NULL },
        };
        const char *too_much =
                "error: health rpc probe failed: rpc error: code = ResourceExhausted desc = the server sent too much";
        Fixture *f = *state;

        serve(f, (Script){ { HEALTH("\1") }, sizeof(HEALTH("\1")) - 1 });
        expect(f, "serving", (Handler){ HANDLER_GRPC, .service = "db" }, probe, HANDLER_SUCCESS,
               "service healthy");
        stop_server(f);
        assert_non_null(memmem(f->request, f->request_size, BYTES("\0\0\0\0\4\x0a\2db")));

        FOREACH_ITEM(c, CASES(failures)) {
                serve(f, (Script){ { c->answer }, c->size });
                expect(f, strempty(c->text), grpc, probe, HANDLER_FAILURE, c->text);
        }

        serve(f, (Script){ { H2_HEADERS }, sizeof(H2_HEADERS) - 1, BYTES(H2_DATA("\4", "more")) });
        expect(f, "endless data", grpc, probe, HANDLER_FAILURE, too_much);
        serve(f, (Script){ { H2_HEADERS }, sizeof(H2_HEADERS) - 1, BYTES("\0\0\0\x77\0\0\0\0\0") });
        expect(f, "endless unknown frames", grpc, probe, HANDLER_FAILURE, too_much);

        serve(f, (Script){ .stays_open = true });
        expect(f, "silence", grpc, (HandlerRequest){ .timeout = USEC_PER_SEC }, HANDLER_FAILURE,
               "timeout: health rpc did not complete within 1s");
        serve(f, closed);
        expect(f, "no server", grpc, (HandlerRequest){ .timeout = USEC_PER_SEC }, HANDLER_FAILURE,
               "timeout: failed to connect service \"127.0.0.1:PORT\" within 1s: context deadline exceeded");
}

static void test_exec(void **state) {
        static const struct {
                const char *answer;
                size_t size;
                HandlerResult result;
                const char *text;
        } cases[] = {
                { BYTES(H2_HEADERS H2_DATA("\5", "\0\0\0\0\0") H2_STATUS("00")), HANDLER_SUCCESS, "" },
                { BYTES(H2_HEADERS H2_DATA("\x0e", "\0\0\0\0\x09\x0a\2o\0\x12\1x\x18\3") H2_STATUS("00")),
                  HANDLER_FAILURE, "o x" },
                { BYTES(H2_HEADERS H2_STATUS("04")), HANDLER_FAILURE,
                  "command timed out: \"cat /ok\" timed out after 1m0s" },
                { BYTES(H2_HEADERS H2_STATUS("05")), HANDLER_ERROR, "rpc error: code = NotFound desc = " },
                { BYTES(H2_HEADERS H2_STATUS("14")), HANDLER_INTERRUPTED,
                  "rpc error: code = Unavailable desc = " },
        };
        const Handler exec = { HANDLER_EXEC, .command = { (const char *[]){ "cat", "/ok" }, 2 } };
        Fixture *f = *state;

        FOREACH_ITEM(c, CASES(cases)) {
                serve_runtime(f, (Script){ { c->answer }, c->size });
                expect(f, c->text, exec, (HandlerRequest){ .container_id = "id" }, c->result, c->text);
                f->runtime = grpc_channel_free(f->runtime);
                stop_server(f);
                assert_non_null(
                        memmem(f->request, f->request_size, BYTES("\x0a\2id\x12\3cat\x12\3/ok\x18\x3c")));
        }

        serve_runtime(f, (Script){ .stays_open = true });
        expect(f, "a runtime that hangs", exec, (HandlerRequest){ .is_hook = true, .timeout = BRIEF },
               HANDLER_ERROR, NULL);
}

static void test_sleep(void **state) {
        const Handler second = { HANDLER_SLEEP, .sleep_seconds = 1 };
        usec_t before = clock_monotonic();
        Fixture *f = *state;

        expect(f, "a second", second, (HandlerRequest){ .timeout = USEC_INFINITY }, HANDLER_SUCCESS, "");
        assert_true(clock_monotonic() - before >= USEC_PER_SEC);
        expect(f, "none", (Handler){ HANDLER_SLEEP }, hook, HANDLER_SUCCESS, "");
}

static size_t count_descriptors(void) {
        _cleanup_(names_done) Names names = {};

        assert_int_equal(directory_list("/proc/self/fd", &names), 0);
        return names.count;
}

/* Cancels a call after each possible number of turns of the event loop. */
static void test_cancel(void **state) {
        const struct {
                Handler handler;
                Script script;
        } cases[] = {
                { tcp, fine },
                { http, { { REDIRECT("/a"), FINE } } },
                { { HANDLER_HTTP, .is_https = true }, { { FINE }, .tls = true } },
                { grpc, { { HEALTH("\1") }, sizeof(HEALTH("\1")) - 1 } },
        };
        Fixture *f = *state;
        size_t before;

        /* The event loop and libcurl make descriptors of their own when they first need them. */
        serve(f, fine);
        expect(f, "the first request", http, probe, HANDLER_SUCCESS, "ok");
        stop_server(f);
        before = count_descriptors();

        FOREACH_ITEM(c, CASES(cases)) {
                f->calls = 0;
                for (int turns = 0; f->calls == 0; turns++) {
                        serve(f, c->script);
                        begin(f, c->handler, probe);
                        for (int i = 0; i < turns && f->call; i++)
                                assert_true(sd_event_run(f->event, TEST_TIMEOUT) > 0);
                        f->call = handler_call_cancel(f->call);
                        assert_int_equal(sd_event_run(f->event, 0), 0);
                }
                assert_int_equal(f->result, HANDLER_SUCCESS);
        }
        stop_server(f);
        assert_int_equal(count_descriptors(), before);
}

typedef struct Batch {
        Fixture *fixture;
        HandlerCall *calls[110];
        size_t passed;
} Batch;

/* The hundredth result cancels the other calls, and frees the runner. */
static void on_batch_result(void *userdata, HandlerResult result, const char *text) {
        Batch *batch = userdata;

        if (++batch->passed == 100) {
                for (size_t i = 0; i < ELEMENTSOF(batch->calls); i++)
                        handler_call_cancel(batch->calls[i]);
                batch->fixture->runner = handler_runner_free(batch->fixture->runner);
        }
        assert_string_equal(text, "ok");
}

static void test_many_at_once(void **state) {
        Fixture *f = *state;
        Batch batch = { f };

        serve(f, fine);
        for (size_t i = 0; i < ELEMENTSOF(batch.calls); i++) {
                const Handler handler = { HANDLER_HTTP, .port = f->port };
                const HandlerRequest request = { &handler, .pod_ip = "127.0.0.1", .timeout = TEST_TIMEOUT };

                assert_int_equal(
                        handler_call_start(f->runner, &request, on_batch_result, &batch, &batch.calls[i]),
                        0);
        }
        RUN_UNTIL(f, batch.passed == 100);
        assert_int_equal(sd_event_run(f->event, 0), 0);
}

static int set_up_group(void **state) {
        gnutls_x509_crt_t certificate;
        gnutls_x509_privkey_t key;
        int r;

        r = gnutls_x509_privkey_init(&key) ?: gnutls_x509_crt_init(&certificate);
        if (r != 0)
                return r;
        r = gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA, 256, 0) ||
            gnutls_x509_crt_set_key(certificate, key) || gnutls_x509_crt_set_serial(certificate, "\1", 1) ||
            gnutls_x509_crt_set_dn(certificate, "CN=nobody", NULL) ||
            gnutls_x509_crt_set_activation_time(certificate, 1) ||
            gnutls_x509_crt_set_expiration_time(certificate, 2) ||
            gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0) ||
            gnutls_certificate_allocate_credentials(&credentials) ||
            gnutls_certificate_set_x509_key(credentials, &certificate, 1, key);
        gnutls_x509_crt_deinit(certificate);
        gnutls_x509_privkey_deinit(key);

        return r || sem_init(&slow_lookups, 0, 0) || unsetenv("no_proxy") || unsetenv("NO_PROXY");
}

static int tear_down_group(void **state) {
        gnutls_certificate_free_credentials(credentials);
        return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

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
                TEST(test_tcp_and_addresses),
                TEST(test_slow_lookup),
                TEST(test_grpc),
                TEST(test_exec),
                TEST(test_sleep),
                TEST(test_cancel),
                TEST(test_many_at_once),
        };

        return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
