/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/retry.h"

#define RETRY_FIRST_USEC (200 * USEC_PER_MSEC)
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

static void back_off(ApiRetry *attempt) {
        (void) backoff_extend_jittered(&attempt->backoff, RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
}

void api_retry_start(ApiRetry *attempt, ApiClient *api, ApiVerb verb, const char *path, json_t *body,
                     ApiHandler handler, void *userdata) {
        assert(!attempt->call);

        if (!body || api_call(api, &(ApiRequest){ verb, path, body }, handler, userdata, &attempt->call) < 0)
                back_off(attempt);
        json_decref(body);
}

void api_retry_succeeded(ApiRetry *attempt) {
        attempt->backoff = (Backoff){};
        attempt->logged_status = 0;
}

bool api_retry_failed(ApiRetry *attempt, const ApiReply *reply) {
        back_off(attempt);

        /* A server that has just started, or just bound a pod, refuses for a moment what it then allows. */
        if (reply->status == API_INTERRUPTED || reply->status == attempt->logged_status ||
            attempt->backoff.delay < 8 * RETRY_FIRST_USEC)
                return false;
        attempt->logged_status = reply->status;
        return true;
}
