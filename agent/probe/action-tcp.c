/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/action.h"

static void on_dialed(void *userdata, int fd, const char *message) {
        if (fd >= 0)
                action_finish(userdata, CHECK_PASSED, "%s", "");
        else
                action_finish(userdata, dial_error_is_local(fd) ? CHECK_BROKEN : CHECK_FAILED, "%s",
                              message);
        safe_close(fd);
}

static int start(Check *call, const CheckRequest *request) {
        return action_dial(call, on_dialed);
}

static void expire(Check *call) {
        action_finish(call, CHECK_FAILED, "dial tcp %s: i/o timeout",
                      authority_format(call->host, call->port).text);
}

const Action action_tcp = { .needs_address = true, .start = start, .expire = expire };
