/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-api.h"
#include "kube-client/outage.h"
#include "kube-client/request-stats.h"

#define WARNING "cannot be used"
#define SHORT_TIMEOUT (600 * USEC_PER_MSEC)

typedef struct Call {
        ApiCall *handle;
        int replies, status;
        char message[1024];
        int64_t n; /* the body's member of that name */
} Call;

static void on_reply(void *userdata, const ApiReply *reply) {
        Call *call = userdata;

        assert_null(call->handle);
        assert_true(!!reply->body == (reply->status / 100 == 2));
        call->replies++;
        call->status = reply->status;
        call->n = json_get_integer(reply->body, "n");
        (void) TEXT_FORMAT(call->message, "%s", reply->message);
}

static void get(Fake *f, Call *call) {
        *call = (Call){};
        assert_int_equal(api_call(f->api, &(ApiRequest){ API_GET, "/x" }, on_reply, call, &call->handle), 0);
}

static void expect_reply(Fake *f, Call *call, int status) {
        RUN_UNTIL(f, call->replies > 0);
        expect_int(call->message, call->status, status);
}

static Exchange *round_trip(Fake *f) {
        Exchange *exchange;
        Call call;

        get(f, &call);
        exchange = fake_next(f);
        fake_answer(exchange, 200, "{}");
        expect_reply(f, &call, 200);
        return exchange;
}

static void check_verbs(Fake *f, const char *cluster) {
        static const char *const methods[] = { "GET", "POST", "PATCH", "DELETE" };
        _cleanup_json_ json_t *body = json_pack("{s:i}", "a", 1);

        fake_start_client(f, cluster, "token: t");
        for (ApiVerb verb = API_GET; verb <= API_DELETE; verb++) {
                ApiRequest request = { verb, "/x?y=%2F", verb == API_GET ? NULL : body };
                Exchange *exchange;
                Call call = {};

                assert_int_equal(api_call(f->api, &request, on_reply, &call, &call.handle), 0);
                exchange = fake_next(f);
                assert_string_equal(exchange->method, methods[verb]);
                assert_string_equal(exchange->path, request.path);
                assert_string_equal(exchange->body, request.body ? "{\"a\":1}" : "");
                expect_words(exchange->headers, "authorization: Bearer t\n");
                expect_words(exchange->headers, "user-agent: keelet/" PACKAGE_VERSION "\n");
                if (request.body)
                        expect_words(exchange->headers, verb == API_PATCH
                                                                ? "strategic-merge-patch+json"
                                                                : "content-type: application/json");
                fake_answer(exchange, 201, "{'n': 7, 's': '\\u0000'}");
                expect_reply(f, &call, 201);
                assert_int_equal(call.n, 7);
        }
        assert_int_equal(f->connections.count, 1);

        /* An idle client sends nothing more. */
        for (int turns = 0; sd_event_run(f->event, 20 * USEC_PER_MSEC) > 0; turns++)
                assert_true(turns < 10);
        assert_int_equal(f->checks, 1);
}

static void test_http2(void **state) {
        check_verbs(*state, TLS_CLUSTER);
}

static void test_http1(void **state) {
        ((Fake *) *state)->http1 = true;
        check_verbs(*state, TLS_CLUSTER);
}

static void test_plain(void **state) {
        check_verbs(*state, PLAIN_CLUSTER);
}

static void test_failures_are_described(void **state) {
        _cleanup_free_ char *huge = text_repeat("{'s': '", "0123456789abcdef", MIB, "'}");
        const struct {
                int status, reported;
                const char *body, *message;
        } cases[] = {
                { 409, 409, "{'kind': 'Status', 'message': 'it exists'}", "it exists" },
                { 500, 500, "{'kind': 'Secret', 'message': 'hush'}", "HTTP status 500" },
                { 502, 502, "<html>hush", "HTTP status 502" },
                { 302, 302, "", "HTTP status 302" },
                { 200, API_INTERRUPTED, "{hush", "the answer is not a JSON object" },
                { 200, API_INTERRUPTED, huge, "the answer is too large" },
        };
        Fake *f = *state;
        Call call;

        fake_connect(f);
        for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
                get(f, &call);
                fake_answer(fake_next(f), cases[i].status, cases[i].body);
                expect_reply(f, &call, cases[i].reported);
                assert_string_equal(call.message, cases[i].message);
        }
        round_trip(f);
        assert_int_equal(f->changes, 1);
}

static int64_t count_requests(const char *method, int status) {
        int64_t count = 0;

        for (const RequestStats *stats = request_stats_first(); stats; stats = stats->next)
                FOREACH_ITEM(entry, stats->statuses)
                        count += streq(stats->method, method) && entry->status == status ? entry->count : 0;
        return count;
}

static void test_requests_are_counted(void **state) {
        static const int statuses[] = { 202, 410, API_INTERRUPTED };
        Fake *f = *state;

        fake_connect(f);
        FOREACH_ITEM(status, CASES(statuses)) {
                int64_t before = count_requests("DELETE", *status);
                Exchange *exchange;
                Call call = {};

                assert_int_equal(
                        api_call(f->api, &(ApiRequest){ API_DELETE, "/x" }, on_reply, &call, &call.handle),
                        0);
                exchange = fake_next(f);
                if (*status == API_INTERRUPTED)
                        fake_vanish(f);
                else
                        fake_answer(exchange, *status, "{}");
                expect_reply(f, &call, *status);
                assert_int_equal(count_requests("DELETE", *status), before + 1);
        }
}

