/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/pod-objects.h"
#include "base/log.h"
#include "cluster/pod-certificates.h"
#include "cluster/trust-bundles.h"

/* The Node authorizer learns of a pod a moment after the node does, so the first refusals are ignored. */
#define REFUSALS_EXPECTED 3

typedef struct CachedObject {
        LIST_ENTRY(CachedObject) objects;
        RemotePods *pods;
        unsigned n_ref;

        ObjectKind kind;
        char *namespace, *name;
        Watch *watch;

        bool known;       /* the API server has said whether it exists */
        DataObject *data; /* NULL if the object does not exist */
        unsigned refusals;
        char *problem;
} CachedObject;

static void notify_pods(const CachedObject *cached) {
        FOREACH_TAILQ(remote, &cached->pods->all, all)
                FOREACH_ITEM(used, remote->objects)
                        if (*used == cached)
                                remote_pod_objects_changed(remote);
}

static void set_data(CachedObject *cached, DataObject *data) {
        bool changed = !cached->known || !data_objects_equal(cached->data, data);

        data_object_free(cached->data);
        cached->data = data;
        cached->known = true;
        if (changed)
                notify_pods(cached);
}

static void set_problem(CachedObject *cached, const char *problem) {
        if (!cached->known && !streq(cached->problem, problem) &&
            text_replace(&cached->problem, problem) >= 0)
                notify_pods(cached);
}

static void on_object(void *userdata, const json_t *object) {
        CachedObject *cached = userdata;
        DataObject *data = data_object_decode(cached->kind, object);

        if (data)
                set_data(cached, data);
        else
                set_problem(cached, "it cannot be decoded");
}

static void on_deleted(void *userdata, const json_t *object) {
        set_data(userdata, NULL);
}

static void on_refused(void *userdata, const ApiReply *reply) {
        CachedObject *cached = userdata;

        if (++cached->refusals > REFUSALS_EXPECTED)
                set_problem(cached, reply->message);
}

static CachedObject *cached_object_unref(CachedObject *cached) {
        if (--cached->n_ref > 0)
                return NULL;

        LIST_REMOVE(cached, objects);
        watch_free(cached->watch);
        data_object_free(cached->data);
        free(cached->namespace);
        free(cached->name);
        free(cached->problem);
        return mfree(cached);
}

static CachedObject *acquire(RemotePods *pods, const char *namespace, const ObjectRef *ref) {
        static const WatchHandlers handlers = { NULL, on_object, NULL, on_deleted, on_refused };
        CachedObject *cached;

        LIST_FOREACH(cached, &pods->objects, objects)
                if (cached->kind == ref->kind && streq(cached->name, ref->name) &&
                    streq(cached->namespace, namespace)) {
                        cached->n_ref++;
                        return cached;
                }

        cached = malloc(sizeof(CachedObject));
        if (!cached)
                return NULL;
        *cached = (CachedObject){ .pods = pods, .n_ref = 1, .kind = ref->kind };
        LIST_INSERT_HEAD(&pods->objects, cached, objects);

        FieldPath path = field_path("/api/v1/namespaces/%s/%s", namespace,
                                    ref->kind == OBJECT_SECRET ? "secrets" : "configmaps");

        if (text_replace(&cached->namespace, namespace) < 0 || text_replace(&cached->name, ref->name) < 0 ||
            watch_new(pods->cluster->event, pods->cluster->api,
                      &(WatchTarget){ path.text, .name = ref->name }, &handlers, cached, &cached->watch) < 0)
                return cached_object_unref(cached);
        return cached;
}

static CachedObject *use_object(RemotePod *remote, const ObjectRef *ref) {
        CachedObject *cached;

        FOREACH_ITEM(used, remote->objects)
                if ((*used)->kind == ref->kind && streq((*used)->name, ref->name))
                        return *used;

        cached = acquire(remote->owner, remote->namespace, ref);
        return !cached || ARRAY_PUSH(remote->objects, cached) ? cached : cached_object_unref(cached);
}

