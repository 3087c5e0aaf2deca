/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/claims.h"
#include "fake-api.h"

#define BOUND "{'spec': {'volumeName': 'pv'}, 'status': {'phase': 'Bound'}}"
#define FORBIDDEN "{'kind': 'Status', 'message': 'no relationship'}"

typedef struct Fetch {
        ClaimFetcher fetcher;
        ClaimFetch *handle;
        bool done, has_claim, has_volume;
        Error error;
} Fetch;

static void on_claim(void *userdata, const json_t *claim, const json_t *volume, const Error *error) {
        Fetch *fetch = userdata;

        assert_null(fetch->handle);
        fetch->done = true;
        fetch->has_claim = claim;
        fetch->has_volume = volume;
        if (!volume)
                fetch->error = *error;
}

/* Returns the request for the claim. */
static Exchange *start(Fake *f, Fetch *fetch) {
        Exchange *exchange;

        fake_connect(f);
        *fetch = (Fetch){ .fetcher = { .event = f->event, .api = f->api } };
        assert_int_equal(claim_fetch(&fetch->fetcher, CLAIM_PERSISTENT_VOLUME, "shop", "data", on_claim,
                                     fetch, &fetch->handle),
                         0);
        exchange = fake_next(f);
        assert_string_equal(exchange->path, "/api/v1/namespaces/shop/persistentvolumeclaims/data");
        return exchange;
}

/* The authorizer learns of a pod a moment after its node does. */
static void test_a_brief_refusal_is_waited_out(void **state) {
        Fake *f = *state;
        Exchange *exchange;
        Fetch fetch;

        fake_answer(start(f, &fetch), 403, FORBIDDEN);
        fake_answer(fake_next(f), 200, BOUND);
        exchange = fake_next(f);
        assert_string_equal(exchange->path, "/api/v1/persistentvolumes/pv");
        fake_answer(exchange, 200, "{}");
        RUN_UNTIL(f, fetch.done);
        assert_true(fetch.has_claim && fetch.has_volume);
}

static void test_a_lasting_refusal_is_reported(void **state) {
        Fake *f = *state;
        Fetch fetch;

        fake_answer(start(f, &fetch), 200, BOUND);
        while (!fetch.done) {
                fake_answer(fake_next(f), 403, FORBIDDEN);
                RUN_UNTIL(f, fetch.done || f->requests.count > f->taken);
        }
        expect_words(fetch.error.message,
                     "PersistentVolume \"pv\": no relationship; check that its claimRef");
}

static void test_a_missing_claim(void **state) {
        Fake *f = *state;
        Fetch fetch;

        fake_answer(start(f, &fetch), 404, "{}");
        RUN_UNTIL(f, fetch.done);
        assert_false(fetch.has_claim);
        expect_words(fetch.error.message, "claim \"data\" does not exist");
}

static void test_an_unbound_claim(void **state) {
        Fake *f = *state;
        Fetch fetch;

        fake_answer(start(f, &fetch), 200, "{'status': {'phase': 'Pending'}}");
        RUN_UNTIL(f, fetch.done);
        assert_true(fetch.has_claim && !fetch.has_volume);
        assert_int_equal(f->requests.count, 1);
}

static void test_stopping_cancels(void **state) {
        Fake *f = *state;
        Fetch fetch;
        Exchange *exchange = start(f, &fetch);

        claim_fetcher_done(&fetch.fetcher);
        assert_null(fetch.handle);
        fake_answer(exchange, 404, "{}");
        while (sd_event_run(f->event, 50 * USEC_PER_MSEC) > 0)
                ;
        assert_false(fetch.done);
}

static void test_a_name_cannot_change_the_path(void **state) {
        ClaimFetch *handle = NULL;

        assert_int_equal(claim_fetch(&(ClaimFetcher){}, CLAIM_PERSISTENT_VOLUME, "shop", "../secrets/x",
                                     on_claim, NULL, &handle),
                         -EINVAL);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                FAKE_TEST(test_a_brief_refusal_is_waited_out),
                FAKE_TEST(test_a_lasting_refusal_is_reported),
                FAKE_TEST(test_a_missing_claim),
                FAKE_TEST(test_an_unbound_claim),
                FAKE_TEST(test_stopping_cancels),
                cmocka_unit_test(test_a_name_cannot_change_the_path),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
