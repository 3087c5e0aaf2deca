/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/access.h"

#include <microhttpd.h>

#include "server/authorization-attributes.h"
#include "server/review-cache.h"

#define REVIEW_PATIENCE_USEC (15 * USEC_PER_SEC)

/* Strangers can make the node ask about tokens, so that is rationed: by address, or one could starve all. */
#define TOKEN_REVIEW_USEC (500 * USEC_PER_MSEC)
#define TOKEN_REVIEW_BURST 20
#define RATIONS 64U

struct Access {
        sd_event *event;
        ApiClient *api;
        const char *node_name;
        HttpHandler handler;
        void *userdata;

        const ServerConfig *config;
        ReviewCache cache;
        usec_t ration_used_until[RATIONS];
};

typedef enum Question {
        QUESTION_TOKEN,
        QUESTION_RIGHT,
} Question;

/* One request on its way through. */
typedef struct Petition {
        Access *access;
        HttpRequest *request;
        json_t *user;    /* once it is known */
        bool was_denied; /* the first subresource, so that the fallback is left */

        Question question;
        Digest digest;
        ApiCall *call;
        Timer deadline;
        const json_t *answer; /* the review's status, while it is taken in; NULL if none came */
} Petition;

static void petition_free(void *userdata) {
        Petition *petition = userdata;

        api_call_cancel(petition->call);
        timer_done(&petition->deadline);
        json_decref(petition->user);
        free(petition);
}

/* Each of the steps ends with this, another step, or a deferral. */
static int conclude(Petition *petition, int result) {
        petition_free(petition);
        return result;
}

static int take_answer(HttpRequest *request, const char *method, const char *path, void *userdata);

static bool is_favourable(Question question, const json_t *answer) {
        return json_is_true(
                json_object_get(answer, question == QUESTION_TOKEN ? "authenticated" : "allowed"));
}

static void on_reviewed(void *userdata, const ApiReply *reply) {
        Petition *petition = userdata;
        Access *access = petition->access;
        const ServerConfig *config = access->config;
        CachedReview review = { petition->digest, json_object_get(reply->body, "status") };
        usec_t now = clock_monotonic();

        review.is_favourable = is_favourable(petition->question, review.answer);
        review.until = now + (!review.is_favourable                  ? config->denied_ttl
                              : petition->question == QUESTION_TOKEN ? config->token_ttl
                                                                     : config->allowed_ttl);
        if (review.answer)
                review_cache_add(&access->cache, &review, now);

        petition->answer = review.answer;
        http_continue(petition->request, take_answer, petition);
}

static void on_deadline(void *userdata) {
        Petition *petition = userdata;

        petition->call = api_call_cancel(petition->call);
        on_reviewed(petition, &(ApiReply){});
}

static bool take_ration(Access *access, HttpRequest *request) {
        usec_t now = clock_monotonic(),
               *used_until = &access->ration_used_until[http_peer_hash(request) % RATIONS];

        if (*used_until > now + TOKEN_REVIEW_BURST * TOKEN_REVIEW_USEC)
                return false;
        *used_until = MAX(*used_until, now) + TOKEN_REVIEW_USEC;
        return true;
}

/* Takes over the spec. */
static int ask(Petition *petition, const char *method, const char *path, Question question, json_t *spec) {
        static const struct {
                const char *version, *kind, *path;
        } reviews[] = {
                [QUESTION_TOKEN] = { "authentication.k8s.io/v1", "TokenReview",
                                     "/apis/authentication.k8s.io/v1/tokenreviews" },
                [QUESTION_RIGHT] = { "authorization.k8s.io/v1", "SubjectAccessReview",
                                     "/apis/authorization.k8s.io/v1/subjectaccessreviews" },
        };
        _cleanup_json_ json_t *body = json_pack("{s:s, s:s, s:o}", "apiVersion", reviews[question].version,
                                                "kind", reviews[question].kind, "spec", spec);
        Access *access = petition->access;
        HttpRequest *request = petition->request;

        if (!body)
                return conclude(petition, -ENOMEM);
        petition->question = question;
        petition->digest = json_digest(body);
        petition->answer = review_cache_find(&access->cache, &petition->digest, clock_monotonic());
        if (petition->answer)
                return take_answer(request, method, path, petition);

        if (question == QUESTION_TOKEN && !take_ration(access, request))
                return conclude(petition, http_reply_error(request, MHD_HTTP_TOO_MANY_REQUESTS,
                                                           "too many unknown tokens; try again"));
        if (api_call(access->api, &(ApiRequest){ API_POST, reviews[question].path, body }, on_reviewed,
                     petition, &petition->call) < 0)
                return conclude(petition, -ENOMEM);

        timer_set_after(&petition->deadline, REVIEW_PATIENCE_USEC);
        http_defer(request, petition_free, petition);
        return 0;
}

