/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/retry.h"

#define RETRY_FIRST_USEC (200 * USEC_PER_MSEC)
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

static void back_off(ApiRetry *retry) {
        (void) backoff_extend_jittered(&retry->backoff, RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
}

void api_retry_start(ApiRetry *retry, ApiClient *api, ApiVerb verb, const char *path, json_t *body,
                     ApiHandler handler, void *userdata) {
        assert(!retry->call);

        if (!body || api_call(api, &(ApiRequest){ verb, path, body }, handler, userdata, &retry->call) < 0)
                back_off(retry);
        json_decref(body);
}

void api_retry_succeeded(ApiRetry *retry) {
        retry->backoff = (Backoff){};
        retry->logged_status = 0;
}

bool api_retry_failed(ApiRetry *retry, const ApiReply *reply) {
        back_off(retry);

        /* An API server that has just started, or just bound a pod, briefly refuses what it then allows. */
        if (reply->status == API_INTERRUPTED || reply->status == retry->logged_status ||
            retry->backoff.delay < 8 * RETRY_FIRST_USEC)
                return false;
        retry->logged_status = reply->status;
        return true;
}
