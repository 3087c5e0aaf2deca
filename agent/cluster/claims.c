/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/claims.h"

#include "volume/persistent-volume.h"

#define FETCH_TIMEOUT_USEC (30 * USEC_PER_SEC)

struct ClaimFetch {
        ClaimFetcher *fetcher;
        LIST_ENTRY(ClaimFetch) fetches;
        ClaimHandler handler;
        void *userdata;
        ClaimFetch **handle;

        bool is_resource_claim; /* a ResourceClaim, with no volume to follow */
        FieldPath name, path;   /* of the claim */
        json_t *claim;          /* NULL until it has arrived; its volume is fetched next */
        ApiRetry retry;
        Timer timer;
        usec_t deadline;
};

void claim_fetch_cancel(ClaimFetch *fetch) {
        if (!fetch)
                return;

        *fetch->handle = NULL;
        LIST_REMOVE(fetch, fetches);
        api_retry_done(&fetch->retry);
        timer_done(&fetch->timer);
        json_decref(fetch->claim);

        free(fetch);
}

void claim_fetcher_done(ClaimFetcher *fetcher) {
        for (ClaimFetch *fetch = LIST_FIRST(&fetcher->fetches), *next; fetch; fetch = next) {
                next = LIST_NEXT(fetch, fetches);
                claim_fetch_cancel(fetch);
        }
}

static void finish(ClaimFetch *fetch, const json_t *volume, const Error *error) {
        _cleanup_json_ json_t *claim = TAKE_PTR(fetch->claim);
        ClaimHandler handler = fetch->handler;
        void *userdata = fetch->userdata;

        claim_fetch_cancel(fetch);
        handler(userdata, claim, volume, error);
}

static void fail(ClaimFetch *fetch, int status, const char *message) {
        const char *kind = fetch->claim               ? "PersistentVolume"
                           : fetch->is_resource_claim ? "ResourceClaim"
                                                      : "claim";
        const char *name = fetch->claim ? claim_volume_name(fetch->claim) : fetch->name.text;
        Error error;

        if (status == API_NOT_FOUND)
                error_format(&error, 0, "%s \"%s\" does not exist; create it", kind, name);
        else
                error_format(&error, 0, "cannot get %s \"%s\": %s%s", kind, name, message,
                             fetch->claim && status == API_FORBIDDEN
                                     ? "; check that its claimRef names the pod's claim"
                                     : "");
        finish(fetch, NULL, &error);
}

static void on_reply(void *userdata, const ApiReply *reply) {
        ClaimFetch *fetch = userdata;

        if (!reply->body) {
                if (reply->status == API_NOT_FOUND || api_retry_failed(&fetch->retry, reply))
                        fail(fetch, reply->status, reply->message);
                else
                        timer_set_no_later(&fetch->timer, api_retry_next(&fetch->retry));
                return;
        }
        if (fetch->claim) {
                finish(fetch, reply->body, NULL);
                return;
        }

        api_retry_succeeded(&fetch->retry);
        fetch->claim = json_deep_copy(reply->body);
        if (fetch->claim && fetch->is_resource_claim)
                finish(fetch, NULL, NULL);
        else if (fetch->claim && !claim_volume_name(fetch->claim))
                finish(fetch, NULL, &(Error){ "the claim is not bound" });
        else
                timer_set(&fetch->timer, 0);
}

static void on_timer(void *userdata) {
        ClaimFetch *fetch = userdata;
        FieldPath path = fetch->path;

        if (fetch->retry.call || clock_monotonic() >= fetch->deadline) {
                fail(fetch, API_INTERRUPTED, "the API server does not answer");
                return;
        }

        if (fetch->claim)
                path = field_path("/api/v1/persistentvolumes/%s", claim_volume_name(fetch->claim));
        timer_set(&fetch->timer, fetch->deadline);
        if (api_call(fetch->fetcher->api, &(ApiRequest){ API_GET, path.text }, on_reply, fetch,
                     &fetch->retry.call) < 0)
                fail(fetch, API_INTERRUPTED, strerror(ENOMEM));
}

int claim_fetch(ClaimFetcher *fetcher, ClaimKind kind, const char *namespace, const char *name,
                ClaimHandler handler, void *userdata, ClaimFetch **handle) {
        ClaimFetch *fetch;

        if (!name_is_dns_label(namespace) || !name_is_dns_subdomain(name))
                return -EINVAL;

        fetch = *handle = malloc(sizeof(ClaimFetch));
        if (!fetch)
                return -ENOMEM;
        *fetch = (ClaimFetch){
                .fetcher = fetcher,
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
                .is_resource_claim = kind == CLAIM_RESOURCE,
                .name = field_path("%s", name),
                .path = kind == CLAIM_RESOURCE
                                ? field_path(RESOURCE_API "/namespaces/%s/resourceclaims/%s", namespace,
                                             name)
                                : field_path("/api/v1/namespaces/%s/persistentvolumeclaims/%s", namespace,
                                             name),
                .deadline = clock_monotonic() + FETCH_TIMEOUT_USEC,
        };
        LIST_INSERT_HEAD(&fetcher->fetches, fetch, fetches);
        if (timer_init(&fetch->timer, fetcher->event, on_timer, fetch) < 0) {
                claim_fetch_cancel(fetch);
                return -ENOMEM;
        }

        timer_set(&fetch->timer, 0);
        return 0;
}
