/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One write to the API server that is tried until it works. A zeroed Attempt is idle. */
#pragma once

#include "base/backoff.h"
#include "kube-client/client.h"

typedef struct ApiRetry {
        ApiCall *call;
        Backoff backoff;
        int logged_status;
} ApiRetry;

/* Takes over the body. If it is NULL or the call cannot be made, the attempt backs off as after a failure.
 */
void api_retry_start(ApiRetry *attempt, ApiClient *api, ApiVerb verb, const char *path, json_t *body,
                     ApiHandler handler, void *userdata);

void api_retry_succeeded(ApiRetry *attempt);

/* Backs off. Returns whether the failure is worth a message: it is the server's answer, and not the last one
 * over again. */
bool api_retry_failed(ApiRetry *attempt, const ApiReply *reply);

/* Monotonic. USEC_INFINITY while a call is under way. */
static inline usec_t api_retry_next(const ApiRetry *attempt) {
        return attempt->call ? USEC_INFINITY : attempt->backoff.until;
}

static inline void api_retry_done(ApiRetry *attempt) {
        api_call_cancel(attempt->call);
        *attempt = (ApiRetry){};
}
