/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/tokens.h"

#include "base/log.h"

#define RENEWAL_SECONDS_MIN 60
#define RENEWAL_SECONDS_MAX (INT64_C(24) * 60 * 60)

typedef struct Token {
        RemotePod *remote;
        char *account, *audience;
        int64_t seconds;

        Timer timer;
        ApiRetry attempt;
        char *value, *problem;
} Token;

static void forget_value(Token *token) {
        if (token->value)
                explicit_bzero(token->value, strlen(token->value));
        free(TAKE_PTR(token->value));
}

/* By the lifetime that was granted rather than by the expiry date, which a wrong clock here could put into
 * the past. */
static usec_t renewal_delay(const Token *token, const json_t *answer) {
        int64_t granted =
                json_get_integer(json_object_get(answer, "spec"), "expirationSeconds") ?: token->seconds;

        return CLAMP(granted / 5 * 4, RENEWAL_SECONDS_MIN, RENEWAL_SECONDS_MAX) * USEC_PER_SEC;
}

static void on_answer(void *userdata, const ApiReply *reply) {
        const char *given = json_get_string(json_object_get(reply->body, "status"), "token");
        char *value = given ? strdup(given) : NULL;
        Token *token = userdata;
        const RemotePod *remote = token->remote;

        if (value) {
                api_retry_succeeded(&token->attempt);
                forget_value(token);
                token->value = value;
                timer_set_after(&token->timer, renewal_delay(token, reply->body));
                remote_pod_objects_changed(remote);
                return;
        }

        if (api_retry_failed(&token->attempt, reply)) {
                (void) text_replace(&token->problem, reply->message);
                if (token->value)
                        log_warning("Cannot renew the token of pod %s/%s, trying again: %s",
                                    remote->namespace, remote->name, reply->message);
                else
                        remote_pod_objects_changed(remote);
        }
        timer_set(&token->timer, api_retry_next(&token->attempt));
}

static void send_request(void *userdata) {
        Token *token = userdata;
        const RemotePod *remote = token->remote;
        char path[512];

        (void) TEXT_FORMAT(path, "/api/v1/namespaces/%s/serviceaccounts/%s/token", remote->namespace,
                           token->account);
        api_retry_start(&token->attempt, remote->cluster->api, API_POST, path,
                        json_pack("{s:s, s:s, s:{s:o*, s:I, s:{s:s, s:s, s:s, s:s}}}", "apiVersion",
                                  "authentication.k8s.io/v1", "kind", "TokenRequest", "spec", "audiences",
                                  token->audience ? json_pack("[s]", token->audience) : NULL,
                                  "expirationSeconds", (json_int_t) token->seconds, "boundObjectRef",
                                  "apiVersion", "v1", "kind", "Pod", "name", remote->name, "uid",
                                  remote->uid),
                        on_answer, token);
        timer_set(&token->timer, api_retry_next(&token->attempt));
}

static Token *token_free(Token *token) {
        timer_done(&token->timer);
        api_retry_done(&token->attempt);
        forget_value(token);
        free(token->account);
        free(token->audience);
        free(token->problem);
        free(token);
        return NULL;
}

static Token *use(RemotePod *remote, const TokenRequest *request) {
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
            timer_init(&token->timer, remote->cluster->event, send_request, token) < 0 ||
            !ARRAY_PUSH(remote->tokens, token))
                return token_free(token);

        timer_set(&token->timer, 0);
        return token;
}

int tokens_find(void *userdata, const TokenRequest *request, const char **ret, Error *error) {
        const Token *token = use(userdata, request);

        if (!token)
                return error_set(error, -ENOMEM, "%m");
        if (!token->value && token->problem)
                return error_set(error, -EACCES, "cannot get a token: %s", token->problem);
        if (!token->value)
                return error_set(error, -EAGAIN, "waiting for a token");

        *ret = token->value;
        return 0;
}

void tokens_release(RemotePod *remote) {
        FOREACH_ITEM(token, remote->tokens)
                token_free(*token);
        free(TAKE_PTR(remote->tokens.items));
        remote->tokens.count = 0;
}
