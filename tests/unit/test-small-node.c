/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/small-node.h"
#include "helpers.h"
#include "keelctl/small-node/containerd-config.h"

#define GROUP "PodAnnotations: [" ANNOTATION_SHIM_GROUP "], "
#define V2 "[plugins.\"io.containerd.grpc.v1.cri\".containerd"
#define V3 "[plugins.\"io.containerd.cri.v1.runtime\".containerd"
#define DUMP(settings, options)                                                      \
        "imports = [\"/a\", \"/b\"]\nversion = 2\n\n  " V2 "]\n"                     \
        "    default_runtime_name = \"runc\"\n"                                      \
        "    " V2 ".runtimes.runc]\n      snapshotter = \"\"\n" settings "      " V2 \
        ".runtimes.runc.options]\n        IoUid = 0\n" options
#define RUNC "      runtime_type = \"io.containerd.runc.v2\"\n"
#define SYSTEMD "        SystemdCgroup = true\n"
#define RUNTIME "[plugins.\"io.containerd.cri.v1.runtime\"]"
#define DEFAULT "  stats_collect_period = 10\n  [plugins.'io.containerd.cri.v1.runtime']\n"
#define HOURLY "  stats_collect_period = '1h' # set by keelctl small-node\n"
#define BLOCK(lines) "# BEGIN keelctl small-node\n[handler]\n" lines "# END keelctl small-node\n"

static void test_the_handler_is_used_only_as_a_copy_of_the_default(void **state) {
        static const struct {
                const char *usual, *small, *features;
                SmallNodeState state;
        } cases[] = {
                { "{}", NULL, "{}", SMALL_NODE_OFF },
                { "{}", "{" GROUP "}", "{}", SMALL_NODE_ON },
                { "{snapshotter: '', PodAnnotations: null, options: {IoUid: 0, BinaryName: ''}}",
                  "{" GROUP "}", "{}", SMALL_NODE_ON },
                { "{}", "{" GROUP "options: {BinaryName: /usr/bin/crun}}", "{}", SMALL_NODE_MISMATCHED },
                { "{PodAnnotations: [a]}", "{PodAnnotations: [" ANNOTATION_SHIM_GROUP ", a]}", "{}",
                  SMALL_NODE_ON },
                { "{}", "{}", "{}", SMALL_NODE_OFF },
                { "{PodAnnotations: [a]}", "{" GROUP "}", "{}", SMALL_NODE_MISMATCHED },
                { "{options: {SystemdCgroup: true}}", "{" GROUP "}", "{}", SMALL_NODE_MISMATCHED },
                { "{}", "{" GROUP "options: {SystemdCgroup: true}}", "{}", SMALL_NODE_MISMATCHED },
                { "{baseRuntimeSpec: /hardened.json}", "{" GROUP "}", "{}", SMALL_NODE_MISMATCHED },
                { "{options: {BinaryName: /nvidia}}", "{" GROUP "options: {BinaryName: /usr/bin/crun}}",
                  "{}", SMALL_NODE_MISMATCHED },
                { "{}", "{" GROUP "}",
                  "{'': {userNamespaces: true}, " SMALL_NODE_HANDLER ": {userNamespaces: false}}",
                  SMALL_NODE_MISMATCHED },
                { "{}", "{" GROUP "}",
                  "{'': {userNamespaces: false}, " SMALL_NODE_HANDLER ": {userNamespaces: true}}",
                  SMALL_NODE_ON },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *text =
                        text_printf("containerd: {defaultRuntimeName: runc, runtimes: {runc: %s, %s: %s}}",
                                    c->usual, c->small ? SMALL_NODE_HANDLER : "other", c->small ?: "{}");
                _cleanup_json_ json_t *config = json_from_text(text),
                                      *features = json_from_text(c->features);

                expect_int(text, small_node_state(config, features), c->state);
        }
        assert_int_equal(small_node_state(NULL, NULL), SMALL_NODE_OFF);
}

static void test_which_pods_get_the_handler(void **state) {
        const PodSpec ordinary = { .priority = { .set = true, .value = 1000 } },
                      critical = { .priority = { .set = true, .value = 2000000000 } },
                      with_class = { .priority = { .set = true }, .runtime_handler = "kata" },
                      control_plane = {};

        expect_text("ordinary", pod_runtime_handler(&ordinary, SMALL_NODE_ON), SMALL_NODE_HANDLER);
        expect_text("off", pod_runtime_handler(&ordinary, SMALL_NODE_OFF), NULL);
        expect_text("mismatched", pod_runtime_handler(&ordinary, SMALL_NODE_MISMATCHED), NULL);
        expect_text("critical", pod_runtime_handler(&critical, SMALL_NODE_ON), NULL);
        expect_text("control plane", pod_runtime_handler(&control_plane, SMALL_NODE_ON), NULL);
        expect_text("RuntimeClass", pod_runtime_handler(&with_class, SMALL_NODE_ON), "kata");
}

