/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One write to the API server that is tried until it works. A zeroed Attempt is idle. */
#pragma once

#include "base/backoff.h"
#include "cluster/api.h"

typedef struct Attempt {
        ApiCall *call;
        Backoff backoff;
        int logged_status;
} Attempt;

/* Takes over the body. If it is NULL or the call cannot be made, the attempt backs off as after a failure.
 */
void attempt_start(Attempt *attempt, Api *api, ApiVerb verb, const char *path, json_t *body,
                   ApiHandler handler, void *userdata);

void attempt_succeeded(Attempt *attempt);

/* Backs off. Returns whether the failure is worth a message: it is the server's answer, and not the last one
 * over again. */
bool attempt_failed(Attempt *attempt, const ApiReply *reply);

/* Monotonic. USEC_INFINITY while a call is under way. */
static inline usec_t attempt_next(const Attempt *attempt) {
        return attempt->call ? USEC_INFINITY : attempt->backoff.until;
}

static inline void attempt_done(Attempt *attempt) {
        api_call_cancel(attempt->call);
        *attempt = (Attempt){};
}
