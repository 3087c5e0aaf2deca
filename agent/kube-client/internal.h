/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What connection.c, which keeps the connection, and call.c, which makes the calls, know of each other. */
#pragma once

#include "base/backoff.h"
#include "kube-client/client.h"
#include "kube-client/exec-plugin.h"
#include "kube-client/outage.h"

/* A call runs while it has a transfer, has failed once it is interrupted, and otherwise waits to be sent. */
struct ApiCall {
        ApiClient *api;
        TAILQ_ENTRY(ApiCall) calls;
        ApiCall **handle;
        void *userdata;
        ApiHandler handler;
        ApiRequest request; /* without its path and body, which are copied below */
        char *path, *body;

        Timer timer; /* for the next step: sending, reading, or the timeout */
        Transfer *transfer;
        usec_t overdue_since; /* when its silence caused a health check */

        bool interrupted, unusable;
        char *interruption;
        usec_t duration;
};

typedef struct HealthCheck {
        Timer timer; /* starts the check, wakes for the response, and is the timeout */
        Transfer *transfer;
        usec_t started_at;

        /* About the last check that was answered. */
        usec_t answered_at;
        int port;
        bool multiplexed;
} HealthCheck;

struct ApiClient {
        sd_event *event;
        char *kubeconfig_path;
        ApiTiming timing;
        Timer on_change;

        Kubeconfig *config;
        usec_t token_read_at;
        ExecPlugin *plugin;     /* NULL until the kubeconfig's exec plugin is first needed */
        bool credential_is_new; /* the server has not accepted the plugin's last credential yet */
        Transport *transport;   /* exists while the client is up or checks the server */
        TAILQ_HEAD(, ApiCall) calls;
        HealthCheck check;

        bool up;
        usec_t up_since;
        unsigned generation;
        Outage outage;
        char *problem;
        Backoff backoff;
};

/* Goes down because of a failed transfer, and thereby frees that transfer. */
void api_go_down_for(ApiClient *api, const Transfer *transfer, const char *detail);
/* Whether the kubeconfig's exec plugin has yet to give a credential. Calls are held back meanwhile, but the
 * client stays up and keeps its watches. */
bool api_awaits_plugin(const ApiClient *api);
/* Starts a health check, unless one is under way, as soon as the pause after the last one is over. */
void api_check_health_soon(ApiClient *api);

/* Fails a call with API_INTERRUPTED after a delay, so that a caller that retries at once does not spin. */
void api_call_interrupt(ApiCall *call, const char *why, usec_t delay);
/* Only a Status object's message is quoted, since any other body could hold a secret. */
Error api_describe_response(int status, const json_t *body);
