/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs probes and hooks against scripted servers. Each server is a thread on loopback, which answers one
 * connection after another. The scene also holds that port of 127.0.0.2, which refuses connections, so that
 * no handler can reach another program. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "helpers.h"
#include "probe/runner.h"

#define TEST_TIMEOUT (60 * USEC_PER_SEC)
#define BRIEF (200 * USEC_PER_MSEC)

#define ANSWER(status, headers, body) "HTTP/1.1 " status " X\r\n" headers "\r\n" body
#define REDIRECT(location) ANSWER("302", "Location: " location "\r\n", "moved")
#define FINE ANSWER("200", "Content-Length: 2\r\n", "ok")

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

/* The scene replaces getaddrinfo(). It counts its calls, and a look-up of "slow.test" waits for the
 * semaphore. */
extern sem_t slow_lookups;
extern atomic_int n_lookups;

static const Handler http = { .type = HANDLER_HTTP }, tcp = { .type = HANDLER_TCP },
                     grpc = { .type = HANDLER_GRPC };
static const HandlerRequest probe = {}, hook = { .is_hook = true }, brief_probe = { .timeout = BRIEF };
static const Script fine = { { FINE } }, closed = { .refuses = true };

/* Each stops the last server and starts another: on loopback, or as the container runtime. */
void serve(Fixture *f, Script script);
void serve_runtime(Fixture *f, Script script);
void stop_server(Fixture *f);

/* Starts a handler against the server. */
void begin(Fixture *f, Handler handler, HandlerRequest request);
/* Runs a handler to its end. The expected text may be NULL for any. */
void expect(Fixture *f, const char *label, Handler handler, HandlerRequest request, HandlerResult result,
            const char *text);
/* Stops the server, and checks the last request that it got. */
void expect_request(Fixture *f, const char *text);

/* For cmocka. A test's state is its Fixture. */
int set_up(void **state);
int tear_down(void **state);
int set_up_group(void **state);
int tear_down_group(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
