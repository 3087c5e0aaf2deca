/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/action.h"

typedef struct SleepState {
        bool fits; /* the sleep ends before the timeout */
} SleepState;

static int start(HandlerCall *call, const HandlerRequest *request) {
        usec_t duration = CLAMP(request->handler->sleep_seconds, 0, INT32_MAX) * USEC_PER_SEC;
        SleepState *state = call->state;

        state->fits = duration <= call->timeout;
        if (state->fits)
                timer_set_after(&call->timer, duration);
        return 0;
}

static void expire(HandlerCall *call) {
        const SleepState *state = call->state;

        if (state->fits)
                action_finish(call, HANDLER_SUCCESS, "%s", "");
        else
                action_finish(call, HANDLER_FAILURE, "container terminated before sleep hook finished");
}

const HandlerOps action_sleep = { .state_size = sizeof(SleepState), .start = start, .expire = expire };
