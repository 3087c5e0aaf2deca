/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/provider-lookup.h"

#include "base/log.h"
#include "pod/pod.h"

/* For the API server to give a ServiceAccount and a token. */
#define ACCOUNT_TIMEOUT_USEC (30 * USEC_PER_SEC)

struct ProviderLookup {
        Pod *pod;
        Callback on_done;
        void *userdata;
        bool is_running;

        ProviderConfig *config; /* NULL if it has errors */
        char *repository;
        size_t next;                        /* the index of the provider to consider next */
        const CredentialProvider *provider; /* the one that is being asked */
        Timer timer; /* goes on to the next provider; while there is a fetch, it is the timeout */

        AccountFetch *fetch;
        json_t *account;
        ProviderCall call;

        json_t *auths;
        char *problem;
};

static void cancel_fetch(ProviderLookup *lookup) {
        if (lookup->fetch)
                lookup->pod->source->cancel_account(lookup->pod, lookup->fetch);
}

ProviderLookup *provider_lookup_free(ProviderLookup *lookup) {
        if (!lookup)
                return NULL;

        cancel_fetch(lookup);
        provider_call_cancel(&lookup->call);
        timer_done(&lookup->timer);
        provider_config_free(lookup->config);
        json_decref(lookup->account);
        json_decref(lookup->auths);
        free(lookup->repository);
        free(lookup->problem);
        return mfree(lookup);
}
DEFINE_CLEANUP(ProviderLookup *, provider_lookup_free)

/* Ends the present provider's turn. Both may be NULL. */
static void on_response(void *userdata, json_t *auth, const Error *error) {
        ProviderLookup *lookup = userdata;

        if (auth)
                (void) json_array_append(lookup->auths, auth);
        if (error && !lookup->problem)
                lookup->problem = strdup(error->message);
        timer_set(&lookup->timer, 0);
}

static void fail_without_token(ProviderLookup *lookup, const char *why) {
        Error error;

        error_format(&error, 0, "the credential provider %s needs a token of service account \"%s\": %s",
                     lookup->provider->name, lookup->pod->record.spec->service_account, why);
        on_response(lookup, NULL, &error);
}

/* Without a token, the request can serve only to look into the cache. The account may be NULL. */
static ProviderRequest make_request(const ProviderLookup *lookup, const json_t *account) {
        return (ProviderRequest){
                .provider = lookup->provider,
                .repository = lookup->repository,
                .account = account,
                .pod_uid = pod_metadata(lookup->pod)->uid,
        };
}

static bool answer_from_cache(ProviderLookup *lookup, const json_t *account) {
        const ProviderRequest request = make_request(lookup, account);
        json_t *cached = provider_cache_find(&lookup->pod->context->providers, &request);

        if (cached)
                on_response(lookup, cached, NULL);
        return cached;
}

/* The token is a TokenRequest as the API server returned it, or NULL. */
static void ask_provider(ProviderLookup *lookup, const json_t *token) {
        int64_t granted = json_get_integer(json_object_get(token, "spec"), "expirationSeconds");
        ProviderRequest request = make_request(lookup, token ? lookup->account : NULL);
        Error error;

        request.token = json_get_string(json_object_get(token, "status"), "token");
        request.token_lifetime =
                CLAMP(granted ?: ACCOUNT_TOKEN_SECONDS, 0, ACCOUNT_TOKEN_SECONDS) * USEC_PER_SEC;

        timer_set(&lookup->timer, USEC_INFINITY);
        if (token && isempty(request.token))
                fail_without_token(lookup, "the API server's answer has none");
        else if (!answer_from_cache(lookup, request.account) &&
                 provider_call_start(&lookup->pod->context->providers, lookup->pod->node->event, &request,
                                     &lookup->call, &error) < 0)
                on_response(lookup, NULL, &error);
}

static void on_token(void *userdata, const json_t *token, const char *failure) {
        if (token)
                ask_provider(userdata, token);
        else
                fail_without_token(userdata, failure);
}

static void fetch(ProviderLookup *lookup, const AccountRequest *request, AccountHandler handler) {
        int r = lookup->pod->source->fetch_account(lookup->pod, request, handler, lookup, &lookup->fetch);

        if (r < 0)
                fail_without_token(lookup, r == -ENOTCONN ? "the API server has not confirmed the pod"
                                                          : strerror(-r));
}

