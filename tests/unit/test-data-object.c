/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-objects.h"

static void test_values(void **state) {
        static const struct {
                const char *json, *data;
                size_t size;
                ObjectKind kind;
                bool binary;
        } cases[] = {
                { "{'data': {'z': '', 'k': 'eA==', 'a': ''}}", "eA==", 4, OBJECT_CONFIG_MAP },
                { "{'data': {'k': 'a\\u0000b'}}", "a\0b", 3, OBJECT_CONFIG_MAP },
                { "{'data': null, 'binaryData': {'k': 'AP8='}}", "\0\xff", 2, OBJECT_CONFIG_MAP, true },
                { "{'data': {'k': 'eA=='}}", "x", 1, OBJECT_SECRET },
                { "{'data': {'k': 'eHl6'}, 'binaryData': {'k': ''}}", "xyz", 3, OBJECT_SECRET },
                { "{'data': {'k': ''}}", "", 0, OBJECT_SECRET },
                { "{'data': {'k': null}}", "", 0, OBJECT_SECRET },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(data_object_freep) DataObject *object = data_object_from_text(c->kind, c->json);
                const DataItem *item = data_object_find(object, "k");

                expect_int(c->json, item->size, c->size);
                expect_int(c->json, memcmp(item->data, c->data, c->size + 1), 0);
                expect_int(c->json, item->binary, c->binary);
                assert_null(data_object_find(object, "K"));
        }
}

static void test_malformed(void **state) {
        static const char *const cases[] = {
                "[]",
                "{'data': []}",
                "{'data': {'k': 1}}",
                "{'binaryData': {'k': '!!!!'}}",
                "{'binaryData': {'k': 'eA'}}",
                "{'binaryData': {'k': 'eHl6-Hl6'}}",
                "{'data': {'k': ''}, 'binaryData': {'k': ''}}",
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(*c, !data_object_from_text(OBJECT_CONFIG_MAP, *c), true);
}

static void test_bad_keys_are_dropped(void **state) {
        _cleanup_free_ char *text = text_repeat(
                "{'type': 'Opaque', 'data': {'': '', '.': '', '..': '', '..data': '', 'a/b': '', 'a=b': '', '.a..B-_9': '', '",
                "k", 254, "': ''}}");
        _cleanup_(data_object_freep) DataObject *object = data_object_from_text(OBJECT_SECRET, text);

        assert_int_equal(object->items.count, 1);
        assert_string_equal(object->items.items[0].key, ".a..B-_9");
        assert_string_equal(object->type, "Opaque");
}

static void test_equality(void **state) {
        static const struct {
                const char *json;
                bool equal;
        } cases[] = {
                { "{'metadata': {'resourceVersion': '2'}, 'data': {'b': 'x\\u0000y', 'a': ''}}", true },
                { "{'data': {'a': '', 'b': 'x\\u0000z'}}", false },
                { "{'data': {'a': '', 'b': 'x'}}", false },
                { "{'data': {'a': '', 'c': 'x\\u0000y'}}", false },
                { "{'data': {'b': 'x\\u0000y'}, 'binaryData': {'a': ''}}", false },
                { "{}", false },
        };
        _cleanup_(data_object_freep) DataObject *object =
                data_object_from_text(OBJECT_CONFIG_MAP, "{'data': {'a': '', 'b': 'x\\u0000y'}}");

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(data_object_freep) DataObject *other =
                        data_object_from_text(OBJECT_CONFIG_MAP, c->json);

                assert_non_null(other);
                expect_int(c->json, data_objects_equal(object, other), c->equal);
        }
        assert_true(data_objects_equal(NULL, NULL));
        assert_false(data_objects_equal(object, NULL) || data_objects_equal(NULL, object));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_values),
                cmocka_unit_test(test_malformed),
                cmocka_unit_test(test_bad_keys_are_dropped),
                cmocka_unit_test(test_equality),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
