/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-api.h"

#include <ctype.h>
#include <gnutls/x509.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <sys/mman.h>

#include "base/file.h"
#include "document/problems.h"

#define TLS_HANDSHAKE_BYTE 0x16
#define DAY_SEC 86400
#define STREAMS_MAX 100 /* as in kube-apiserver */

struct FakeConnection {
        Fake *fake;
        int fd;
        sd_event_source *io;
        gnutls_session_t tls;
        bool handshaking;
        nghttp2_session *session;

        char input[4096];
        size_t input_size;
        char *output; /* what the socket has not taken yet */
        size_t output_size, output_sent;
};

typedef struct Identity {
        gnutls_x509_crt_t certificate;
        gnutls_x509_privkey_t key;
} Identity;

void fake_write(const Fake *f, const char *name, const char *text) {
        assert_int_equal(file_replace(AT("%s/%s", f->directory, name), text), 0);
}

static void identity_done(Identity *identity) {
        gnutls_x509_crt_deinit(identity->certificate);
        gnutls_x509_privkey_deinit(identity->key);
}

/* Without an issuer, the certificate is a CA's. */
static Identity identity_make(const Fake *f, const char *name, const Identity *issuer, time_t until) {
        gnutls_datum_t certificate, key;
        gnutls_x509_crt_t crt;
        Identity made;

        assert_int_equal(gnutls_x509_privkey_init(&made.key), 0);
        assert_int_equal(gnutls_x509_privkey_generate(made.key, GNUTLS_PK_ECDSA, 256, 0), 0);
        assert_int_equal(gnutls_x509_crt_init(&crt), 0);
        made.certificate = crt;
        gnutls_x509_crt_set_version(crt, 3);
        gnutls_x509_crt_set_serial(crt, "\1", 1);
        gnutls_x509_crt_set_dn(crt, AT("CN=%s", name), NULL);
        gnutls_x509_crt_set_key(crt, made.key);
        gnutls_x509_crt_set_activation_time(crt, DAY_SEC);
        gnutls_x509_crt_set_expiration_time(crt, until);
        gnutls_x509_crt_set_basic_constraints(crt, !issuer, -1);
        gnutls_x509_crt_set_subject_alt_name(crt, GNUTLS_SAN_IPADDRESS, "\x7f\0\0\1", 4, GNUTLS_FSAN_APPEND);
        gnutls_x509_crt_set_subject_alt_name(crt, GNUTLS_SAN_DNSNAME, "kubernetes", 10, GNUTLS_FSAN_APPEND);
        issuer = issuer ?: &made;
        assert_int_equal(gnutls_x509_crt_sign2(crt, issuer->certificate, issuer->key, GNUTLS_DIG_SHA256, 0),
                         0);

        assert_int_equal(gnutls_x509_crt_export2(crt, GNUTLS_X509_FMT_PEM, &certificate), 0);
        assert_int_equal(gnutls_x509_privkey_export2(made.key, GNUTLS_X509_FMT_PEM, &key), 0);
        _cleanup_free_ char *both = text_printf("%s%s", certificate.data, key.data);
        fake_write(f, AT("%s.crt", name), (char *) certificate.data);
        fake_write(f, AT("%s.key", name), (char *) key.data);
        fake_write(f, AT("%s.pem", name), both);
        gnutls_free(certificate.data);
        gnutls_free(key.data);
        return made;
}

static void make_certificates(Fake *f) {
        time_t tomorrow = time(NULL) + DAY_SEC;
        Identity ca = identity_make(f, "ca", NULL, tomorrow);
        Identity others[] = {
                identity_make(f, "other-ca", NULL, tomorrow),
                identity_make(f, "server", &ca, tomorrow),
                identity_make(f, "client", &ca, tomorrow),
                identity_make(f, "expired", &ca, 1000000000),
        };
        FieldPath server = field_path("%s/server.pem", f->directory);

        identity_done(&ca);
        for (size_t i = 0; i < ELEMENTSOF(others); i++)
                identity_done(&others[i]);

        assert_int_equal(gnutls_certificate_allocate_credentials(&f->credentials), 0);
        assert_int_equal(gnutls_certificate_set_x509_key_file(f->credentials, server.text, server.text,
                                                              GNUTLS_X509_FMT_PEM),
                         0);
}

