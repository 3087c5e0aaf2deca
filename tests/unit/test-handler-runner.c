/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The addresses and the cancelling of probes and hooks, and their actions other than httpGet. */
#include "base/file.h"
#include "handler-scene.h"

#define BYTES(literal) literal, sizeof(literal) - 1

/* HTTP/2 frames, for stream 1. Their payloads are shorter than 256 bytes. */
#define H2_SETTINGS "\0\0\0\4\0\0\0\0\0"
#define H2_HEADERS H2_SETTINGS "\0\0\1\1\4\0\0\0\1\x88"
#define H2_DATA(length, payload) "\0\0" length "\0\0\0\0\0\1" payload
#define H2_STATUS(two_digits) "\0\0\x10\1\5\0\0\0\1\0\x0bgrpc-status\2" two_digits
#define HEALTH(status) H2_HEADERS H2_DATA("\7", "\0\0\0\0\2\x08" status) H2_STATUS("00")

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

int main(void) {
        const struct CMUnitTest tests[] = {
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
