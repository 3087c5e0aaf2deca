/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "handler-scene.h"

#include <arpa/inet.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <netdb.h>
#include <sys/un.h>

#include "base/file.h"
#include "probe/dial.h"

static gnutls_certificate_credentials_t credentials;
sem_t slow_lookups;
atomic_int n_lookups;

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

void stop_server(Fixture *f) {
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

void serve(Fixture *f, Script script) {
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

void serve_runtime(Fixture *f, Script script) {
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

int set_up(void **state) {
        Fixture *f = *state = malloc(sizeof(Fixture));

        *f = (Fixture){ .directory = "/tmp/keelet-test-XXXXXX", .listener = -EBADF, .refusing_fd = -EBADF };
        if (!mkdtemp(f->directory) || sd_event_new(&f->event) < 0)
                return -1;
        f->runner = handler_runner_new(f->event, NULL);
        n_lookups = 0;
        return 0;
}

int tear_down(void **state) {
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

void begin(Fixture *f, Handler handler, HandlerRequest request) {
        handler.port = handler.port_name ? 0 : f->port;
        request.handler = &handler;
        request.pod_ip = request.pod_ip ?: "127.0.0.1";
        request.timeout = request.timeout ?: TEST_TIMEOUT;
        f->calls = 0;
        assert_int_equal(handler_call_start(f->runner, &request, on_result, f, &f->call), 0);
        assert_int_equal(f->calls, 0);
}

void expect(Fixture *f, const char *label, Handler handler, HandlerRequest request, HandlerResult result,
            const char *text) {
        _cleanup_free_ char *expected = text ? with_port(f, text) : NULL;

        begin(f, handler, request);
        RUN_UNTIL(f, f->calls > 0);
        if (expected)
                expect_text(label, f->text, expected);
        expect_int(label, f->result, result);
}

void expect_request(Fixture *f, const char *text) {
        _cleanup_free_ char *expected = with_port(f, text);

        stop_server(f);
        expect_text("the request", f->request, expected);
}

int set_up_group(void **state) {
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

int tear_down_group(void **state) {
        gnutls_certificate_free_credentials(credentials);
        return 0;
}