static void hang_up(FakeConnection *c) {
        FOREACH_ITEM(exchange, c->fake->exchanges)
                (*exchange)->closed |= (*exchange)->connection == c;
        c->io = sd_event_source_disable_unref(c->io);
        c->fd = safe_close(c->fd);
}

static void append(char **buffer, size_t *used, const void *data, size_t size) {
        if (*used + size >= malloc_usable_size(*buffer))
                *buffer = realloc(*buffer, 2 * (*used + size) + 1);
        assert_non_null(*buffer);
        memcpy(*buffer + *used, data, size);
        *used += size;
}

static ssize_t push(void *userdata, const void *data, size_t size) {
        FakeConnection *c = userdata;

        append(&c->output, &c->output_size, data, size);
        return (ssize_t) size;
}

static void put(FakeConnection *c, const void *data, size_t size) {
        for (size_t done = 0; done < size && c->fd >= 0;) {
                const char *rest = (const char *) data + done;
                ssize_t n =
                        c->tls ? gnutls_record_send(c->tls, rest, size - done) : push(c, rest, size - done);

                assert_true(n > 0);
                done += n;
        }
}

static void put_text(FakeConnection *c, const char *text) {
        put(c, text, strlen(text));
}

static void flush(FakeConnection *c) {
        const uint8_t *data;
        ssize_t n;

        if (c->fd < 0)
                return;
        while (c->session && (n = nghttp2_session_mem_send(c->session, &data)) > 0)
                put(c, data, n);

        if (c->output_sent < c->output_size) {
                n = send(c->fd, c->output + c->output_sent, c->output_size - c->output_sent, MSG_NOSIGNAL);
                c->output_sent += MAX(n, 0);
        }
        (void) sd_event_source_set_io_events(c->io,
                                             EPOLLIN | (c->output_sent < c->output_size ? EPOLLOUT : 0));
}

/* The output is sent from the event loop, since the caller may be within nghttp2's callbacks. */
static void flush_soon(Exchange *exchange) {
        FakeConnection *c = exchange->connection;

        if (c->session)
                (void) nghttp2_session_resume_data(c->session, exchange->stream_id);
        if (c->io)
                (void) sd_event_source_set_io_events(c->io, EPOLLIN | EPOLLOUT);
}

static ssize_t on_body_wanted(nghttp2_session *session, int32_t stream_id, uint8_t *buffer, size_t size,
                              uint32_t *flags, nghttp2_data_source *source, void *userdata) {
        Exchange *exchange = source->ptr;

        size = MIN(size, exchange->unsent_size - exchange->sent);
        if (size > 0)
                memcpy(buffer, exchange->unsent + exchange->sent, size);
        else if (exchange->ended)
                *flags |= NGHTTP2_DATA_FLAG_EOF;
        else
                return NGHTTP2_ERR_DEFERRED;
        exchange->sent += size;
        return (ssize_t) size;
}

static nghttp2_nv header(const char *name, const char *value) {
        return (nghttp2_nv){ (uint8_t *) name, (uint8_t *) value, strlen(name), strlen(value) };
}

void fake_begin(Exchange *exchange, int status, const char *retry_after) {
        FakeConnection *c = exchange->connection;
        FieldPath code = field_path("%i", status);
        const nghttp2_nv headers[] = { header(":status", code.text), header("location", "/elsewhere"),
                                       header("retry-after", retry_after ?: "0") };

        if (c->session)
                (void) nghttp2_submit_response(
                        c->session, exchange->stream_id, headers, ELEMENTSOF(headers),
                        &(nghttp2_data_provider){ { .ptr = exchange }, on_body_wanted });
        else
                put_text(c, AT("HTTP/1.1 %i X\r\nRetry-After: %s\r\nTransfer-Encoding: chunked\r\n\r\n",
                               status, retry_after ?: "0"));
        flush_soon(exchange);
}