int objects_find(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error) {
        const char *kind = object_kind_name(ref->kind);
        RemotePod *remote = userdata;
        const CachedObject *cached;

        if (!name_is_dns_subdomain(ref->name))
                return error_set(error, -ENOENT, "no %s can be named \"%s\"", kind, strempty(ref->name));

        cached = use_object(remote, ref);
        if (!cached)
                return error_set(error, -ENOMEM, "%m");
        if (!cached->known && cached->problem)
                return error_set(error, -EACCES, "cannot read %s \"%s\": %s", kind, ref->name,
                                 cached->problem);
        if (!cached->known)
                return error_set(error, -EAGAIN, "waiting for %s \"%s\"", kind, ref->name);
        if (!cached->data)
                return error_set(error, -ENOENT, "%s \"%s\" not found; create it in namespace %s", kind,
                                 ref->name, remote->namespace);

        *ret = cached->data;
        return 0;
}

#define RENEWAL_SECONDS_MIN 60
#define RENEWAL_SECONDS_MAX (INT64_C(24) * 60 * 60)

typedef struct Token {
        RemotePod *remote;
        char *account, *audience;
        int64_t seconds;

        Timer timer;
        ApiRetry retry;
        char *value, *problem;
} Token;

/* Goes by the granted lifetime rather than by the expiry date, which a wrong clock on this node could put
 * into the past. */
static usec_t renewal_delay(const Token *token, const json_t *answer) {
        int64_t granted =
                json_get_integer(json_object_get(answer, "spec"), "expirationSeconds") ?: token->seconds;

        return CLAMP(granted / 5 * 4, RENEWAL_SECONDS_MIN, RENEWAL_SECONDS_MAX) * USEC_PER_SEC;
}

static void on_token(void *userdata, const ApiReply *reply) {
        const char *given = json_get_string(json_object_get(reply->body, "status"), "token");
        char *value = given ? strdup(given) : NULL;
        Token *token = userdata;
        const RemotePod *remote = token->remote;

        if (value) {
                api_retry_succeeded(&token->retry);
                text_erase_and_free(token->value);
                token->value = value;
                timer_set_after(&token->timer, renewal_delay(token, reply->body));
                remote_pod_objects_changed(remote);
                return;
        }

        if (api_retry_failed(&token->retry, reply)) {
                (void) text_replace(&token->problem, reply->message);
                if (token->value)
                        log_warning("Cannot renew the token of pod %s/%s, trying again: %s",
                                    remote->namespace, remote->name, reply->message);
                else
                        remote_pod_objects_changed(remote);
        }
        timer_set(&token->timer, api_retry_next(&token->retry));
}

static FieldPath account_path(const RemotePod *remote, const char *account, const char *subresource) {
        return field_path("/api/v1/namespaces/%s/serviceaccounts/%s%s", remote->namespace, account,
                          subresource);
}

static void send_request(void *userdata) {
        Token *token = userdata;
        const RemotePod *remote = token->remote;

        api_retry_start(&token->retry, remote->owner->cluster->api, API_POST,
                        account_path(remote, token->account, "/token").text,
                        token_request_new(remote->name, remote->uid, token->audience, token->seconds),
                        on_token, token);
        timer_set(&token->timer, api_retry_next(&token->retry));
}

static Token *token_free(Token *token) {
        timer_done(&token->timer);
        api_retry_done(&token->retry);
        text_erase_and_free(token->value);
        free(token->account);
        free(token->audience);
        free(token->problem);
        return mfree(token);
}

static Token *use_token(RemotePod *remote, const TokenRequest *request) {
        Token *token;

        FOREACH_ITEM(used, remote->tokens)
                if (streq((*used)->audience, request->audience) && (*used)->seconds == request->seconds)
                        return *used;

        token = malloc(sizeof(Token));
        if (!token)
                return NULL;
        *token = (Token){ .remote = remote, .seconds = request->seconds };
        if (text_replace(&token->account,
                         remote->assignment.pod->record.spec->service_account ?: "default") < 0 ||
            text_replace(&token->audience, request->audience) < 0 ||
            timer_init(&token->timer, remote->owner->cluster->event, send_request, token) < 0 ||
            !ARRAY_PUSH(remote->tokens, token))
                return token_free(token);

        timer_set(&token->timer, 0);
        return token;
}