static void test_calls_share_connections(void **state) {
        Fake *f = *state;
        Call calls[250];

        fake_connect(f);
        for (size_t i = 0; i < ELEMENTSOF(calls); i++)
                get(f, &calls[i]);
        RUN_UNTIL(f, f->requests.count == ELEMENTSOF(calls));
        assert_int_equal(f->connections.count, 3);

        for (size_t i = 0; i < ELEMENTSOF(calls); i++)
                api_call_cancel(calls[i].handle);
        f->taken = f->requests.count;
        round_trip(f);
        assert_int_equal(f->connections.count, 3);
}

static void test_429_is_sent_again(void **state) {
        Fake *f = *state;
        Exchange *exchange;
        usec_t start;
        Call call;

        fake_connect(f);
        get(f, &call);
        fake_answer(fake_next(f), 429, "");

        exchange = fake_next(f);
        start = clock_monotonic();
        fake_begin(exchange, 429, "86400");
        fake_end(exchange);
        fake_answer(fake_next(f), 200, "{}");
        assert_true(clock_monotonic() - start >= api_timing(f->api)->pause_max);
        expect_reply(f, &call, 200);
}

static void test_rejected_credential(void **state) {
        Call rejected, bystander, later;
        Fake *f = *state;

        fake_capture_log(f);
        fake_connect(f);
        get(f, &bystander);
        fake_next(f);
        get(f, &rejected);
        f->check_status = 401;
        fake_answer(fake_next(f), 401, "");
        expect_reply(f, &rejected, API_INTERRUPTED);
        expect_reply(f, &bystander, API_INTERRUPTED);
        assert_false(api_is_up(f->api));
        expect_words(api_problem(f->api), f->kubeconfig);

        get(f, &later);
        RUN_UNTIL(f, f->checks == 5);
        assert_int_equal(f->requests.count, 2);

        fake_write_kubeconfig(f, TLS_CLUSTER, "token: mended");
        f->check_status = 200;
        expect_words(fake_next(f)->headers, "Bearer mended");
        api_call_cancel(later.handle);
        assert_null(api_problem(f->api));
        assert_int_equal(f->changes, 3);
        assert_int_equal(fake_count_logged(f, WARNING), 1);
        assert_int_equal(fake_count_logged(f, "Connected"), 2);
}

static void test_restart_costs_one_warning(void **state) {
        static const int starting[] = { 401, 403, 429, 503, 200 };
        Fake *f = *state;
        Call call;

        fake_capture_log(f);
        fake_connect(f);
        get(f, &call);
        fake_next(f);
        fake_vanish(f);
        expect_reply(f, &call, API_INTERRUPTED);
        RUN_UNTIL(f, f->changes == 2);
        expect_words(api_problem(f->api), "cannot reach");

        fake_listen(f);
        FOREACH_ITEM(status, CASES(starting)) {
                int checks = f->checks;

                assert_false(api_is_up(f->api));
                f->check_status = *status;
                RUN_UNTIL(f, f->checks > checks);
        }
        RUN_UNTIL(f, f->changes == 3);
        assert_int_equal(fake_count_logged(f, WARNING), 1);
}

static void test_lasting_rejection_is_logged(void **state) {
        Outage outage = {};

        assert_true(outage_record(&outage, OUTAGE_UNREACHABLE, 100, 10));
        assert_false(outage_record(&outage, OUTAGE_CREDENTIAL, 101, 10));
        assert_false(outage_record(&outage, OUTAGE_UNREACHABLE, 105, 10));
        assert_false(outage_record(&outage, OUTAGE_CREDENTIAL, 112, 10));
        assert_true(outage_record(&outage, OUTAGE_CREDENTIAL, 122, 10));
        assert_false(outage_record(&outage, OUTAGE_CREDENTIAL, 200, 10));
        assert_true(outage_record(&outage, OUTAGE_KUBECONFIG, 201, 10));
}

static void test_one_bad_request_harms_no_other(void **state) {
        Exchange *exchange;
        Call bad, bystander;
        Fake *f = *state;

        fake_connect(f);
        get(f, &bystander);
        exchange = fake_next(f);

        get(f, &bad);
        fake_cut(fake_next(f));
        expect_reply(f, &bad, API_INTERRUPTED);

        get(f, &bad);
        fake_answer(fake_next(f), 401, "");
        expect_reply(f, &bad, API_INTERRUPTED);

        /* The calls that follow need another connection. */
        fake_goaway(exchange);
        while (sd_event_run(f->event, 20 * USEC_PER_MSEC) > 0)
                continue;
        assert_ptr_not_equal(round_trip(f)->connection, exchange->connection);

        fake_answer(exchange, 200, "{}");
        expect_reply(f, &bystander, 200);
        assert_int_equal(f->changes, 1);
}

