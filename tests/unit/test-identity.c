/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"
#include "helpers.h"
#include "node/identity.h"

/* The boot id is stored in devices.json, so its form must not change. */
static void test_ids_have_the_kernels_form(void **state) {
        _cleanup_free_ char *boot_id = NULL, *release = NULL;
        Identity identity = identity_read();

        assert_int_equal(file_read("/proc/sys/kernel/random/boot_id", KIB, &boot_id, NULL), 0);
        assert_int_equal(file_read("/proc/sys/kernel/osrelease", KIB, &release, NULL), 0);
        assert_string_equal(AT("%s\n", identity.boot_id), boot_id);
        assert_string_equal(AT("%s\n", identity.kernel), release);
        assert_true(isempty(identity.machine_id) || strlen(identity.machine_id) == 32);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_ids_have_the_kernels_form),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