static int refuse_stranger(Petition *petition) {
        return conclude(petition,
                        http_reply_error(petition->request, MHD_HTTP_UNAUTHORIZED, "Unauthorized"));
}

static int allow(Petition *petition, const char *method, const char *path) {
        const Access *access = petition->access;

        http_trust_peer(petition->request);
        return conclude(petition, access->handler(petition->request, method, path, access->userdata));
}

static int authorize(Petition *petition, const char *method, const char *path) {
        const Access *access = petition->access;
        Right right = right_for(method, path);
        json_t *spec;

        if (access->config->allows_all)
                return allow(petition, method, path);
        if (!access->api)
                return conclude(
                        petition,
                        http_reply_error(
                                petition->request, MHD_HTTP_FORBIDDEN,
                                "Forbidden: this node has no cluster to ask; set authorization.mode to AlwaysAllow"));

        spec = JSON_PICK(petition->user, "groups", "uid", "extra");
        if (json_object_set(spec, "user", json_object_get(petition->user, "username")) < 0 ||
            json_object_set_new(spec, "resourceAttributes",
                                json_pack("{s:s, s:s, s:s, s:s, s:s}", "version", "v1", "resource", "nodes",
                                          "name", access->node_name, "verb", right.verb, "subresource",
                                          petition->was_denied ? right.fallback : right.subresource)) < 0)
                json_decref(TAKE_PTR(spec));
        return ask(petition, method, path, QUESTION_RIGHT, spec);
}

static int take_answer(HttpRequest *request, const char *method, const char *path, void *userdata) {
        Petition *petition = userdata;
        bool is_yes = is_favourable(petition->question, petition->answer);
        Right right = right_for(method, path);

        if (!petition->answer)
                return conclude(petition,
                                http_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                                                 "the API server cannot be asked who may do this"));

        if (petition->question == QUESTION_TOKEN) {
                petition->user = json_incref(json_object_get(petition->answer, "user"));
                return is_yes && petition->user ? authorize(petition, method, path)
                                                : refuse_stranger(petition);
        }
        if (is_yes)
                return allow(petition, method, path);
        if (right.fallback && !petition->was_denied) {
                petition->was_denied = true;
                return authorize(petition, method, path);
        }
        return conclude(petition,
                        http_reply_error(request, MHD_HTTP_FORBIDDEN,
                                         "Forbidden (user=%s, verb=%s, resource=nodes, subresource=%s)",
                                         strempty(json_get_string(petition->user, "username")), right.verb,
                                         right.subresource));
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
        Petition *petition = malloc(sizeof(Petition));
        const char *token = bearer_token(request);
        Access *access = userdata;

        if (!petition)
                return -ENOMEM;
        *petition = (Petition){ access, request, json_incref((json_t *) http_peer_user(request)) };
        if (timer_init(&petition->deadline, access->event, on_deadline, petition) < 0)
                return conclude(petition, -ENOMEM);

        if (!petition->user && token && access->api && access->config->takes_tokens)
                return ask(petition, method, path, QUESTION_TOKEN,
                           json_pack("{s:o}", "token", json_text(token)));
        if (!petition->user && !token && access->config->takes_anonymous)
                petition->user = json_pack("{s:s, s:[s]}", "username", "system:anonymous", "groups",
                                           "system:unauthenticated");
        return petition->user ? authorize(petition, method, path) : refuse_stranger(petition);
}

void access_configure(Access *access, const ServerConfig *config) {
        access->config = config;
        review_cache_done(&access->cache);
}

Access *access_new(sd_event *event, ApiClient *api, const char *node_name, HttpHandler handler,
                   void *userdata) {
        Access *access = malloc(sizeof(Access));

        if (access)
                *access = (Access){ event, api, node_name, handler, userdata };
        return access;
}

Access *access_free(Access *access) {
        if (access)
                review_cache_done(&access->cache);
        free(access);
        return NULL;
}
