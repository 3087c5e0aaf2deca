/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a file's text to objects, and from problems back to lines. */
#include "document/document.h"
#include "document/yaml.h"
#include "helpers.h"

static void collect(const json_t *object, Problems *problems, void *userdata) {
        assert_int_equal(json_array_append(userdata, (json_t *) object), 0);
}

static void expect_objects(const char *text, size_t size, const char *expected) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *objects = json_array();
        size_t count = document_for_each(text, size, &problems, collect, objects);

        expect_problem_count(&problems, 0);
        expect_json(text, objects, expected);
        expect_int(text, count, json_array_size(objects));
}

/* With NULL words, the text must be read without a problem. */
static void expect_error(const char *text, unsigned line, const char *words) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *objects = json_array();

        (void) document_for_each(text, strlen(text), &problems, collect, objects);
        if (words)
                expect_problem(&problems, SEVERITY_ERROR, "", line, words);
        expect_problem_count(&problems, words ? 1 : 0);
        /* After a repeated key, the rest is still looked at. */
        expect_int(words ?: "valid", json_array_size(objects),
                   !words || strstr(words, "appears twice") || strstr(text, "\n---\n"));
}

static void test_scalars_are_yaml_1_1(void **state) {
        static const struct {
                const char *yaml, *json;
        } cases[] = {
                { "", "null" },
                { "~", "null" },
                { "NULL", "null" },
                { "y", "true" },
                { "Yes", "true" },
                { "ON", "true" },
                { "n", "false" },
                { "off", "false" },
                { "yEs", "'yEs'" },
                { "0", "0" },
                { "-12", "-12" },
                { "+12", "12" },
                { "0644", "420" },
                { "0o17", "15" },
                { "0x1F", "31" },
                { "-0b101", "-5" },
                { "1_000", "1000" },
                { "9223372036854775807", "9223372036854775807" },
                { "18446744073709551616", "18446744073709551616.0" },
                { ".5", "0.5" },
                { "1e3", "1000.0" },
                { "1e999", "'1e999'" },
                { "0x", "'0x'" },
                { "1.2.3", "'1.2.3'" },
                { "128Mi", "'128Mi'" },
                { "1E", "'1E'" },
                { "12:30", "'12:30'" },
                { "2001-09-09", "'2001-09-09'" },
                { "--", "'--'" },
                { "-inf", "'-inf'" },
                { "'yes'", "'yes'" },
                { "\"1\"", "'1'" },
                { "''", "''" },
                { "!!str 1", "'1'" },
                { "!!int '1'", "1" },
                { "|\n  1\n", "'1\\n'" },
                { ">-\n  a\n  b\n", "'a b'" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                FieldPath text = field_path("v: %s", c->yaml);

                expect_objects(text.text, strlen(text.text), AT("[{'v': %s}]", c->json));
        }
}

static void test_structure(void **state) {
        static const struct {
                const char *text, *objects;
        } cases[] = {
                { "", "[]" },
                { "# nothing\n---\n---\n", "[]" },
                { "---\na: 1\n---\n---\nb: 2\n...\n", "[{'a': 1}, {'b': 2}]" },
                { "80: a\non: b", "[{'80': 'a', 'on': 'b'}]" },
                { "a: &x [1, &y 2]\nb: *x\nc: *y", "[{'a': [1, 2], 'b': [1, 2], 'c': 2}]" },
                { "a: [&x 1, *x, &x 2, *x]", "[{'a': [1, 1, 2, 2]}]" },
                /* A mapping's own keys win wherever they stand, then the earlier of the merged. */
                { "a: &x {k: 1, l: 1, m: 1}\nb: {k: 2, <<: *x, l: 2}",
                  "[{'a': {'k': 1, 'l': 1, 'm': 1}, 'b': {'k': 2, 'l': 2, 'm': 1}}]" },
                { "<<: [{k: 1}, {k: 2, l: 2}]", "[{'k': 1, 'l': 2}]" },
                { "'<<': {k: 1}", "[{'<<': {'k': 1}}]" },
                { "\xef\xbb\xbfk: 1\r\nl: |\r\n  x\r\n  y\r\n", "[{'k': 1, 'l': 'x\\ny\\n'}]" },
                { "{\n\t\"a\": [1, 1.5, \"yes\", null]\n}", "[{'a': [1, 1.5, 'yes', null]}]" },
                { "\xef\xbb\xbf{\"a\": \"\\ud83d\\ude00\"}", "[{'a': '😀'}]" },
                { "{a: yes,}", "[{'a': true}]" },
                { "kind: List\nitems: [{a: 1}, {b: 2}]", "[{'a': 1}, {'b': 2}]" },
                { "kind: PodList\nitems: []", "[]" },
                { "kind: Pod\nitems: [1]", "[{'kind': 'Pod', 'items': [1]}]" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_objects(c->text, strlen(c->text), c->objects);
}

static void test_json_that_libyaml_cannot_read(void **state) {
        _cleanup_free_ char *long_key = text_repeat("{\"", "k", 2000, "\": 1}");
        static const struct {
                const char *text, *objects;
        } cases[] = {
                { "\t{\"a\"\t:\t1}\n\t\n", "[{'a': 1}]" },
                { "{\"a\"\n: \"b\\/c\"}", "[{'a': 'b/c'}]" },
                { "{\"a\": \"\\ud83d\\ude00\"}", "[{'a': '😀'}]" },
                { "{\"a\": \"x\xc2\x85y\x7f\"}", "[{'a': 'x\\u0085y\\u007f'}]" },
                { "{\"a\": 1}{\"b\": 2}\n{\"c\": 3}\n", "[{'a': 1}, {'b': 2}, {'c': 3}]" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_objects(c->text, strlen(c->text), c->objects);
        expect_error(long_key, 0, NULL);
}

static void test_utf16(void **state) {
        expect_objects("\xff\xfek\0:\0 \0\xe9\0", 10, "[{'k': 'é'}]");
        expect_objects("\xfe\xff\0k\0:\0 \0\xe9", 10, "[{'k': 'é'}]");
}

static void test_errors(void **state) {
        static const struct {
                const char *text;
                unsigned line;
                const char *words;
        } cases[] = {
                { "a: 1\nb: 2\na: 3", 3, "\"a\" appears twice" },
                { "{\"a\": 1,\n\"a\": 2}", 2, "\"a\" appears twice" },
                { "a:\n\tb: 1", 2, "indented with a tab" },
                { "a:\n  b: 1\n\tc: 2", 3, "indented with a tab" },
                { "a: |\n  x\n\ty", 3, "indented with a tab" },
                { "```yaml\na: 1\n```", 1, "remove the ``` lines" },
                { "a:\u00a01\nb: 2", 2, "no-break space" },
                /* Tabs are fine in JSON: what is wrong here is the missing comma, and the escape. */
                { "{\n\t\"a\": \"x\"\n\t\"b\": 2\n}", 3, "expected ',' or '}'" },
                { "{\n\t\"a\": \"\\q\"\n}", 2, "unknown escape" },
                { "a: 1\r\nb: c: d\r\n", 2, "syntax error" },
                { "a: 1\nb: 'open\n\n", 4, "starts on line 2" },
                { "a: 1\n---\nb: ]", 3, "syntax error" },
                { "a: 1\nb: caf\xe9 au lait", 2, "save the file as UTF-8" },
                { "a: 1\n\xef\xbb\xbf---\nb: 2", 2, "byte-order mark" },
                { "a: 1\nb: *x", 2, "no finished anchor" },
                { "a: &x\n  b: *x", 2, "no finished anchor" },
                { "a: 1\n<<: 1", 2, "<< needs a mapping" },
                { "<<: [{a: 1}, 2]", 1, "<< needs a mapping" },
                { "a: 1\nb: {{ image }}", 2, "template" },
                { "a: \"x\\0y\"", 1, "NUL" },
                { "{\"a\": \"x\\u0000y\"}", 1, "NUL" },
                { "a: !!binary aGk=", 1, "!!binary" },
                { "# a comment\njust words", 2, "expected an object" },
                { "[1]", 1, "expected an object" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_error(c->text, c->line, c->words);
}

static void test_depth_limit(void **state) {
        static const struct {
                const char *before; /* ends in the outer mapping, which is one level */
                size_t lists;
                const char *after, *words;
        } cases[] = {
                { "a: ", YAML_DEPTH_MAX - 1, "" },
                { "a: ", YAML_DEPTH_MAX, "", "levels deep" },
                { "a: ", 100000, "", "levels deep" },
                { "{\"a\": ", YAML_DEPTH_MAX - 1, "}" },
                { "{\"a\": ", YAML_DEPTH_MAX, "}", "levels deep" },
                { "a: &x ", YAML_DEPTH_MAX - 2, "\nb: [*x]" },
                { "a: &x ", YAML_DEPTH_MAX - 2, "\nb: &y [*x]\nc: [*y]", "levels deep" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *open = text_repeat(c->before, "[", c->lists, "");
                _cleanup_free_ char *text = text_repeat(open, "]", c->lists, c->after);

                expect_error(text, 0, c->words);
        }
}

static void test_size_limits(void **state) {
        static const struct {
                const char *before, *repeated;
                size_t count;
                const char *after, *words;
        } cases[] = {
                /* The mapping, the list and its last item are three more values. */
                { "a: [", "1,", YAML_NODES_MAX - 3, "1]" },
                { "a: [", "1,", YAML_NODES_MAX - 2, "1]", "more than 200000 values" },
                { "{\"a\": [", "1,", YAML_NODES_MAX - 3, "1]}" },
                { "{\"a\": [", "1,", YAML_NODES_MAX, "1]}", "more than 200000 values" },
                { "{\"a\": \"\\ud83d\\ude00\\\"", "[,", YAML_NODES_MAX, "\"}" },
                { "a: &x [1,1,1,1,1,1,1,1,1]\nb: [", "*x,", YAML_NODES_MAX / 10, "]", "aliases expand to" },
                /* 64 copies of a mebibyte. */
                { "a: &a ", "x", MIB, "\nb: &b [*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b]\nd: [*c,*c,*c,*c]",
                  "32 MiB" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *text = text_repeat(c->before, c->repeated, c->count, c->after);

                expect_error(text, 0, c->words);
        }
}

/* Finds fault with the path in userdata, in each object that says "bad". */
static void complain(const json_t *object, Problems *problems, void *userdata) {
        if (json_object_get(object, "bad"))
                problem_error(problems, userdata, "wrong");
}

static void test_lines(void **state) {
        static const char yaml[] = "list: [first document]\n"
                                   "---\n"
                                   "bad: &x {inner: 1}\n"
                                   "list:\n"
                                   "- name: a\n"
                                   "- name: b\n"
                                   "  names:\n"
                                   "    example.com/key: 1\n"
                                   "alias: *x\n";
        static const struct {
                const char *text, *path, *formatted;
        } cases[] = {
                { yaml, "", "f:3: wrong" },
                { yaml, "list", "f:4: list: wrong" },
                { yaml, "list[1].name", "f:6: list[1].name: wrong" },
                { yaml, "list[1].names.example.com/key", "f:8: list[1].names.example.com/key: wrong" },
                { yaml, "list[1].missing", "f:6: list[1].missing: wrong" },
                { yaml, "listing", "f:3: listing: wrong" },
                { yaml, "alias.inner", "f:9: alias.inner: wrong" },
                { "{\r\n\t\"bad\": 1,\r\n\t\"k\": 2\r\n}", "k", "f:3: k: wrong" },
                { "{\"k\": 1}\n{\"bad\": 1,\n\"k\": 2}", "k", "f:3: k: wrong" },
                { "kind: List\nitems:\n- k: 1\n- bad: 1\n  k: 2", "k", "f:5: items[1].k: wrong" },
                { "kind: List\nitems:\n- k: 1\n---\nbad: 1\nk: 2", "k", "f:6: k: wrong" },
                { "kind: List\nitems:\n- 1", "",
                  "f:3: items[0]: expected an object with apiVersion and kind" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_free_ char *formatted = NULL;

                (void) document_for_each(c->text, strlen(c->text), &problems, complain, (char *) c->path);
                expect_problem_count(&problems, 1);
                formatted = problem_format(&problems.items[0], "f");
                assert_string_equal(formatted, c->formatted);
        }
}

static void test_many_warnings_hide_no_error(void **state) {
        _cleanup_(problems_done) Problems problems = {}, merged = {};

        for (int i = 0; i < 1000; i++)
                problem_warning(&problems, "w", "warning %i", i);
        problem_error(&problems, "e", "the error");
        problems_merge(&merged, &problems);

        assert_true(merged.count < 1000);
        assert_int_equal(merged.seen[SEVERITY_WARNING], 1000);
        expect_problem(&merged, SEVERITY_ERROR, "e", 0, "the error");
}

static void test_skipped_names(void **state) {
        static const char *const editor[] = {
                "a.yaml~", "#a.yaml#", "a.yaml.bak", "a.swp", "a.orig", "4913"
        };
        static const char *const packages[] = { "a.yaml.dpkg-old", "a.yaml.ucf-dist", "a.rpmnew",
                                                "a.pacsave" };
        static const char *const read[] = { "a.yaml", "a.json", "a", "a.bak.yaml", "old", "49130" };

        FOREACH_ITEM(name, CASES(editor))
                expect_text(*name, document_name_skip_reason(*name), "an editor's backup or temporary file");
        FOREACH_ITEM(name, CASES(packages))
                expect_text(*name, document_name_skip_reason(*name), "left by a package manager");
        FOREACH_ITEM(name, CASES(read))
                expect_text(*name, document_name_skip_reason(*name), NULL);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_scalars_are_yaml_1_1),
                cmocka_unit_test(test_structure),
                cmocka_unit_test(test_json_that_libyaml_cannot_read),
                cmocka_unit_test(test_utf16),
                cmocka_unit_test(test_errors),
                cmocka_unit_test(test_depth_limit),
                cmocka_unit_test(test_size_limits),
                cmocka_unit_test(test_lines),
                cmocka_unit_test(test_many_warnings_hide_no_error),
                cmocka_unit_test(test_skipped_names),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
