/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Versioned JSON files that survive a restart. */
#include "base/checkpoint.h"
#include "scratch.h"

static const CheckpointType type = { "state/pods", 2 };

static void test_save_load_and_remove(void **state) {
        _cleanup_json_ json_t *loaded = NULL;

        assert_int_equal(checkpoint_load(&type, "a", &loaded), -ENOENT);
        assert_int_equal(checkpoint_save(&type, "a", json_from_text("{'old': true}")), 0);
        assert_int_equal(checkpoint_save(&type, "a", json_from_text("{'n': 1}")), 0);
        expect_mode("state/pods", S_IFDIR | 0700);
        expect_mode("state/pods/a.json", S_IFREG | 0600);

        assert_int_equal(checkpoint_load(&type, "a", &loaded), 0);
        expect_json("a", loaded, "{'version': 2, 'n': 1}");

        assert_int_equal(checkpoint_remove(&type, "a"), 0);
        expect_mode("state/pods/a.json", 0);
        assert_int_equal(checkpoint_remove(&type, "a"), 0);
}

static void test_a_failed_save_keeps_the_old_checkpoint(void **state) {
        _cleanup_json_ json_t *loaded = NULL;

        assert_int_equal(checkpoint_save(&type, "a", json_from_text("{'n': 1}")), 0);
        assert_int_equal(checkpoint_save(&type, "a", NULL), -ENOMEM);
        make_directory("state/pods/a.json.new", 0700);
        assert_int_equal(checkpoint_save(&type, "a", json_from_text("{'n': 2}")), -EISDIR);

        assert_int_equal(checkpoint_load(&type, "a", &loaded), 0);
        expect_json("a", loaded, "{'version': 2, 'n': 1}");
}

static void test_format(void **state) {
        _cleanup_free_ char *text = checkpoint_format(&type, json_pack("{s:f}", "share", 0.1));

        assert_string_equal(text, "{\"version\":2,\"share\":0.1}");
}

static void test_versions_and_damage(void **state) {
        static const struct {
                const char *text;
                int result;
        } cases[] = {
                { "{\"version\": 2, \"data\": \"a\\u0000b\"}", 0 },
                { "{\"version\": 3}", -EPROTONOSUPPORT },
                { "{\"version\": 1}", -EBADMSG },
                { "{\"version\": \"2\"}", -EBADMSG },
                { "{\"version\": 2", -EBADMSG },
                { "[2]", -EBADMSG },
                { "", -EBADMSG },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *parsed = NULL;

                expect_int(c->text, checkpoint_parse(&type, c->text, &parsed), c->result);
                expect_int(c->text, parsed != NULL, c->result == 0);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_save_load_and_remove),
                IN_SCRATCH_DIRECTORY(test_a_failed_save_keeps_the_old_checkpoint),
                cmocka_unit_test(test_format),
                cmocka_unit_test(test_versions_and_damage),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
