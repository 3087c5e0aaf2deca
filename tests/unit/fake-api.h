/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An API server on loopback. It shares the client's event loop, and answers each request when and how the
 * test says. One port serves plain HTTP/1.1, TLS with HTTP/2 or HTTP/1.1, and as a proxy to itself. */
#pragma once

#include <gnutls/gnutls.h>

#include "helpers.h"
#include "kube-client/client.h"

typedef struct FakeConnection FakeConnection;

typedef struct Exchange {
        FakeConnection *connection;
        int32_t stream_id;
        char method[8], path[512];
        char headers[1024]; /* "name: value\n", with the names in lower case */
        char body[256];
        bool closed;

        /* Over HTTP/2, what is yet to be sent. */
        char *unsent;
        size_t unsent_size, sent;
        bool ended;
} Exchange;

/* Its directory has ca.crt and other-ca.crt, and from the first of them server.pem (for 127.0.0.1 and
 * "kubernetes"), client.crt, client.key, client.pem and expired.pem. */
typedef struct Fake {
        char directory[64], kubeconfig[96];
        int port;
        sd_event *event;
        ApiClient *api;
        int changes; /* calls of the client's on_change */

        bool http1;       /* even over TLS */
        int check_status; /* 0 leaves health checks unanswered */
        int checks;
        Exchange *check; /* the last */
        char proxy_request[1024];
        bool saw_certificate;

        ARRAY(FakeConnection *) connections;   /* all that there have been */
        ARRAY(Exchange *) exchanges, requests; /* the second has the complete ones, without health checks */
        size_t taken;

        sd_event_source *listener;
        gnutls_certificate_credentials_t credentials;
        FILE *saved_stderr;
        int log_fd;
} Fake;

#define FAKE_TIMEOUT (30 * USEC_PER_SEC)
#define RUN_UNTIL(f, condition)                                               \
        for (usec_t _limit = clock_monotonic() + FAKE_TIMEOUT; !(condition);) \
        assert_true(sd_event_run((f)->event, FAKE_TIMEOUT) > 0 && clock_monotonic() < _limit)

int fake_setup(void **state);
int fake_teardown(void **state);
#define FAKE_TEST(test) cmocka_unit_test_setup_teardown(test, fake_setup, fake_teardown)

void fake_write(const Fake *f, const char *name, const char *text);
/* The fields are in flow style. "%i" in the cluster's stands for the port, up to twice. */
void fake_write_kubeconfig(const Fake *f, const char *cluster, const char *user);
#define PLAIN_CLUSTER "server: 'http://127.0.0.1:%i'"
#define TLS_CLUSTER "server: 'https://127.0.0.1:%i', certificate-authority: ca.crt"

/* Makes f->api, with pauses of milliseconds. */
void fake_start_client(Fake *f, const char *cluster, const char *user);
/* The same over HTTP/2 with a token, and waits until it is up. */
void fake_connect(Fake *f);

void fake_listen(Fake *f);
/* Stops listening, and closes all connections. */
void fake_vanish(Fake *f);

/* Waits for the next request. */
Exchange *fake_next(Fake *f);

/* Bodies have ' in place of ". */
void fake_begin(Exchange *exchange, int status, const char *retry_after);
void fake_send(Exchange *exchange, const char *text);
void fake_end(Exchange *exchange);
void fake_answer(Exchange *exchange, int status, const char *body);
/* Resets the stream, or over HTTP/1.1 closes the connection. */
void fake_cut(Exchange *exchange);
void fake_goaway(Exchange *exchange);

/* Collects the log until teardown. */
void fake_capture_log(Fake *f);
int fake_count_logged(const Fake *f, const char *words);

#define expect_words(text, words)                                               \
        ({                                                                      \
                if (!strstr(strempty(text), words))                             \
                        fail_msg("\"%s\" lacks \"%s\"", strempty(text), words); \
        })
