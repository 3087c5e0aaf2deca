/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The back-off of one request to the API server that its owner repeats until it succeeds. A zeroed ApiRetry
 * is idle. */
#pragma once

#include "base/backoff.h"
#include "kube-client/client.h"

typedef struct ApiRetry {
        ApiCall *call;
        Backoff backoff;
        int logged_status;
} ApiRetry;

/* Sends the request, and takes over the body. If the body is NULL or memory runs out, backs off as after a
 * failure and does not call the handler. */
void api_retry_start(ApiRetry *retry, ApiClient *api, ApiVerb verb, const char *path, json_t *body,
                     ApiHandler handler, void *userdata);

void api_retry_succeeded(ApiRetry *retry);

/* Backs off. Returns whether to log the failure: only if the server has refused several times, and once for
 * each status. */
bool api_retry_failed(ApiRetry *retry, const ApiReply *reply);

/* When the next request may be sent (monotonic). USEC_INFINITY while one is under way. */
static inline usec_t api_retry_next(const ApiRetry *retry) {
        return retry->call ? USEC_INFINITY : retry->backoff.until;
}

static inline void api_retry_done(ApiRetry *retry) {
        api_call_cancel(retry->call);
        *retry = (ApiRetry){};
}
