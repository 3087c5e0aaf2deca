/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/provider-cache.h"

#include "base/child-process.h"
#include "base/log.h"

/* The values of cacheKeyType, in the order of look-up. */
enum {
        KEY_IMAGE,
        KEY_REGISTRY,
        KEY_GLOBAL,
        KEY_COUNT
};
static const char *const key_type_names[] = { "Image", "Registry", "Global", NULL };

typedef struct CacheKeys {
        Digest by_type[KEY_COUNT];
} CacheKeys;

/* A run of a provider, and afterwards its cached response. */
typedef struct ProviderCacheEntry {
        LIST_ENTRY(ProviderCacheEntry) entries;
        CacheKeys keys;

        ChildProcess *child;
        LIST_HEAD(, ProviderCall) calls;
        char *name, *api_version;
        char *token; /* set if the response may not have it as a password */
        usec_t default_duration, max_duration;

        json_t *auth; /* NULL unless the response is cached */
        int key_type;
        usec_t expires_at; /* boottime, which also counts the time in which the node is suspended */
        Timer expiry;
} ProviderCacheEntry;

static ProviderCacheEntry *entry_free(ProviderCacheEntry *entry) {
        assert(LIST_EMPTY(&entry->calls));

        LIST_REMOVE(entry, entries);
        child_process_cancel(entry->child);
        timer_done(&entry->expiry);
        json_decref(entry->auth);
        free(entry->name);
        free(entry->api_version);
        free(entry->token);
        return mfree(entry);
}
DEFINE_CLEANUP(ProviderCacheEntry *, entry_free)

static void on_expired(void *userdata) {
        entry_free(userdata);
}

void provider_cache_done(ProviderCache *cache) {
        for (ProviderCacheEntry *entry = LIST_FIRST(&cache->entries), *next; entry; entry = next) {
                next = LIST_NEXT(entry, entries);
                entry_free(entry);
        }
}

static json_t *get_annotation(const json_t *account, const char *key) {
        return json_object_get(json_object_get(json_object_get(account, "metadata"), "annotations"), key);
}

bool provider_accepts_account(const CredentialProvider *provider, const json_t *account) {
        FOREACH_ITEM(key, provider->token.required_annotations)
                if (!get_annotation(account, *key))
                        return false;
        return true;
}

/* The annotations that the provider asks for. NULL if the account has none of them. */
static json_t *pick_annotations(const ProviderRequest *request) {
        const TokenAttributes *attributes = &request->provider->token;
        _cleanup_json_ json_t *picked = json_object();

        FOREACH_ITEM(key, attributes->required_annotations)
                (void) json_object_set(picked, *key, get_annotation(request->account, *key));
        FOREACH_ITEM(key, attributes->optional_annotations)
                (void) json_object_set(picked, *key, get_annotation(request->account, *key));
        return json_object_size(picked) > 0 ? TAKE_PTR(picked) : NULL;
}

static bool is_cached_by_token(const ProviderRequest *request) {
        return request->account && request->provider->token.cache_type == TOKEN_CACHE_TOKEN;
}

/* What one service account was given never serves another. The pod stands for its token. */
static int make_keys(const ProviderRequest *request, CacheKeys *ret) {
        const json_t *metadata = json_object_get(request->account, "metadata");
        const size_t lengths[] = { [KEY_IMAGE] = strlen(request->repository),
                                   [KEY_REGISTRY] = strcspn(request->repository, "/"),
                                   [KEY_GLOBAL] = 0 };

        for (int type = 0; type < KEY_COUNT; type++) {
                _cleanup_json_ json_t *key = json_pack(
                        "[s, s, s%, o?, o?, s?]", request->provider->digest.hex, request->provider->program,
                        request->repository, lengths[type],
                        metadata ? JSON_PICK(metadata, "namespace", "name", "uid") : NULL,
                        pick_annotations(request), is_cached_by_token(request) ? request->pod_uid : NULL);

                ret->by_type[type] = key ? json_digest(key) : (Digest){};
                if (isempty(ret->by_type[type].hex))
                        return -ENOMEM;
        }
        return 0;
}

json_t *provider_cache_find(const ProviderCache *cache, const ProviderRequest *request) {
        CacheKeys keys;

        if (make_keys(request, &keys) < 0)
                return NULL;
        for (int type = 0; type < KEY_COUNT; type++)
                FOREACH_LIST(entry, &cache->entries, entries)
                        if (entry->auth && entry->key_type == type && clock_boottime() < entry->expires_at &&
                            streq(entry->keys.by_type[type].hex, keys.by_type[type].hex))
                                return entry->auth;
        return NULL;
}

static bool is_absent(const json_t *value) {
        return !value || json_is_null(value);
}

static bool is_credential(const json_t *entry) {
        const json_t *username = json_object_get(entry, "username"),
                     *password = json_object_get(entry, "password");

        return json_is_object(entry) && (is_absent(username) || json_is_string(username)) &&
               (is_absent(password) || json_is_string(password));
}

