/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/access.h"

#define REVIEW_TIMEOUT_USEC (15 * USEC_PER_SEC)

/* Any client can make the node send TokenReviews, so they are rate-limited. The limit is per address, or one
 * client could starve all. */
#define TOKEN_REVIEW_USEC (500 * USEC_PER_MSEC)
#define TOKEN_REVIEW_BURST 20

typedef enum ReviewKind {
        REVIEW_TOKEN,
        REVIEW_ACCESS,
} ReviewKind;

/* One request, while it is authenticated and authorized. */
typedef struct AccessRequest {
        Access *access;
        HttpRequest *request;
        const char *method, *path;
        ResourceAttributes attributes;

        json_t *user;    /* NULL until it is authenticated */
        bool was_denied; /* for the first subresource, so the fallback is tried */

        ReviewKind kind;
        Digest digest;
        ApiCall *call;
        Timer deadline;
        const json_t *status; /* the review's status, during handle_review(); NULL if none came */
} AccessRequest;

static bool is_under(const char *path, const char *root) {
        const char *rest = startswith(path, root);

        return rest && (*rest == '\0' || *rest == '/');
}

ResourceAttributes resource_attributes_for(const char *method, const char *path) {
        static const char *const methods[] = { "GET", "POST", "PUT", "PATCH", "DELETE", NULL };
        static const char *const verbs[] = { "get", "create", "update", "patch", "delete" };
        static const struct {
                const char *root;
                ResourceAttributes attributes;
        } routes[] = {
                { "/stats", { NULL, "stats" } },
                { "/metrics", { NULL, "metrics" } },
                { "/logs", { NULL, "log" } },
                { "/pods", { NULL, "pods", "proxy" } },
                { "/runningpods", { NULL, "pods", "proxy" } },
                { "/healthz", { NULL, "healthz", "proxy" } },
                { "/configz", { NULL, "configz", "proxy" } },
                { "/flagz", { NULL, "configz" } },
                { "/statusz", { NULL, "statusz" } },

                /* A WebSocket begins with GET, which must not let a read-only user run commands. */
                { "/exec", { "create", "proxy" } },
                { "/attach", { "create", "proxy" } },
                { "/portForward", { "create", "proxy" } },
        };
        int index = text_index(methods, method);
        ResourceAttributes attributes = { NULL, "proxy" };

        for (size_t i = 0; i < ELEMENTSOF(routes); i++)
                if (is_under(path, routes[i].root))
                        attributes = routes[i].attributes;
        attributes.verb = attributes.verb ?: index >= 0 ? verbs[index] : "";
        return attributes;
}

static void access_request_free(void *userdata) {
        AccessRequest *pending = userdata;

        api_call_cancel(pending->call);
        timer_done(&pending->deadline);
        json_decref(pending->user);
        free(pending);
}

/* Every step ends by calling this, by calling the next step, or by deferring the request. */
static int finish(AccessRequest *pending, int result) {
        access_request_free(pending);
        return result;
}

static int handle_review(HttpRequest *request, const char *method, const char *path, void *userdata);

static bool is_granted(ReviewKind kind, const json_t *status) {
        return json_is_true(json_object_get(status, kind == REVIEW_TOKEN ? "authenticated" : "allowed"));
}

static void on_reviewed(void *userdata, const ApiReply *reply) {
        AccessRequest *pending = userdata;
        Access *access = pending->access;
        const ServerConfig *config = &access->node->config->server;
        CachedReview review = { pending->digest, json_object_get(reply->body, "status") };
        usec_t now = clock_monotonic();

        review.is_granted = is_granted(pending->kind, review.status);
        review.until = now + (!review.is_granted              ? config->denied_ttl
                              : pending->kind == REVIEW_TOKEN ? config->token_ttl
                                                              : config->allowed_ttl);
        if (review.status)
                review_cache_add(&access->cache, &review, now);

        pending->status = review.status;
        http_continue(pending->request, handle_review, pending);
}

static void on_deadline(void *userdata) {
        AccessRequest *pending = userdata;

        pending->call = api_call_cancel(pending->call);
        on_reviewed(pending, &(ApiReply){});
}

static bool rate_limit_allows(Access *access, HttpRequest *request) {
        usec_t now = clock_monotonic(),
               *used_until = &access->bucket_used_until[http_peer_hash(request) % RATE_BUCKETS];

        if (*used_until > now + TOKEN_REVIEW_BURST * TOKEN_REVIEW_USEC)
                return false;
        *used_until = MAX(*used_until, now) + TOKEN_REVIEW_USEC;
        return true;
}