void fake_send(Exchange *exchange, const char *text) {
        _cleanup_free_ char *json = strdup(text);
        FakeConnection *c = exchange->connection;

        for (char *p = json; (p = strchr(p, '\''));)
                *p = '"';
        if (c->session)
                append(&exchange->unsent, &exchange->unsent_size, json, strlen(json));
        else {
                put_text(c, AT("%zx\r\n", strlen(json)));
                put_text(c, json);
                put_text(c, "\r\n");
        }
        flush_soon(exchange);
}

void fake_end(Exchange *exchange) {
        exchange->ended = true;
        if (!exchange->connection->session)
                put_text(exchange->connection, "0\r\n\r\n");
        flush_soon(exchange);
}

void fake_answer(Exchange *exchange, int status, const char *body) {
        fake_begin(exchange, status, NULL);
        if (!isempty(body))
                fake_send(exchange, body);
        fake_end(exchange);
}

void fake_cut(Exchange *exchange) {
        FakeConnection *c = exchange->connection;

        flush(c);
        if (c->session)
                (void) nghttp2_submit_rst_stream(c->session, 0, exchange->stream_id, NGHTTP2_INTERNAL_ERROR);
        else
                hang_up(c);
        flush(c);
}

void fake_goaway(Exchange *exchange) {
        nghttp2_session *session = exchange->connection->session;

        (void) nghttp2_submit_goaway(session, 0, nghttp2_session_get_last_proc_stream_id(session),
                                     NGHTTP2_NO_ERROR, NULL, 0);
        flush(exchange->connection);
}

static Exchange *exchange_new(FakeConnection *c) {
        Exchange *exchange = calloc(1, sizeof(Exchange));

        assert_true(exchange && ARRAY_PUSH(c->fake->exchanges, exchange));
        exchange->connection = c;
        return exchange;
}

static void exchange_add_header(Exchange *exchange, const char *name, const char *value) {
        size_t used = strlen(exchange->headers);

        (void) text_format(exchange->headers + used, sizeof(exchange->headers) - used, "%s: %s\n", name,
                           value);
}