int tokens_find(void *userdata, const TokenRequest *request, const char **ret, Error *error) {
        const Token *token = use_token(userdata, request);

        if (!token)
                return error_set(error, -ENOMEM, "%m");
        if (!token->value && token->problem)
                return error_set(error, -EACCES, "cannot get a token: %s", token->problem);
        if (!token->value)
                return error_set(error, -EAGAIN, "waiting for a token");

        *ret = token->value;
        return 0;
}

struct AccountFetch {
        LIST_ENTRY(AccountFetch) fetches;
        RemotePod *remote;
        AccountHandler handler;
        void *userdata;
        AccountFetch **handle;

        FieldPath path;
        json_t *body; /* NULL for a GET */
        ApiRetry retry;
};

void account_fetch_cancel(AccountFetch *fetch) {
        *fetch->handle = NULL;
        LIST_REMOVE(fetch, fetches);
        api_retry_done(&fetch->retry);
        json_decref(fetch->body);
        free(fetch);
}

static void account_fetch_finish(AccountFetch *fetch, const json_t *object, const char *failure) {
        AccountHandler handler = fetch->handler;
        void *userdata = fetch->userdata;

        account_fetch_cancel(fetch);
        handler(userdata, object, failure);
}

static void on_account_reply(void *userdata, const ApiReply *reply);

static int account_fetch_send(AccountFetch *fetch) {
        const ApiRequest request = { fetch->body ? API_POST : API_GET, fetch->path.text, fetch->body,
                                     .not_before = api_retry_next(&fetch->retry) };

        return api_call(fetch->remote->owner->cluster->api, &request, on_account_reply, fetch,
                        &fetch->retry.call);
}

static void on_account_reply(void *userdata, const ApiReply *reply) {
        AccountFetch *fetch = userdata;
        RemotePod *remote = fetch->remote;

        if (!fetch->body && (reply->body || reply->status == API_NOT_FOUND))
                json_replace(&remote->account, json_incref(reply->body));

        if (!fetch->body && reply->status == API_INTERRUPTED && remote->account)
                account_fetch_finish(fetch, remote->account, NULL);
        else if (reply->body || api_retry_failed(&fetch->retry, reply) || account_fetch_send(fetch) < 0)
                account_fetch_finish(fetch, reply->body, reply->message);
}

int account_fetch(RemotePod *remote, const AccountRequest *request, AccountHandler handler, void *userdata,
                  AccountFetch **handle) {
        const char *account = remote->assignment.pod->record.spec->service_account;
        AccountFetch *fetch;

        if (!name_is_dns_subdomain(account))
                return -EINVAL;

        if (!request->audience && remote->account && !api_is_up(remote->owner->cluster->api)) {
                handler(userdata, remote->account, NULL);
                return 0;
        }

        fetch = *handle = NEW(AccountFetch, .remote = remote, .handler = handler, .userdata = userdata,
                              .handle = handle,
                              .path = account_path(remote, account, request->audience ? "/token" : ""));
        if (!fetch)
                return -ENOMEM;
        LIST_INSERT_HEAD(&remote->account_fetches, fetch, fetches);

        if (request->audience) {
                fetch->body = token_request_new(remote->name, remote->uid, request->audience,
                                                ACCOUNT_TOKEN_SECONDS);
                (void) json_object_set_new(fetch->body, "metadata",
                                           json_pack("{s:s*}", "uid", request->account_uid));
        }
        if ((request->audience && !fetch->body) || account_fetch_send(fetch) < 0) {
                account_fetch_cancel(fetch);
                return -ENOMEM;
        }
        return 0;
}

void pod_objects_release(RemotePod *remote) {
        /* No handler starts or cancels another fetch after a failure. */
        for (AccountFetch *fetch = LIST_FIRST(&remote->account_fetches), *next; fetch; fetch = next) {
                next = LIST_NEXT(fetch, fetches);
                account_fetch_finish(fetch, NULL, "the pod has ended");
        }

        json_decref(TAKE_PTR(remote->account));
        trust_bundles_release(remote);
        pod_certificates_release(remote);

        FOREACH_ITEM(cached, remote->objects)
                cached_object_unref(*cached);
        free(TAKE_PTR(remote->objects.items));
        remote->objects.count = 0;

        FOREACH_ITEM(token, remote->tokens)
                token_free(*token);
        free(TAKE_PTR(remote->tokens.items));
        remote->tokens.count = 0;
}
