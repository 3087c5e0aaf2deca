/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/check-internal.h"

static void on_dialed(void *userdata, int fd, const char *message) {
        if (fd >= 0)
                check_finish(userdata, CHECK_PASSED, "%s", "");
        else
                check_finish(userdata, dial_error_is_local(fd) ? CHECK_BROKEN : CHECK_FAILED, "%s", message);
        safe_close(fd);
}

static int start(Check *check, const CheckRequest *request) {
        return check_dial(check, on_dialed);
}

static void expire(Check *check) {
        check_finish(check, CHECK_FAILED, "dial tcp %s: i/o timeout",
                     authority_format(check->host, check->port).text);
}

const CheckKind check_tcp = { .needs_address = true, .start = start, .expire = expire };
