/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-api.h"
#include "kube-client/watch.h"

#define METADATA(name, version) \
        "'metadata': {'name': '" name "', 'resourceVersion': '" version "', 'managedFields': []}"
#define ITEM(name) "{" METADATA(name, "1") ", 'data': '\\u0000'}"
#define PAGE(metadata, items)                                                                   \
        "{'kind': 'PodList', 'apiVersion': 'v1', 'metadata': {'resourceVersion': '10'" metadata \
        "}, 'items': [" items "]}"
#define EVENT_START(type, name, version) \
        "{'type': '" type "', 'object': {'kind': 'Pod', 'apiVersion': 'v1', " METADATA(name, version)
#define EVENT(type, name, version) EVENT_START(type, name, version) ", 'data': '\\u0000'}}\n"
#define STATUS(code, message) "{'kind': 'Status', 'code': " #code ", 'message': '" message "'}"
#define ERROR_EVENT(code, message) "{'type': 'ERROR', 'object': " STATUS(code, message) "}\n"

#define VERSION_TOO_LARGE \
        "{'kind': 'Status', 'code': 504, 'details': {'causes': [{'reason': 'ResourceVersionTooLarge'}]}}"

#define WATCH_PATH "/pods?watch=true&allowWatchBookmarks=true&timeoutSeconds="
#define LIST_PATH "/pods?limit=2&fieldSelector=a%3Db"

typedef struct Observer {
        Fake *fake;
        Watch *watch;
        char seen[256];
        Watch *victim; /* freed by the next object */
        bool reload;   /* likewise, the client is reloaded */
} Observer;

static void see(Observer *o, const char *mark, const char *text) {
        size_t used = strlen(o->seen);

        (void) text_format(o->seen + used, sizeof(o->seen) - used, "%s%s", mark, text);
}

static void see_object(Observer *o, const char *mark, const json_t *object) {
        const json_t *metadata = json_object_get(object, "metadata");

        assert_string_equal(json_get_string(object, "kind"), "Pod");
        assert_string_equal(json_get_string(object, "apiVersion"), "v1");
        assert_null(json_object_get(metadata, "managedFields"));
        see(o, mark, json_get_string(metadata, "name"));

        o->victim = watch_free(o->victim);
        if (o->reload)
                api_reload(o->fake->api);
}

static void on_listing(void *userdata) {
        see(userdata, "[", "");
}

static void on_object(void *userdata, const json_t *object) {
        see_object(userdata, "+", object);
}

static void on_listed(void *userdata) {
        see(userdata, "]", "");
}

static void on_deleted(void *userdata, const json_t *object) {
        see_object(userdata, "-", object);
}

static void on_refused(void *userdata, const ApiReply *reply) {
        see(userdata, "!", reply->message);
}

static void observe_target(Fake *f, Observer *o, const WatchTarget *target) {
        static const WatchHandlers handlers = { on_listing, on_object, on_listed, on_deleted, on_refused };

        if (!f->api)
                fake_connect(f);
        *o = (Observer){ f };
        assert_int_equal(watch_new(f->event, f->api, target, &handlers, o, &o->watch), 0);
}

static void observe(Fake *f, Observer *o) {
        observe_target(f, o, &(WatchTarget){ "/pods", "a=b", 2 });
}

static void observer_done(Observer *o) {
        watch_free(o->watch);
}

static void expect_seen(Observer *o, const char *expected) {
        RUN_UNTIL(o->fake, strlen(o->seen) >= strlen(expected));
        assert_string_equal(o->seen, expected);
        o->seen[0] = '\0';
}

static Exchange *next_at(Fake *f, const char *path) {
        Exchange *exchange = fake_next(f);

        assert_string_equal(exchange->path, path);
        return exchange;
}

static Exchange *next_watch(Fake *f, const char *version) {
        Exchange *exchange = fake_next(f);

        assert_non_null(startswith(exchange->path, WATCH_PATH));
        assert_true(endswith(exchange->path, AT("&fieldSelector=a%%3Db&resourceVersion=%s", version)));
        return exchange;
}

