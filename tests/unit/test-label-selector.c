/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/label-selector.h"
#include "api/match.h"
#include "helpers.h"

static void test_selectors(void **state) {
        static const struct {
                const char *text;
                int matches; /* -1 if it is not valid */
        } cases[] = {
                { "", 1 },
                { "app=web", 1 },
                { "app == web", 1 },
                { "app=db", 0 },
                { "app!=db,example.com/size>2", 1 },
                { "missing!=x", 1 },
                { "app in (db, web)", 1 },
                { "app notin (web)", 0 },
                { "app", 1 },
                { "!app", 0 },
                { "!missing", 1 },
                { "empty=", 1 },
                { "app=web,missing", 0 },
                { "=web", -1 },
                { "app in (web", -1 },
                { "app=a b", -1 },
                { "app,", -1 },
                { "app>x", -1 },
        };
        _cleanup_json_ json_t *object =
                json_from_text("metadata: {labels: {app: web, empty: '', example.com/size: '3'}}");

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                SelectorTerm selector;
                Error error;

                expect_int(c->text,
                           label_selector_parse(&arena, c->text, &selector, &error) < 0
                                   ? -1
                                   : selector_matches(&selector, object),
                           c->matches);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = { cmocka_unit_test(test_selectors) };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