/* Gets a review from the cache or the API server, and goes on with handle_review(). Takes over the spec. */
static int request_review(AccessRequest *pending, ReviewKind kind, json_t *spec) {
        static const struct {
                const char *version, *kind, *path;
        } reviews[] = {
                [REVIEW_TOKEN] = { "authentication.k8s.io/v1", "TokenReview",
                                   "/apis/authentication.k8s.io/v1/tokenreviews" },
                [REVIEW_ACCESS] = { "authorization.k8s.io/v1", "SubjectAccessReview",
                                    "/apis/authorization.k8s.io/v1/subjectaccessreviews" },
        };
        _cleanup_json_ json_t *body = json_pack("{s:s, s:s, s:o}", "apiVersion", reviews[kind].version,
                                                "kind", reviews[kind].kind, "spec", spec);
        Access *access = pending->access;
        HttpRequest *request = pending->request;

        if (!body)
                return finish(pending, -ENOMEM);
        pending->kind = kind;
        pending->digest = json_digest(body);
        pending->status = review_cache_find(&access->cache, &pending->digest, clock_monotonic());
        if (pending->status)
                return handle_review(request, pending->method, pending->path, pending);

        if (kind == REVIEW_TOKEN && !rate_limit_allows(access, request))
                return finish(pending, http_reply_error(request, MHD_HTTP_TOO_MANY_REQUESTS,
                                                        "too many unknown tokens; try again"));
        if (api_call(access->api, &(ApiRequest){ API_POST, reviews[kind].path, body }, on_reviewed, pending,
                     &pending->call) < 0)
                return finish(pending, -ENOMEM);

        timer_set_after(&pending->deadline, REVIEW_TIMEOUT_USEC);
        http_defer(request, access_request_free, pending);
        return 0;
}

static int reply_unauthorized(AccessRequest *pending) {
        return finish(pending, http_reply_error(pending->request, MHD_HTTP_UNAUTHORIZED, "Unauthorized"));
}

static int allow(AccessRequest *pending) {
        const Access *access = pending->access;

        http_trust_peer(pending->request);
        return finish(pending,
                      access->handler(pending->request, pending->method, pending->path, access->userdata));
}

static int authorize(AccessRequest *pending) {
        const Access *access = pending->access;
        ResourceAttributes attributes = pending->attributes;
        json_t *spec;

        if (access->node->config->server.always_allow)
                return allow(pending);
        if (!access->api)
                return finish(
                        pending,
                        http_reply_error(
                                pending->request, MHD_HTTP_FORBIDDEN,
                                "Forbidden: this node has no cluster to ask; set authorization.mode to AlwaysAllow"));

        spec = JSON_PICK(pending->user, "groups", "uid", "extra");
        if (json_object_set(spec, "user", json_object_get(pending->user, "username")) < 0 ||
            json_object_set_new(
                    spec, "resourceAttributes",
                    json_pack("{s:s, s:s, s:s, s:s, s:s}", "version", "v1", "resource", "nodes", "name",
                              access->node->name, "verb", attributes.verb, "subresource",
                              pending->was_denied ? attributes.fallback : attributes.subresource)) < 0)
                json_decref(TAKE_PTR(spec));
        return request_review(pending, REVIEW_ACCESS, spec);
}

static int handle_review(HttpRequest *request, const char *method, const char *path, void *userdata) {
        AccessRequest *pending = userdata;
        bool granted = is_granted(pending->kind, pending->status);
        ResourceAttributes attributes = pending->attributes;

        if (!pending->status)
                return finish(pending, http_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                                                        "the API server cannot be asked who may do this"));

        if (pending->kind == REVIEW_TOKEN) {
                pending->user = json_incref(json_object_get(pending->status, "user"));
                return granted && pending->user ? authorize(pending) : reply_unauthorized(pending);
        }
        if (granted)
                return allow(pending);
        if (attributes.fallback && !pending->was_denied) {
                pending->was_denied = true;
                return authorize(pending);
        }
        return finish(pending,
                      http_reply_error(request, MHD_HTTP_FORBIDDEN,
                                       "Forbidden (user=%s, verb=%s, resource=nodes, subresource=%s)",
                                       strempty(json_get_string(pending->user, "username")), attributes.verb,
                                       attributes.subresource));
}

/* NULL if there is none. */
static const char *bearer_token(HttpRequest *request) {
        static const char scheme[] = "Bearer ";
        const char *header = strempty(http_header(request, MHD_HTTP_HEADER_AUTHORIZATION));

        return strncasecmp(header, scheme, strlen(scheme)) == 0 && header[strlen(scheme)] != '\0'
                       ? header + strlen(scheme)
                       : NULL;
}

int access_check(HttpRequest *request, const char *method, const char *path, void *userdata) {
        AccessRequest *pending = malloc(sizeof(AccessRequest));
        const char *token = bearer_token(request);
        Access *access = userdata;

        if (!pending)
                return -ENOMEM;
        *pending = (AccessRequest){ access,
                                    request,
                                    method,
                                    path,
                                    resource_attributes_for(method, path),
                                    json_incref((json_t *) tls_peer_user(&http_peer_of(request)->tls)) };
        if (timer_init(&pending->deadline, access->node->event, on_deadline, pending) < 0)
                return finish(pending, -ENOMEM);

        if (!pending->user && token && access->api && access->node->config->server.webhook_authentication)
                return request_review(pending, REVIEW_TOKEN, json_pack("{s:o}", "token", json_text(token)));
        if (!pending->user && !token && access->node->config->server.anonymous_enabled)
                pending->user = json_pack("{s:s, s:[s]}", "username", "system:anonymous", "groups",
                                          "system:unauthenticated");
        return pending->user ? authorize(pending) : reply_unauthorized(pending);
}