/* Answers a list with nothing, and returns the watch that follows. */
static Exchange *list_nothing(Observer *o) {
        fake_answer(next_at(o->fake, LIST_PATH), 200, PAGE("", ""));
        expect_seen(o, "[]");
        return next_watch(o->fake, "10");
}

static void test_pages(void **state) {
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;

        observe(f, &o);
        fake_answer(next_at(f, LIST_PATH), 200, PAGE(", 'continue': 'x/='", ITEM("a") "," ITEM("b")));
        fake_answer(next_at(f, LIST_PATH "&continue=x%2F%3D"), 410, STATUS(410, "expired"));
        fake_answer(next_at(f, LIST_PATH), 200, PAGE(", 'continue': 'y'", ITEM("b")));
        fake_cut(next_at(f, LIST_PATH "&continue=y"));
        fake_answer(next_at(f, LIST_PATH "&continue=y"), 200, PAGE(", 'continue': ''", ITEM("c")));
        expect_seen(&o, "[+a+b[+b+c]");
        assert_in_range(strtol(next_watch(f, "10")->path + strlen(WATCH_PATH), NULL, 10), 300, 600);
}

#define LARGE_LIST_PATH "/pods?limit=500&fieldSelector=a%3Db"
#define LARGE_PAGE(metadata, items)                                                       \
        "{'kind':'PodList','apiVersion':'v1','metadata':{'resourceVersion':'10'" metadata \
        "},'items':[" items "]}\n"

static const WatchTarget indexed = { "/pods", "a=b", 2, .is_indexed = true };

static void test_indexed_list_takes_one_request(void **state) {
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;

        observe_target(f, &o, &indexed);
        fake_answer(next_at(f, LARGE_LIST_PATH), 200,
                    LARGE_PAGE("", ITEM("a") "," ITEM("\xc3\xa9") ",{" METADATA("c", "1") ",'items':[{}]}"));
        expect_seen(&o, "[+a+\xc3\xa9+c]");

        fake_answer(next_watch(f, "10"), 410, STATUS(410, "too old"));
        fake_answer(next_at(f, LARGE_LIST_PATH), 200, LARGE_PAGE("", ""));
        expect_seen(&o, "[]");
        next_watch(f, "10");
}

static void test_large_pages_outlast_failures(void **state) {
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;
        Exchange *exchange;

        observe_target(f, &o, &indexed);
        fake_answer(next_at(f, LARGE_LIST_PATH), 403, STATUS(403, "no") "\n");
        fake_answer(next_at(f, LARGE_LIST_PATH), 200, LARGE_PAGE(",'continue':'x'", ITEM("a")));
        exchange = next_at(f, LARGE_LIST_PATH "&continue=x");
        fake_begin(exchange, 200, NULL);
        fake_send(exchange, "{'kind':'PodList'");
        fake_cut(exchange);
        fake_answer(next_at(f, LARGE_LIST_PATH "&continue=x"), 200, LARGE_PAGE("", ITEM("b")));
        expect_seen(&o, "!no[+a+b]");
}

/* A list that was not read whole must not be reported as complete, or its missing pods would be stopped. */
static void test_unreadable_large_page_is_asked_for_in_small_ones(void **state) {
        _cleanup_free_ char *endless = text_repeat("", "0123456789abcdef", MIB + 1, "");
        const struct {
                const char *body, *seen;
        } cases[] = {
                { "", "[]" },
                { "{\n", "[]" },
                { endless, "[]" },
                { PAGE("", ITEM("a")) "\n", "[]" },
                { "{'kind':'PodList','items':[],'metadata':{'resourceVersion':'1'}}\n", "[]" },
                { "{'kind':'Status','items':[]}\n", "[]" },
                { LARGE_PAGE("", ITEM("a") ",1"), "[+a[]" },
                { LARGE_PAGE("", ITEM("a") ",{"), "[+a[]" },
                { LARGE_PAGE("", ITEM("a") "],'more':["), "[+a[]" },
        };
        Fake *f = *state;

        fake_capture_log(f);
        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(observer_done) Observer o = {};

                observe_target(f, &o, &indexed);
                fake_answer(next_at(f, LARGE_LIST_PATH), 200, c->body);
                fake_answer(next_at(f, LIST_PATH), 200, PAGE("", ""));
                next_watch(f, "10");
                expect_seen(&o, c->seen);
        }
}