static void exchange_arrived(Exchange *exchange) {
        Fake *f = exchange->connection->fake;

        if (!endswith(exchange->path, "/api")) {
                assert_true(ARRAY_PUSH(f->requests, exchange));
                return;
        }

        f->checks++;
        f->check = exchange;
        if (f->check_status != 0)
                fake_answer(exchange, f->check_status, "{}");
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *userdata) {
        Exchange *exchange = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

        if (!exchange) {
                exchange = exchange_new(userdata);
                exchange->stream_id = frame->hd.stream_id;
                (void) nghttp2_session_set_stream_user_data(session, exchange->stream_id, exchange);
        }

        if (streq((const char *) name, ":method"))
                (void) TEXT_FORMAT(exchange->method, "%s", value);
        if (streq((const char *) name, ":path"))
                (void) TEXT_FORMAT(exchange->path, "%s", value);
        exchange_add_header(exchange, (const char *) name, (const char *) value);
        return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *userdata) {
        Exchange *exchange = nghttp2_session_get_stream_user_data(session, stream_id);

        (void) TEXT_FORMAT(exchange->body, "%.*s", (int) size, data);
        return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *userdata) {
        if (frame->hd.type <= NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
                exchange_arrived(nghttp2_session_get_stream_user_data(session, frame->hd.stream_id));
        return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream_id, uint32_t code, void *userdata) {
        Exchange *exchange = nghttp2_session_get_stream_user_data(session, stream_id);

        if (exchange)
                exchange->closed = true;
        return 0;
}

static void start_http2(FakeConnection *c) {
        nghttp2_settings_entry limit = { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_MAX };
        nghttp2_session_callbacks *callbacks;

        assert_int_equal(nghttp2_session_callbacks_new(&callbacks), 0);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        assert_int_equal(nghttp2_session_server_new(&c->session, callbacks, c), 0);
        nghttp2_session_callbacks_del(callbacks);
        assert_int_equal(nghttp2_submit_settings(c->session, 0, &limit, 1), 0);
}

static ssize_t pull(void *userdata, void *data, size_t size) {
        return read(((FakeConnection *) userdata)->fd, data, size);
}

static void start_tls(FakeConnection *c) {
        assert_int_equal(gnutls_init(&c->tls, GNUTLS_SERVER | GNUTLS_NONBLOCK), 0);
        gnutls_set_default_priority(c->tls);
        gnutls_credentials_set(c->tls, GNUTLS_CRD_CERTIFICATE, c->fake->credentials);
        gnutls_certificate_server_set_request(c->tls, GNUTLS_CERT_REQUEST);
        if (!c->fake->http1)
                gnutls_alpn_set_protocols(c->tls, &(gnutls_datum_t){ (unsigned char *) "h2", 2 }, 1, 0);
        gnutls_transport_set_ptr(c->tls, c);
        gnutls_transport_set_push_function(c->tls, push);
        gnutls_transport_set_pull_function(c->tls, pull);
        c->handshaking = true;
}

static void parse_http1(FakeConnection *c) {
        char *body = strstr(c->input, "\r\n\r\n"), *length = strcasestr(c->input, "content-length:"), *rest;
        Exchange *exchange;

        if (!body || (length && (long) strlen(body + 4) < strtol(strchr(length, ':') + 1, NULL, 10)))
                return;
        c->input_size = 0;

        if (startswith(c->input, "CONNECT ")) {
                (void) TEXT_FORMAT(c->fake->proxy_request, "%s", c->input);
                put_text(c, "HTTP/1.1 200 OK\r\n\r\n");
                return;
        }

        exchange = exchange_new(c);
        *body = '\0';
        (void) TEXT_FORMAT(exchange->body, "%s", body + 4);
        assert_int_equal(
                sscanf(strtok_r(c->input, "\r\n", &rest), "%7s %511s", exchange->method, exchange->path), 2);
        for (char *line, *p; (line = strtok_r(NULL, "\r\n", &rest));) {
                for (p = line; *p != ':'; p++)
                        *p = (char) tolower(*p);
                *p = '\0';
                exchange_add_header(exchange, line, p + 2);
        }
        exchange_arrived(exchange);
}

/* False when the connection is over. */
static bool receive(FakeConnection *c) {
        char first;

        if (!c->tls && recv(c->fd, &first, 1, MSG_PEEK) == 1 && first == TLS_HANDSHAKE_BYTE)
                start_tls(c);
        if (c->handshaking) {
                int r = gnutls_handshake(c->tls);

                if (r < 0)
                        return r == GNUTLS_E_AGAIN;
                c->handshaking = false;
                c->fake->saw_certificate = gnutls_certificate_get_peers(c->tls, &(unsigned){ 0 });
                if (!c->fake->http1)
                        start_http2(c);
        }

        for (;;) {
                char *end = c->input + c->input_size;
                size_t room = sizeof(c->input) - c->input_size - 1;
                ssize_t n = c->tls ? gnutls_record_recv(c->tls, end, room) : read(c->fd, end, room);

                if (n <= 0)
                        return n < 0 && (c->tls ? n == GNUTLS_E_AGAIN : errno == EAGAIN);
                if (c->session)
                        assert_int_equal(nghttp2_session_mem_recv(c->session, (uint8_t *) end, n), n);
                else {
                        c->input_size += n;
                        end[n] = '\0';
                        parse_http1(c);
                }
        }
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        if (receive(userdata))
                flush(userdata);
        else
                hang_up(userdata);
        return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *userdata) {
        FakeConnection *c = calloc(1, sizeof(FakeConnection));
        Fake *f = userdata;

        assert_true(c && ARRAY_PUSH(f->connections, c));
        c->fake = f;
        c->fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        assert_int_equal(setsockopt(c->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)), 0);
        assert_true(sd_event_add_io(f->event, &c->io, c->fd, EPOLLIN, on_io, c) >= 0);
        return 0;
}

