/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/cni-cache.h"
#include "scratch.h"

static void test_only_the_sandbox_s_damaged_files_go(void **state) {
        static const struct {
                const char *name, *content;
                size_t size;
                bool stays;
        } cases[] = {
                { "pods-ab12-eth0", "", 0, false },          { "pods-ab12-eth1", "\0\0\0\0", 4, false },
                { "pods-ab12-eth2", "{\"kind\"", 7, false }, { "cni-loopback-ab12-lo", "{}", 2, true },
                { "pods-ab123-eth0", "", 0, true },          { "pods-cd34-eth0", "", 0, true },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(c->name, file_create(c->name, c->content, c->size, 0600, /* durable= */ false),
                           0);
        cni_cache_drop_damaged("missing", "ab12");
        cni_cache_drop_damaged(".", "ab12");
        FOREACH_ITEM(c, CASES(cases))
                expect_int(c->name, status_of(c->name).st_mode != 0, c->stays);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_only_the_sandbox_s_damaged_files_go),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