static void on_absent(void *userdata, const json_t *object) {
        see(userdata, "-", object ? "object" : "absent");
}

static void test_one_object_by_name(void **state) {
        static const WatchHandlers handlers = { .on_object = on_object, .on_deleted = on_absent };
        static const char path[] = "/pods?limit=1&fieldSelector=metadata.name%3Da";
        _cleanup_(observer_done) Observer o = { *state };
        Fake *f = *state;

        fake_connect(f);
        assert_int_equal(
                watch_new(f->event, f->api, &(WatchTarget){ "/pods", .name = "a" }, &handlers, &o, &o.watch),
                0);
        fake_answer(next_at(f, path), 200, PAGE("", ITEM("a")));
        fake_answer(fake_next(f), 410, STATUS(410, "too old"));
        expect_seen(&o, "+a");
        fake_answer(next_at(f, path), 200, PAGE("", ""));
        expect_seen(&o, "-absent");
}

static void test_unusable_pages(void **state) {
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;

        observe(f, &o);
        fake_answer(next_at(f, LIST_PATH), 200, "{}");
        fake_answer(next_at(f, LIST_PATH), 200, PAGE("", "1"));
        fake_answer(next_at(f, LIST_PATH), 200, "{");
        fake_answer(next_at(f, "/pods?limit=1&fieldSelector=a%3Db"), 200, PAGE("", ""));
        expect_seen(&o, "[]");
}

static void check_events(Fake *f) {
        _cleanup_free_ char *big =
                text_repeat(EVENT_START("ADDED", "big", "13") ", 'data': '", "x", MIB, "'}}\n");
        _cleanup_(observer_done) Observer o = {};
        Exchange *exchange;

        observe(f, &o);
        exchange = list_nothing(&o);
        fake_begin(exchange, 200, NULL);
        fake_send(exchange, EVENT("ADDED", "a", "11") "\n" EVENT_START("MODIFIED", "b", "12"));
        expect_seen(&o, "+a");
        fake_send(exchange, "}}\n");
        expect_seen(&o, "+b");

        /* With nothing after it to push it through. */
        for (int i = 0; i < 3; i++) {
                fake_send(exchange, big);
                expect_seen(&o, "+big");
        }

        fake_send(exchange, EVENT("DELETED", "a", "14") EVENT_START("ADDED", "half", "15"));
        expect_seen(&o, "-a");
        fake_cut(exchange);

        fake_answer(next_watch(f, "14"), 200, EVENT("BOOKMARK", "", "20"));
        next_watch(f, "20");
        expect_seen(&o, "");
        assert_int_equal(f->changes, 1);
}

static void test_events(void **state) {
        check_events(*state);
}

static void test_events_over_http1(void **state) {
        ((Fake *) *state)->http1 = true;
        check_events(*state);
}

static void test_lists_again(void **state) {
        _cleanup_free_ char *endless = text_repeat("", "0123456789abcdef", MIB + 1, "");
        const struct {
                int status;
                const char *body;
        } cases[] = {
                { 410, STATUS(410, "too old") },
                { 200, ERROR_EVENT(410, "too old") },
                { 504, VERSION_TOO_LARGE },
                { 200, "{'type': 'ERROR', 'object': " VERSION_TOO_LARGE "}\n" },
                { 200, "{hush\n" EVENT("ADDED", "a", "11") },
                { 200, "{'type': 'ADDED', 'object': {}}\n" },
                { 200, endless },
        };
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;

        fake_capture_log(f);
        observe(f, &o);
        for (size_t i = 0; i < ELEMENTSOF(cases); i++)
                fake_answer(list_nothing(&o), cases[i].status, cases[i].body);
        list_nothing(&o);
        assert_int_equal(fake_count_logged(f, "Listing"), 1);
        assert_int_equal(fake_count_logged(f, "hush"), 0);
}

