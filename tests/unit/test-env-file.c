/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sys/stat.h>

#include "base/file.h"
#include "helpers.h"
#include "volume/env-file.h"

#define VOLUME "pod/volumes/kubernetes.io~empty-dir/v"

static void test_finding_a_key(void **state) {
        static const struct {
                const char *text, *expected;
        } cases[] = {
                { "K='v'", "v" },
                { "# K='no'\n\n  KK='no'\nJ='no' # why\nK='a b'\nK='second'\n", "a b" },
                { "J='a\nK=no\n'\nK='$x\\n\n#y'", "$x\\n\n#y" },
                { "\xef\xbb\xbfK='a\r\nb'\r\n", "a\nb" },
                { "K=''\nK='second'", "(none)" },
                { "K= 'v'", "(none)" },
                { "", "(none)" },
                { "K='v'\nnot read", "v" },
                { "J='a\nb'\nsecret", "line 3 lacks a key or '='; write KEY='value'" },
                { "='v'", "line 1 lacks a key or '='; write KEY='value'" },
                { "K ='v'", "line 1 has a space before '='; write KEY='value'" },
                { "K=secret", "line 1 has a value that is not in single quotes; write KEY='value'" },
                { "K=", "line 1 has a value that is not in single quotes; write KEY='value'" },
                { "K='secret", "line 1 has a value that is not in single quotes; write KEY='value'" },
                { "K='a'b", "line 1 goes on after the closing quote; write KEY='value'" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *text = strdup(c->text);
                const char *value;
                Error error;

                expect_text(c->text, env_file_find(text, "K", &value, &error) < 0 ? error.message : value ?: "(none)", c->expected);
        }
}

static void expect_read(const char *fields, const char *expected) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(AT(
                CONTAINERS(
                        "{name: a, image: i, env: [{name: A}, {name: B, valueFrom: {fileKeyRef: {volumeName: v, %s}}}]}") "volumes: [{name: v}]",
                fields));
        _cleanup_(arena_done) Arena arena = {};
        StringList values;
        Error error;

        if (env_files_read(&arena, "pod", spec, spec->containers.items, &values, &error) < 0)
                expect_text(fields, strrchr(error.message, ':') + 2, expected);
        else
                expect_text(fields, values.items[1], expected);
}

static void test_only_regular_files_within_the_volume_are_read(void **state) {
        char outside[PATH_MAX];

        assert_int_equal(directory_make(VOLUME, 0700), 0);
        assert_int_equal(file_replace(VOLUME "/env", "K='inside'\nL='\xff'"), 0);
        assert_int_equal(file_replace("pod/secret", "K='outside'"), 0);
        assert_non_null(realpath("pod/secret", outside));
        assert_int_equal(symlink("env", VOLUME "/link") | symlink(outside, VOLUME "/absolute") |
                                 symlink("../../../secret", VOLUME "/relative") |
                                 mkfifo(VOLUME "/fifo", 0600),
                         0);

        expect_read("path: env, key: K", "inside");
        expect_read("path: link, key: K", "inside");
        expect_read("path: env, key: J, optional: true", NULL);
        expect_read("path: env, key: J", "key \"J\" is missing or empty");
        expect_read("path: env, key: L", "the value is not UTF-8, which a variable must be");
        expect_read("path: none, key: K, optional: true", "No such file or directory");
        expect_read("path: absolute, key: K", "No such file or directory");
        expect_read("path: relative, key: K", "No such file or directory");
        expect_read("path: fifo, key: K", "it is not a regular file");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_finding_a_key),
                IN_SCRATCH_DIRECTORY(test_only_regular_files_within_the_volume_are_read),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
