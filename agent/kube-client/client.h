/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The connection to the API server. While the server is away or rejects the credential, the client alone
 * probes it, and every call waits its turn: so an outage costs one message and few requests, however many
 * users the client has. */
#pragma once

#include "base/json.h"
#include "base/timer.h"

typedef struct ApiClient ApiClient;
typedef struct ApiCall ApiCall;

/* The kubeconfig is read anew for each probe, so that mending it needs no restart, and what is wrong with it
 * shows in api_problem(). on_change is called from the event loop when api_is_up() changes. */
int api_new(sd_event *event, const char *kubeconfig_path, TimerHandler on_change, void *userdata,
            ApiClient **ret);
/* All calls must have ended or been cancelled. */
ApiClient *api_free(ApiClient *api);

/* Reads the kubeconfig again. If it changed, connections are made anew. While down, it probes at once. */
void api_reload(ApiClient *api);

/* While it is down: probes no more until api_reload(), for a kubeconfig that is known to be on its way. */
void api_hold(ApiClient *api);

bool api_is_up(const ApiClient *api);
/* Why it is not up. NULL while it is, and before the first probe has ended. */
const char *api_problem(const ApiClient *api);
/* Its URL, or NULL if the kubeconfig has not been read. */
const char *api_server(const ApiClient *api);
/* The certificates of its CA. NULL if the system's are trusted, or the kubeconfig has not been read. */
const char *api_authority(const ApiClient *api);

typedef enum ApiVerb {
        API_GET,
        API_POST,
        API_PUT,
        API_PATCH, /* a strategic merge patch */
        API_DELETE,
} ApiVerb;

typedef struct ApiRequest {
        ApiVerb verb;
        const char *path; /* with its query, and escaped */
        const json_t *body;
} ApiRequest;

enum {
        API_INTERRUPTED = 0, /* no answer, or the client went down; the server may have acted all the same */
        API_NOT_FOUND = 404,
        API_CONFLICT = 409,
        API_GONE = 410,
};

typedef struct ApiReply {
        int status;          /* HTTP's, or API_INTERRUPTED */
        const char *message; /* for a person; never NULL */
        const json_t *body;  /* set on success only; valid only during the handler */
} ApiReply;

/* Called from the event loop, after the owner's handle was cleared. It may start and cancel any call. */
typedef void (*ApiHandler)(void *userdata, const ApiReply *reply);

/* Fails only for lack of memory: every other failure reaches the handler. A 429 does not, since the client
 * sends the call again when Retry-After says. The request is not used after the return. *handle must stay
 * where it is while the call runs. */
int api_call(ApiClient *api, const ApiRequest *request, ApiHandler handler, void *userdata,
             ApiCall **handle);

/* The handler is not called. The server may have acted on the call all the same. Takes NULL. */
ApiCall *api_call_cancel(ApiCall *call);