static void test_slow_request_on_a_live_connection(void **state) {
        Fake *f = *state;
        Call call;

        fake_connect(f);
        api_timing(f->api)->timeout = SHORT_TIMEOUT;
        get(f, &call);
        expect_reply(f, &call, API_INTERRUPTED);
        assert_true(api_is_up(f->api));
        assert_int_equal(f->checks, 2);
}

static void test_silent_peer(void **state) {
        Fake *f = *state;
        Call call;

        fake_connect(f);
        api_timing(f->api)->timeout = SHORT_TIMEOUT / 4;
        f->check_status = 0;
        get(f, &call);
        expect_reply(f, &call, API_INTERRUPTED);
        expect_words(api_problem(f->api), "no answer in time");

        api_timing(f->api)->timeout = FAKE_TIMEOUT;
        f->check_status = 200;
        api_reload(f->api);
        RUN_UNTIL(f, api_is_up(f->api));
        assert_true(f->connections.count > 1);
}

static void test_problems(void **state) {
        static const struct {
                const char *cluster, *user;
                int status;
                const char *words;
        } cases[] = {
                { TLS_CLUSTER, "client-certificate: expired.pem", 401, "expired at 2001-09-09T01:46:40Z" },
                { TLS_CLUSTER, "", 403, "has none" },
                { TLS_CLUSTER, "auth-provider: {}", 200, "credential plugins" },
                { TLS_CLUSTER, "", 404, "does not answer as an API server" },
                { TLS_CLUSTER ", tls-server-name: other", "", 200, "does not verify" },
                { "server: 'https://127.0.0.1:%i', certificate-authority: other-ca.crt", "", 200,
                  "does not verify" },
                { "server: 'https://127.0.0.1:%i'", "", 200, "set certificate-authority" },
        };
        Fake *f = *state;

        FOREACH_ITEM(c, CASES(cases)) {
                f->check_status = c->status;
                fake_start_client(f, c->cluster, c->user);
                assert_null(api_problem(f->api));
                RUN_UNTIL(f, api_problem(f->api));
                expect_words(api_problem(f->api), c->words);
                expect_words(api_problem(f->api), f->kubeconfig);
                f->api = api_free(f->api);
        }
        assert_int_equal(f->changes, 0);
}

static void test_proxy_and_tls_name(void **state) {
        Fake *f = *state;

        fake_start_client(f,
                          "server: 'https://localhost:%i/prefix/', tls-server-name: kubernetes, "
                          "certificate-authority: ca.crt, proxy-url: 'http://u:p%%40@127.0.0.1:%i'",
                          "client-certificate: client.crt, client-key: client.key");
        assert_string_equal(round_trip(f)->path, "/prefix/x");
        expect_words(f->check->headers, ":authority: localhost:");
        expect_words(f->proxy_request, "CONNECT localhost:");
        expect_words(f->proxy_request, "Basic dTpwQA==");
        assert_null(strstr(strempty(f->check->headers), "dTpwQA=="));
        assert_true(f->saw_certificate);
}

static void test_token_file_is_read_again(void **state) {
        Fake *f = *state;

        fake_write(f, "token", "one\n");
        fake_start_client(f, TLS_CLUSTER, "tokenFile: token");
        expect_words(round_trip(f)->headers, "Bearer one\n");

        api_timing(f->api)->token_age = 0;
        fake_write(f, "token", "two");
        expect_words(round_trip(f)->headers, "Bearer two\n");
        fake_write(f, "token", "");
        expect_words(round_trip(f)->headers, "Bearer two\n");
}

static void test_reload(void **state) {
        Fake *f = *state;
        Call call;

        fake_connect(f);
        api_reload(f->api);
        fake_write(f, "kubeconfig", "{");
        api_reload(f->api);
        round_trip(f);
        assert_int_equal(f->connections.count, 1);

        get(f, &call);
        fake_next(f);
        fake_write_kubeconfig(f, TLS_CLUSTER, "client-certificate: client.pem");
        api_reload(f->api);
        expect_reply(f, &call, API_INTERRUPTED);
        round_trip(f);
        assert_true(f->saw_certificate);
        assert_int_equal(f->connections.count, 2);
        assert_int_equal(f->changes, 1);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                FAKE_TEST(test_http2),
                FAKE_TEST(test_http1),
                FAKE_TEST(test_plain),
                FAKE_TEST(test_failures_are_described),
                FAKE_TEST(test_requests_are_counted),
                FAKE_TEST(test_calls_share_connections),
                FAKE_TEST(test_429_is_sent_again),
                FAKE_TEST(test_rejected_credential),
                FAKE_TEST(test_restart_costs_one_warning),
                cmocka_unit_test(test_lasting_rejection_is_logged),
                FAKE_TEST(test_one_bad_request_harms_no_other),
                FAKE_TEST(test_slow_request_on_a_live_connection),
                FAKE_TEST(test_silent_peer),
                FAKE_TEST(test_problems),
                FAKE_TEST(test_proxy_and_tls_name),
                FAKE_TEST(test_token_file_is_read_again),
                FAKE_TEST(test_reload),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