static void on_account(void *userdata, const json_t *account, const char *failure) {
        ProviderLookup *lookup = userdata;

        json_replace(&lookup->account, json_deep_copy(account));
        if (!account)
                fail_without_token(lookup, failure);
        else if (!provider_accepts_account(lookup->provider, account))
                on_response(lookup, NULL, NULL);
        else if (!answer_from_cache(lookup, account))
                fetch(lookup,
                      &(AccountRequest){ lookup->provider->token.audience,
                                         json_get_string(json_object_get(account, "metadata"), "uid") },
                      on_token);
}

static bool has_service_account(const Pod *pod) {
        return pod->source->fetch_account && pod->record.spec->service_account;
}

/* Advances to the next provider that is to be asked, and returns it. NULL if there is none. */
static const CredentialProvider *seek_provider(ProviderLookup *lookup) {
        for (; lookup->config && lookup->next < lookup->config->providers.count; lookup->next++) {
                const CredentialProvider *provider = &lookup->config->providers.items[lookup->next];

                if (credential_provider_matches(provider, lookup->repository) &&
                    (!provider->token.require_service_account.value || has_service_account(lookup->pod)))
                        return provider;
        }
        return NULL;
}

static void on_timer(void *userdata) {
        ProviderLookup *lookup = userdata;

        if (lookup->fetch) {
                cancel_fetch(lookup);
                fail_without_token(lookup, "the API server does not answer");
                return;
        }

        lookup->provider = seek_provider(lookup);
        if (!lookup->provider) {
                lookup->is_running = false;
                lookup->config = provider_config_free(lookup->config);
                lookup->on_done(lookup->userdata);
                return;
        }

        lookup->next++;
        if (lookup->provider->token.audience && has_service_account(lookup->pod)) {
                timer_set_after(&lookup->timer, ACCOUNT_TIMEOUT_USEC);
                fetch(lookup, &(AccountRequest){}, on_account);
        } else
                ask_provider(lookup, NULL);
}

/* The node's files are no business of the pod's owner, so only the log has the details. */
static void load_config(ProviderLookup *lookup, const Config *config) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_free_ char *errors = NULL;

        lookup->config = provider_config_load(config->credential_provider_config,
                                              config->credential_provider_dir, &problems);
        if (lookup->config)
                return;

        errors = problems_join(&problems, SEVERITY_ERROR);
        log_warning("The image credential providers are not used: %s", strempty(errors));
        lookup->problem =
                strdup("the node's credential providers are misconfigured, as keelet's log explains");
}

int provider_lookup_start(Pod *pod, const char *image, Callback on_done, void *userdata,
                          ProviderLookup **ret) {
        _cleanup_(provider_lookup_freep) ProviderLookup *lookup = NULL;
        _cleanup_(arena_done) Arena arena = {};

        *ret = NULL;
        if (isempty(pod->node->config->credential_provider_config))
                return 0;

        lookup = NEW(ProviderLookup, pod, on_done, userdata, .is_running = true, .auths = json_array());
        if (!lookup || text_replace(&lookup->repository, image_repository(&arena, image)) < 0 ||
            !lookup->repository)
                return -ENOMEM;
        lookup->call = (ProviderCall){ on_response, lookup };

        load_config(lookup, pod->node->config);
        if (lookup->config && !seek_provider(lookup))
                return 0;
        if (timer_init(&lookup->timer, pod->node->event, on_timer, lookup) < 0)
                return -ENOMEM;

        timer_set(&lookup->timer, 0);
        *ret = TAKE_PTR(lookup);
        return 0;
}

bool provider_lookup_is_running(const ProviderLookup *lookup) {
        return lookup && lookup->is_running;
}

int provider_lookup_append(const ProviderLookup *lookup, Arena *arena, RegistryCredentials *credentials) {
        return lookup ? registry_provided_credentials(arena, lookup->auths, lookup->repository, credentials)
                      : 0;
}

const char *provider_lookup_problem(const ProviderLookup *lookup) {
        return lookup ? lookup->problem : NULL;
}

bool provider_lookup_used_account(const ProviderLookup *lookup) {
        return lookup && lookup->account;
}