/* Returns what is wrong with the response without quoting it, or NULL. */
static const char *check_response(ProviderCacheEntry *entry, const json_t *response, usec_t *ret_duration) {
        const json_t *auth = json_object_get(response, "auth"),
                     *duration = json_object_get(response, "cacheDuration");

        if (!streq(json_get_string(response, "kind"), "CredentialProviderResponse"))
                return "did not print a CredentialProviderResponse in JSON";
        if (!streq(json_get_string(response, "apiVersion"), entry->api_version))
                return "printed an apiVersion other than that in its configuration";

        entry->key_type = text_index(key_type_names, strempty(json_get_string(response, "cacheKeyType")));
        if (entry->key_type < 0)
                return "gave a cacheKeyType other than Image, Registry or Global";
        *ret_duration = entry->default_duration;
        if (!is_absent(duration) && duration_parse(json_string_value(duration), ret_duration) < 0)
                return "gave a cacheDuration that is not a duration";

        if (!is_absent(auth) && !json_is_object(auth))
                return "gave an auth that is not an object";
        FOREACH_JSON_MEMBER(pattern, credential, auth) {
                if (!is_credential(credential))
                        return "gave a credential that is not a username and a password";
                if (entry->token && streq(json_get_string(credential, "password"), entry->token))
                        return "gave the pod's token as a password, which needs cacheType Token";
        }
        return NULL;
}

static void explain(const char *name, const char *what, Error *ret) {
        error_format(ret, 0, "the credential provider %s %s", name, what);
}

static void on_output(void *userdata, const char *output, size_t size, const Error *failure) {
        _cleanup_json_ json_t *response = output ? json_loadb(output, size, 0, NULL) : NULL, *auth = NULL;
        ProviderCacheEntry *entry = userdata;
        usec_t duration = 0;
        const char *fault = failure ? failure->message : check_response(entry, response, &duration);
        ProviderCall *call;
        Error error;

        if (fault) {
                explain(entry->name, fault, &error);
                log_warning("Cannot get registry credentials: %s.", error.message);
        } else
                auth = is_absent(json_object_get(response, "auth"))
                               ? json_object()
                               : json_incref(json_object_get(response, "auth"));

        duration = fault ? 0 : CLAMP(duration, 0, entry->max_duration);
        entry->auth = duration > 0 ? json_incref(auth) : NULL;
        entry->expires_at = clock_boottime() + duration;
        timer_set_after(&entry->expiry, duration);
        free(TAKE_PTR(entry->token));

        while ((call = LIST_FIRST(&entry->calls))) {
                provider_call_cancel(call);
                call->handler(call->userdata, auth, fault ? &error : NULL);
        }
}

static int run(ProviderCacheEntry *entry, sd_event *event, const ProviderRequest *request, Error *error) {
        const CredentialProvider *provider = request->provider;
        _cleanup_json_ json_t *arguments = json_pack("[s]", provider->program), *environment = json_object(),
                              *input = json_pack("{s:s, s:s, s:s, s:s*, s:o*}", "kind",
                                                 "CredentialProviderRequest", "apiVersion",
                                                 provider->api_version, "image", request->repository,
                                                 "serviceAccountToken", request->token,
                                                 "serviceAccountAnnotations", pick_annotations(request));
        _cleanup_free_ char *json = json_dumps(input, JSON_COMPACT),
                            *line = json ? text_printf("%s\n", json) : NULL;

        FOREACH_ITEM(argument, provider->arguments)
                json_append(&arguments, json_text(strempty(*argument)));
        FOREACH_ITEM(variable, provider->environment)
                (void) json_object_set_new(environment, variable->key, json_text(strempty(variable->value)));

        if (!arguments || !line || text_replace(&entry->name, provider->name) < 0 ||
            text_replace(&entry->api_version, provider->api_version) < 0 ||
            text_replace(&entry->token, is_cached_by_token(request) ? NULL : request->token) < 0 ||
            timer_init(&entry->expiry, event, on_expired, entry) < 0)
                return error_set(error, -ENOMEM, "cannot be run: %m");
        return child_process_start(event,
                                   &(ChildCommand){ arguments, environment, line, PROVIDER_TIMEOUT_USEC },
                                   on_output, entry, &entry->child, error);
}

static int entry_new(ProviderCache *cache, sd_event *event, const ProviderRequest *request,
                     const CacheKeys *keys, ProviderCacheEntry **ret, Error *error) {
        /* A response may be as short-lived as the token that it was given for. */
        _cleanup_(entry_freep) ProviderCacheEntry *entry =
                NEW(ProviderCacheEntry, .keys = *keys,
                    .default_duration = request->provider->default_cache_duration,
                    .max_duration = is_cached_by_token(request) ? request->token_lifetime / 5 * 4
                                                                : USEC_INFINITY / 2);
        int r;

        if (!entry)
                return error_set(error, -ENOMEM, "cannot be run: %m");
        LIST_INSERT_HEAD(&cache->entries, entry, entries);
        r = run(entry, event, request, error);
        if (r >= 0)
                *ret = TAKE_PTR(entry);
        return r;
}

int provider_call_start(ProviderCache *cache, sd_event *event, const ProviderRequest *request,
                        ProviderCall *call, Error *error) {
        Error cause = { "cannot be run: out of memory" };
        CacheKeys keys;
        int r = make_keys(request, &keys);

        assert(!call->entry);

        FOREACH_LIST(entry, &cache->entries, entries)
                if (r >= 0 && entry->child &&
                    streq(entry->keys.by_type[KEY_IMAGE].hex, keys.by_type[KEY_IMAGE].hex))
                        call->entry = entry;
        if (r >= 0 && !call->entry)
                r = entry_new(cache, event, request, &keys, &call->entry, &cause);
        if (r < 0) {
                explain(request->provider->name, cause.message, error);
                return r;
        }

        LIST_INSERT_HEAD(&call->entry->calls, call, calls);
        return 0;
}

void provider_call_cancel(ProviderCall *call) {
        if (TAKE_PTR(call->entry))
                LIST_REMOVE(call, calls);
}
