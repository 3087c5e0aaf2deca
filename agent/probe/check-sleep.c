/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/check-internal.h"

typedef struct SleepCheck {
        bool fits; /* within the timeout */
} SleepCheck;

static int start(Check *check, const CheckRequest *request) {
        usec_t duration = CLAMP(request->handler->sleep_seconds, 0, INT32_MAX) * USEC_PER_SEC;
        SleepCheck *state = check->state;

        state->fits = duration <= check->timeout;
        if (state->fits)
                timer_set_after(&check->timer, duration);
        return 0;
}

static void expire(Check *check) {
        const SleepCheck *state = check->state;

        if (state->fits)
                check_finish(check, CHECK_PASSED, "%s", "");
        else
                check_finish(check, CHECK_FAILED, "container terminated before sleep hook finished");
}

const CheckKind check_sleep = { .state_size = sizeof(SleepCheck), .start = start, .expire = expire };
