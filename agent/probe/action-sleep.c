/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/action.h"

/* Only a hook can sleep, and a hook has no timeout, so the call's timer is free to measure the sleep. */
static int start(HandlerCall *call, const HandlerRequest *request) {
        timer_set_after(&call->timer, CLAMP(request->handler->sleep_seconds, 0, INT32_MAX) * USEC_PER_SEC);
        return 0;
}

static void expire(HandlerCall *call) {
        action_finish(call, HANDLER_SUCCESS, "%s", "");
}

const HandlerOps action_sleep = { .start = start, .expire = expire };
