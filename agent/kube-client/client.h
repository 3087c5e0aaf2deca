/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The connection to the API server, which is either up or down. While the server is unreachable or rejects
 * the credential, the client is down: it holds back all calls and sends only health checks. So an outage
 * costs one log message and few requests, however many users the client has. */
#pragma once

#include "base/json.h"
#include "base/timer.h"
#include "kube-client/timing.h"

typedef struct ApiClient ApiClient;
typedef struct ApiCall ApiCall;

/* The kubeconfig is read again for each health check, so that correcting it needs no restart. Its errors
 * show in api_problem(). on_change, which may be NULL, is called from the event loop when api_is_up()
 * changes. */
int api_new(sd_event *event, const char *kubeconfig_path, Callback on_change, void *userdata,
            ApiClient **ret);
/* All calls must have ended or been cancelled. */
ApiClient *api_free(ApiClient *api);

/* Reads the kubeconfig again, reconnects if it changed, and sends a health check at once. */
void api_reload(ApiClient *api);

/* If the client is down, stops its health checks until api_reload(). For use while the kubeconfig is still
 * to be written. */
void api_pause(ApiClient *api);

bool api_is_up(const ApiClient *api);
/* Why the client is down. NULL while it is up, and before the first health check has ended. */
const char *api_problem(const ApiClient *api);
/* The server's URL, or NULL if the kubeconfig has not been read. */
const char *api_server(const ApiClient *api);
/* The server's CA certificates in PEM. NULL if the system's are trusted, or no kubeconfig has been read. */
const char *api_authority(const ApiClient *api);

typedef enum ApiVerb {
        API_GET,
        API_POST,

        API_PATCH, /* a strategic merge patch */
        API_DELETE,
} ApiVerb;

typedef struct ApiRequest {
        ApiVerb verb;
        const char *path; /* with its query, and escaped */
        const json_t *body;
        usec_t not_before; /* monotonic; ignored once the client has come up again */

        /* If set, a successful response is passed here line by line, and times out soon after its lifetime.
         * Returning false ends the call. The handler must not cancel its own call. */
        bool (*on_line)(void *userdata, const char *line, size_t size);
        usec_t lifetime;
} ApiRequest;

enum {
        API_INTERRUPTED = 0, /* no answer, or the client went down; the server may have acted all the same */
        API_FORBIDDEN = 403,
        API_NOT_FOUND = 404,
        API_CONFLICT = 409,
        API_GONE = 410,
};

typedef struct ApiReply {
        int status;          /* HTTP's, or API_INTERRUPTED */
        const char *message; /* for a person; never NULL */
        json_t *body;        /* set on success only; valid only during the handler */
        const char *cause;   /* the reason of the first of a failure's details.causes; may be NULL */
        bool unusable;       /* interrupted because the answer was too large, or not JSON */
        usec_t duration;     /* for how long the server streamed lines */
} ApiReply;

/* Called from the event loop, after the owner's handle was cleared. It may start and cancel any call. */
typedef void (*ApiHandler)(void *userdata, const ApiReply *reply);

/* Fails only for lack of memory: other failures reach the handler. The exception is a 429, after which the
 * client repeats the call when Retry-After says. The request is copied. *handle must not move in memory
 * while the call runs. */
int api_call(ApiClient *api, const ApiRequest *request, ApiHandler handler, void *userdata,
             ApiCall **handle);

/* The handler is not called. The server may have acted on the call all the same. Takes NULL. */
ApiCall *api_call_cancel(ApiCall *call);

/* Frees a path that has a query, and returns it with "&NAME=VALUE" added and the value escaped. A NULL value
 * adds nothing. NULL when out of memory, or if the path is NULL. */
char *api_path_add_parameter(char *path, const char *name, const char *value);

/* The rest is for watch.c and for tests. */

/* Tests shorten the times through this pointer. */
ApiTiming *api_timing(ApiClient *api);

/* How many times the client has come up. */
unsigned api_generation(const ApiClient *api);

static inline bool api_status_is_success(int status) {
        return status >= 200 && status < 300;
}

/* Decodes JSON as the server writes it. NULL unless it is an object. */
json_t *api_decode(const char *text, size_t size);

/* ApiReply.cause for a v1 Status. */
const char *api_status_cause(const json_t *status);
