/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stored format of devices.json. */
#include "helpers.h"
#include "resource/checkpoint.h"

/* Version 1 with every member that docs/internals/architecture.md lists. Files like this one exist on nodes,
 * so it must never be edited to suit the code. */
static const char version_1[] =
        "{\"resources\":[\"example.com/fpga\",\"example.com/nic\"],"
        "\"pods\":{"
        "\"u1\":{\"namespace\":\"n\",\"name\":\"running\",\"claims\":{\"it\":\"c1\",\"unneeded\":\"\"},\"allocations\":["
        "{\"container\":\"a\",\"resource\":\"example.com/fpga\",\"ids\":[\"f2\",\"f0\"],\"edits\":{\"env\":{\"A\":\"b\"},"
        "\"mounts\":[{\"readOnly\":true,\"containerPath\":\"/m\",\"hostPath\":\"/h\"}],\"cdi\":[\"a.com/b=y\"]},\"preStart\":true},"
        "{\"container\":\"a\",\"resource\":\"example.com/nic\",\"ids\":[\"n0\"],\"edits\":{},\"preStart\":false},"
        "{\"container\":\"b\",\"resource\":\"example.com/fpga\",\"ids\":[\"f1\"]}]},"
        "\"u2\":{\"namespace\":\"n\",\"name\":\"deleted\",\"claims\":{\"it\":\"c2\"},\"leaving\":true},"
        "\"u3\":{\"namespace\":\"\",\"name\":\"\",\"allocations\":["
        "{\"container\":\"a\",\"resource\":\"example.com/nic\",\"ids\":[\"n1\"],\"edits\":{}}],\"claims\":{\":c3\":\"c3\"}}},"
        "\"claims\":{"
        "\"c1\":{\"namespace\":\"n\",\"name\":\"shared\","
        "\"drivers\":{\"gpu\":[\"p/g0\",\"p/g1\"],\"slow\":[\"p/s0\"],\"absent\":[\"p/a0\"],\"quiet\":[\"p/q0\"]},"
        "\"asked\":[\"gpu\",\"slow\",\"quiet\"],"
        "\"prepared\":{\"gpu\":[{\"requests\":[\"one\"],\"cdi\":[\"a.com/b=x\"]},{\"requests\":[],\"cdi\":[]}],\"quiet\":[]}},"
        "\"c2\":{\"namespace\":\"n\",\"name\":\"old\",\"drivers\":{\"gpu\":[\"p/g2\"]},\"asked\":[\"gpu\"],\"leaving\":true},"
        "\"c3\":{\"namespace\":\"n\",\"name\":\"kubelets\",\"imported\":true,\"drivers\":{\"gpu\":[]},\"asked\":[\"gpu\"]}},"
        "\"version\":1,\"bootID\":\"boot\"}";

static void test_version_1_loads_whole_and_is_written_back(void **state) {
        _cleanup_json_ json_t *original = json_loads(version_1, 0, NULL), *again = NULL;
        _cleanup_(device_checkpoint_done) DeviceCheckpoint checkpoint = {};
        _cleanup_free_ char *text = NULL;
        const ClaimDriver *driver;

        assert_int_equal(device_checkpoint_parse(&checkpoint, version_1, "boot"), 0);
        assert_true(pod_device_info_find(&checkpoint, "u2")->is_releasing);
        assert_true(claim_info_find(&checkpoint, "c3")->is_imported);
        driver = TAILQ_FIRST(&claim_info_find(&checkpoint, "c1")->drivers);
        assert_int_equal(driver->stage, CLAIM_STAGE_PREPARED);
        assert_string_equal(driver->prepared.items[0].cdi_ids.items[0], "a.com/b=x");

        text = device_checkpoint_format(&checkpoint);
        again = json_loads(text, 0, NULL);
        if (!json_equal(original, again))
                fail_msg("written back as %s", text);
}

static void test_a_reboot_keeps_the_devices_and_drops_the_answers(void **state) {
        _cleanup_(device_checkpoint_done) DeviceCheckpoint checkpoint = {};
        const DeviceAllocation *allocation;
        _cleanup_free_ char *text = NULL;

        assert_int_equal(device_checkpoint_parse(&checkpoint, version_1, "later"), 0);
        allocation =
                device_allocation_find(pod_device_info_find(&checkpoint, "u1"), "a", "example.com/fpga");
        assert_int_equal(allocation->ids.count, 2);
        assert_true(allocation->pre_start.value);
        assert_int_equal(TAILQ_FIRST(&claim_info_find(&checkpoint, "c1")->drivers)->stage,
                         CLAIM_STAGE_ASKED);

        text = device_checkpoint_format(&checkpoint);
        assert_non_null(strstr(text, "\"bootID\":\"later\""));
        assert_null(strstr(text, "edits"));
        assert_null(strstr(text, "prepared"));
}

static void test_a_text_that_is_not_understood_gives_an_empty_checkpoint(void **state) {
        static const struct {
                const char *text;
                int expected;
        } cases[] = {
                { "", -EBADMSG },
                { "{\"version\":1,\"pods\":{", -EBADMSG },
                { "{\"version\":2,\"resources\":[\"a.com/b\"]}", -EPROTONOSUPPORT },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(device_checkpoint_done) DeviceCheckpoint checkpoint = {};
                _cleanup_free_ char *text = NULL;

                expect_int(c->text, device_checkpoint_parse(&checkpoint, c->text, "b"), c->expected);
                text = device_checkpoint_format(&checkpoint);
                expect_text(c->text, text,
                            "{\"version\":1,\"bootID\":\"b\",\"resources\":[],\"pods\":{},\"claims\":{}}");
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_version_1_loads_whole_and_is_written_back),
                cmocka_unit_test(test_a_reboot_keeps_the_devices_and_drops_the_answers),
                cmocka_unit_test(test_a_text_that_is_not_understood_gives_an_empty_checkpoint),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
