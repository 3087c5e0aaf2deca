/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/action.h"

static void on_dialed(void *userdata, int fd, const char *message) {
        if (fd >= 0)
                action_finish(userdata, HANDLER_SUCCESS, "%s", "");
        else
                action_finish(userdata, dial_error_is_local(fd) ? HANDLER_ERROR : HANDLER_FAILURE, "%s",
                              message);
        safe_close(fd);
}

static int start(HandlerCall *call, const HandlerRequest *request) {
        dial_start(&call->dial, call->host, call->port, on_dialed);
        return 0;
}

static void expire(HandlerCall *call) {
        action_finish(call, HANDLER_FAILURE, "dial tcp %s: i/o timeout",
                      authority_format(call->host, call->port).text);
}

const HandlerOps action_tcp = { .needs_address = true, .start = start, .expire = expire };