void fake_listen(Fake *f) {
        struct sockaddr_in address = { AF_INET, htons(f->port), { htonl(INADDR_LOOPBACK) } };
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

        assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)), 0);
        assert_int_equal(bind(fd, (struct sockaddr *) &address, sizeof(address)), 0);
        assert_int_equal(listen(fd, SOMAXCONN), 0);
        assert_int_equal(getsockname(fd, (struct sockaddr *) &address, &(socklen_t){ sizeof(address) }), 0);
        f->port = ntohs(address.sin_port);
        assert_true(sd_event_add_io(f->event, &f->listener, fd, EPOLLIN, on_connection, f) >= 0);
        assert_true(sd_event_source_set_io_fd_own(f->listener, true) >= 0);
}

void fake_vanish(Fake *f) {
        f->listener = sd_event_source_disable_unref(f->listener);
        FOREACH_ITEM(c, f->connections)
                hang_up(*c);
}

Exchange *fake_next(Fake *f) {
        RUN_UNTIL(f, f->taken < f->requests.count);
        return f->requests.items[f->taken++];
}

void fake_write_kubeconfig(const Fake *f, const char *cluster, const char *user) {
        _cleanup_free_ char *filled = text_printf(cluster, f->port, f->port),
                            *text = text_printf("current-context: x\n"
                                                "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
                                                "clusters: [{name: c, cluster: {%s}}]\n"
                                                "users: [{name: u, user: {%s}}]\n",
                                                filled, user);

        fake_write(f, "kubeconfig", text);
}

static void on_change(void *userdata) {
        ((Fake *) userdata)->changes++;
}

void fake_start_client(Fake *f, const char *cluster, const char *user) {
        ApiTiming *timing;

        fake_write_kubeconfig(f, cluster, user);
        assert_int_equal(api_new(f->event, f->kubeconfig, on_change, f, &f->api), 0);
        timing = api_timing(f->api);
        timing->pause = timing->retry_first = 2 * USEC_PER_MSEC;
        timing->pause_max = timing->retry_unreachable = timing->retry_max = 40 * USEC_PER_MSEC;
}

void fake_connect(Fake *f) {
        fake_start_client(f, TLS_CLUSTER, "token: t");
        RUN_UNTIL(f, f->changes == 1);
}

void fake_capture_log(Fake *f) {
        f->log_fd = memfd_create("log", MFD_CLOEXEC);
        f->saved_stderr = stderr;
        stderr = fdopen(f->log_fd, "w");
        setbuf(stderr, NULL);
}

int fake_count_logged(const Fake *f, const char *words) {
        char text[8192];
        int count = 0;

        assert_true(file_reread(f->log_fd, text, sizeof(text)) >= 0);
        for (const char *p = text; (p = strstr(p, words)); p++)
                count++;
        return count;
}

int fake_setup(void **state) {
        Fake *f = malloc(sizeof(Fake));

        assert_non_null(f);
        *f = (Fake){ .directory = "/tmp/keelet-api-XXXXXX", .check_status = 200 };
        assert_non_null(mkdtemp(f->directory));
        assert_true(TEXT_FORMAT(f->kubeconfig, "%s/kubeconfig", f->directory) >= 0);
        assert_true(sd_event_new(&f->event) >= 0);
        make_certificates(f);
        fake_listen(f);
        *state = f;
        return 0;
}

int fake_teardown(void **state) {
        Fake *f = *state;

        if (f->saved_stderr) {
                fclose(stderr);
                stderr = f->saved_stderr;
        }

        api_free(f->api);
        fake_vanish(f);
        FOREACH_ITEM(c, f->connections) {
                nghttp2_session_del((*c)->session);
                gnutls_deinit((*c)->tls);
                free((*c)->output);
                free(*c);
        }
        FOREACH_ITEM(exchange, f->exchanges) {
                free((*exchange)->unsent);
                free(*exchange);
        }
        free(f->connections.items);
        free(f->exchanges.items);
        free(f->requests.items);
        gnutls_certificate_free_credentials(f->credentials);
        sd_event_unref(f->event);
        assert_int_equal(directory_remove(f->directory), 0);
        free(f);
        return 0;
}