static void test_refusals(void **state) {
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;

        observe(f, &o);
        fake_answer(next_at(f, LIST_PATH), 403, STATUS(403, "not yet"));
        expect_seen(&o, "!not yet");
        fake_answer(list_nothing(&o), 403, STATUS(403, "no") "\n");
        fake_answer(next_watch(f, "10"), 429, "");
        fake_answer(next_watch(f, "10"), 200, ERROR_EVENT(500, "oops"));
        next_watch(f, "10");
        expect_seen(&o, "!no!oops");
}

static void test_short_watches_back_off(void **state) {
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;
        Exchange *exchange;
        usec_t start;

        observe(f, &o);
        exchange = list_nothing(&o);
        start = clock_monotonic();
        for (int i = 0; i < 6; i++) {
                fake_answer(exchange, 200, "");
                exchange = next_watch(f, "10");
        }
        assert_true(clock_monotonic() - start >= (2 + 4 + 8 + 16 + 32 + 40) * USEC_PER_MSEC);

        /* One that lasted is followed at once. */
        api_timing(f->api)->stable = 0;
        api_timing(f->api)->retry_first = api_timing(f->api)->retry_max = 10 * FAKE_TIMEOUT;
        fake_answer(exchange, 200, "");
        next_watch(f, "10");
}

static void test_back_off_ends_with_an_outage(void **state) {
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;

        observe(f, &o);
        api_timing(f->api)->retry_first = api_timing(f->api)->retry_max = 10 * FAKE_TIMEOUT;
        fake_answer(next_at(f, LIST_PATH), 403, STATUS(403, "no"));
        expect_seen(&o, "!no");

        fake_vanish(f);
        api_reload(f->api);
        RUN_UNTIL(f, !api_is_up(f->api));
        fake_listen(f);
        api_reload(f->api);
        list_nothing(&o);
}

static void test_overdue_watch(void **state) {
        _cleanup_(observer_done) Observer o = {};
        Fake *f = *state;
        Exchange *exchange;

        observe(f, &o);
        api_timing(f->api)->watch_min = USEC_PER_MSEC;
        exchange = list_nothing(&o);
        api_timing(f->api)->timeout = 300 * USEC_PER_MSEC;
        fake_begin(exchange, 200, NULL);
        next_watch(f, "10");
        RUN_UNTIL(f, exchange->closed);
}

static void test_handlers_may_free_other_watches_and_reload(void **state) {
        _cleanup_(observer_done) Observer o = {}, other = {};
        Exchange *exchange, *others;
        Fake *f = *state;

        observe(f, &o);
        exchange = list_nothing(&o);
        observe(f, &other);
        others = list_nothing(&other);

        o.victim = TAKE_PTR(other.watch);
        o.reload = true;
        fake_write_kubeconfig(f, TLS_CLUSTER, "client-certificate: client.pem");
        fake_begin(exchange, 200, NULL);
        fake_send(exchange, EVENT("ADDED", "a", "11") EVENT("ADDED", "b", "12"));
        fake_begin(others, 200, NULL);
        fake_send(others, EVENT("ADDED", "a", "11"));
        expect_seen(&o, "+a+b");
        next_watch(f, "12");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                FAKE_TEST(test_pages),
                FAKE_TEST(test_indexed_list_takes_one_request),
                FAKE_TEST(test_large_pages_outlast_failures),
                FAKE_TEST(test_unreadable_large_page_is_asked_for_in_small_ones),
                FAKE_TEST(test_one_object_by_name),
                FAKE_TEST(test_unusable_pages),
                FAKE_TEST(test_events),
                FAKE_TEST(test_events_over_http1),
                FAKE_TEST(test_lists_again),
                FAKE_TEST(test_refusals),
                FAKE_TEST(test_short_watches_back_off),
                FAKE_TEST(test_back_off_ends_with_an_outage),
                FAKE_TEST(test_overdue_watch),
                FAKE_TEST(test_handlers_may_free_other_watches_and_reload),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