static void test_the_handler_is_added_at_the_end_and_removed(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        Error error;
        const char *text = containerd_config_add_handler(&arena, "# Mine.\r\nversion=2\r\n[debug]",
                                                         DUMP(RUNC, SYSTEMD), &error);

        expect_text("added", text,
                    "# Mine.\r\nversion=2\r\n[debug]\n"
                    "# BEGIN keelctl small-node, which overwrites these lines\n" V2
                    ".runtimes.keelet-small-node]\n"
                    "  runtime_type = \"io.containerd.runc.v2\"\n"
                    "  pod_annotations = [\"io.containerd.runc.v2.group\"]\n" V2
                    ".runtimes.keelet-small-node.options]\n"
                    "  SystemdCgroup = true\n"
                    "# END keelctl small-node\n");
        expect_text("removed",
                    containerd_config_remove_small_node(&arena, arena_printf(&arena, "%s[later]\n", text)),
                    "# Mine.\r\nversion=2\r\n[debug]\n[later]\n");
        assert_non_null(strstr(containerd_config_stop_sharing(&arena, text), "pod_annotations = []\n"));
        expect_text("absent", containerd_config_remove_small_node(&arena, "version = 2\n"), "version = 2\n");
        expect_text("no end",
                    containerd_config_remove_small_node(&arena, "# BEGIN keelctl small-node\n[mine]\n"),
                    NULL);
}

static void test_the_copy_keeps_annotations_and_the_oci_runtime(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        Error error;
        const char *text = containerd_config_add_handler(
                &arena, "version = 3\n", DUMP(RUNC "pod_annotations = ['a']\n", "BinaryName = '/nvidia'\n"),
                &error);

        assert_non_null(strstr(text, V3 ".runtimes.keelet-small-node]\n"));
        assert_non_null(strstr(text, "pod_annotations = [\"io.containerd.runc.v2.group\", 'a']\n"));
        assert_non_null(strstr(text, "BinaryName = '/nvidia'\n"));
        assert_non_null(strstr(containerd_config_stop_sharing(&arena, text), "pod_annotations = ['a']\n"));
}

static void test_configurations_that_cannot_have_the_handler(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        Error error;

        assert_null(containerd_config_add_handler(&arena, "[plugins.cri]\nversion = 2\n", DUMP(RUNC, ""),
                                                  &error));
        assert_non_null(strstr(error.message, "convert it to version = 2"));
        assert_null(containerd_config_add_handler(
                &arena, "version = 2\n", DUMP("runtime_type = 'io.containerd.kata.v2'\n", ""), &error));
        assert_non_null(strstr(error.message, "\"io.containerd.kata.v2\""));
}

static void test_hourly_statistics_are_added_and_removed(void **state) {
        static const struct {
                const char *name, *before, *enabled, *disabled;
        } cases[] = {
                { "no table", "[debug]\n" BLOCK(""), "[debug]\n" BLOCK(RUNTIME "\n" HOURLY), "[debug]\n" },
                { "a table", RUNTIME "\r\n  a = 1\r\n" BLOCK(""),
                  RUNTIME "\r\n" HOURLY "  a = 1\r\n" BLOCK(""), RUNTIME "\r\n  a = 1\r\n" },
                { "containerd's default file", DEFAULT "  stats_collect_period = ''\n" BLOCK(""),
                  DEFAULT HOURLY BLOCK(""), DEFAULT },
        };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(c, CASES(cases)) {
                expect_text(c->name, containerd_config_add_hourly_stats(&arena, c->before), c->enabled);
                expect_text(c->name, containerd_config_remove_small_node(&arena, c->enabled), c->disabled);
        }
        assert_true(containerd_dump_lacks_stats_period(&arena, "  stats_collect_period = ''\n"));
        assert_false(containerd_dump_lacks_stats_period(&arena, "  stats_collect_period = '5s'\n"));
        assert_false(containerd_dump_lacks_stats_period(&arena, "  stats_collect_period = 10\n"));
}

static void test_a_lost_setting_is_found(void **state) {
        _cleanup_(arena_done) Arena arena = {};

        expect_text("more", containerd_dump_find_lost(&arena, DUMP(RUNC, ""), DUMP(RUNC, SYSTEMD)), NULL);
        expect_text("less", containerd_dump_find_lost(&arena, DUMP(RUNC, SYSTEMD), DUMP(RUNC, "")),
                    V2 ".runtimes.runc.options] SystemdCgroup");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_handler_is_used_only_as_a_copy_of_the_default),
                cmocka_unit_test(test_which_pods_get_the_handler),
                cmocka_unit_test(test_the_handler_is_added_at_the_end_and_removed),
                cmocka_unit_test(test_the_copy_keeps_annotations_and_the_oci_runtime),
                cmocka_unit_test(test_configurations_that_cannot_have_the_handler),
                cmocka_unit_test(test_hourly_statistics_are_added_and_removed),
                cmocka_unit_test(test_a_lost_setting_is_found),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
