/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether the client is up. A failed request need not mean an outage: it may be a reset stream, a slow
 * webhook, or a 401 from an aggregated server. So unless no connection could be made at all, a failure only
 * starts a health check, and the client goes down if that fails too. */
#include "base/log.h"
#include "base/text.h"
#include "kube-client/internal.h"

/* The smallest response that needs a valid credential, and that every authenticated user may read. */
#define HEALTH_CHECK_PATH "/api"

static const ApiTiming default_timing = {
        .timeout = 10 * USEC_PER_SEC,
        .pause = USEC_PER_SEC,
        .pause_max = 30 * USEC_PER_SEC,
        .retry_first = 200 * USEC_PER_MSEC,
        .retry_unreachable = 7 * USEC_PER_SEC,
        .retry_max = 30 * USEC_PER_SEC,
        .stable = 10 * USEC_PER_SEC,
        .token_age = USEC_PER_MINUTE,
        .plugin_timeout = USEC_PER_MINUTE,
        .plugin_pause = 10 * USEC_PER_SEC,
        .watch_min = 5 * USEC_PER_MINUTE,
};

static void disconnect(ApiClient *api, const char *why) {
        FOREACH_TAILQ(call, &api->calls, calls)
                if (call->transfer)
                        api_call_interrupt(call, why, 0);
                else if (call->interrupted)
                        timer_set(&call->timer, 0);

        api->check.transfer = transfer_free(api->check.transfer);
        api->transport = transport_free(api->transport);
}

static void go_down(ApiClient *api, const OutageReason *reason) {
        const ApiTiming *timing = &api->timing;
        usec_t now = clock_monotonic();

        if (api->up) {
                api->up = false;
                timer_set(&api->on_change, 0);
                if (now - api->up_since >= timing->stable)
                        api->backoff = (Backoff){};
        }
        disconnect(api, reason->error.message);

        (void) text_replace(&api->problem, reason->error.message);
        if (outage_record(&api->outage, reason->cause, now, timing->stable))
                log_warning("The API server cannot be used, and keelet will keep trying: %s%s",
                            reason->error.message, endswith(reason->error.message, ".") ? "" : ".");

        timer_set(&api->check.timer,
                  backoff_extend_jittered(&api->backoff, timing->retry_first,
                                          api->outage.cause == OUTAGE_UNREACHABLE ? timing->retry_unreachable
                                                                                  : timing->retry_max));
}

void api_go_down_for(ApiClient *api, const Transfer *transfer, const char *detail) {
        OutageReason reason = outage_explain(transfer_state(transfer), detail, api->config,
                                             api->kubeconfig_path, clock_realtime());

        go_down(api, &reason);
}

static void come_up(ApiClient *api) {
        api->up = true;
        api->up_since = clock_monotonic();
        api->generation++;
        api->outage = (Outage){};
        free(TAKE_PTR(api->problem));
        log_info("Connected to the API server at %s.", api->config->endpoint.server);

        timer_set(&api->on_change, 0);
        FOREACH_TAILQ(call, &api->calls, calls)
                timer_set(&call->timer, 0);
}

static int reconnect(ApiClient *api, const Kubeconfig *config, const char *why, Error *error) {
        Transport *transport;
        int r = transport_new(api->event, config, &transport);

        if (r < 0)
                return error_set(error, r, "cannot set up a connection: %m");
        disconnect(api, why);
        api->transport = transport;
        return 0;
}

/* Reads the kubeconfig, and replaces the transport if need be. Changes nothing on failure. */
static int configure(ApiClient *api, Error *error) {
        _cleanup_(kubeconfig_freep) Kubeconfig *config = NULL;
        bool has_same_plugin;
        int r = kubeconfig_load(api->kubeconfig_path, &config, error);

        if (r < 0)
                return r;

        has_same_plugin = api->plugin && json_equal(api->config->exec, config->exec);
        if (has_same_plugin && api->config->credential)
                r = kubeconfig_set_credential(config, api->config->credential, error);
        if (r >= 0 && (!api->transport || !kubeconfig_same_connection(api->config, config)))
                r = reconnect(api, config, "the kubeconfig changed", error);
        if (r < 0)
                return r;

        /* A health check that is under way says nothing about a plugin that is yet to run. */
        if (!has_same_plugin)
                api->plugin = exec_plugin_free(api->plugin);
        if (!has_same_plugin && config->exec)
                api->check.transfer = transfer_free(api->check.transfer);
        kubeconfig_free(api->config);
        api->config = TAKE_PTR(config);
        api->token_read_at = clock_monotonic();
        return 0;
}

bool api_awaits_plugin(const ApiClient *api) {
        return api->config->exec && !exec_plugin_has_credential(api->plugin);
}

static void health_check_restart(ApiClient *api) {
        api->check.transfer = transfer_free(api->check.transfer);
        timer_set(&api->check.timer, 0);
}

static void on_plugin_done(void *userdata, const Error *error, bool has_new_certificate) {
        OutageReason reason = { OUTAGE_PLUGIN, error ? *error : (Error){} };
        ApiClient *api = userdata;

        if (error || (has_new_certificate &&
                      reconnect(api, api->config, "the client certificate changed", &reason.error) < 0)) {
                go_down(api, &reason);
                return;
        }

        api->credential_is_new = true;
        health_check_restart(api);
}

/* A plugin may take longer than a call, but the client is then down, so that the status tells of it. */
static void run_plugin(ApiClient *api) {
        OutageReason reason = { OUTAGE_CREDENTIAL, { "out of memory" } };
        usec_t overdue_at;

        api->plugin =
                api->plugin ?: exec_plugin_new(api->event, &api->config, &api->timing, on_plugin_done, api);
        if (!api->plugin) {
                go_down(api, &reason);
                return;
        }

        overdue_at = exec_plugin_run(api->plugin) + api->timing.timeout;
        if (clock_monotonic() < overdue_at)
                timer_set(&api->check.timer, overdue_at);
        else if (api->outage.cause != OUTAGE_PLUGIN) {
                error_format(&reason.error, 0, "the credential plugin %s has not answered yet",
                             api->config->exec_command);
                go_down(api, &reason);
        }
}

static void health_check_start(ApiClient *api) {
        OutageReason reason = { OUTAGE_KUBECONFIG };
        HealthCheck *check = &api->check;
        int r;

        check->started_at = clock_monotonic();

        /* A kubeconfig that works is not given up for one that is half written. */
        r = configure(api, &reason.error);
        if ((r >= 0 || api->up) && api_awaits_plugin(api)) {
                run_plugin(api);
                return;
        }
        if (r >= 0 || api->up) {
                TransferRequest request = { api->config, "GET", HEALTH_CHECK_PATH };

                r = transfer_start(api->transport, &request, &check->timer, &check->transfer);
                error_format(&reason.error, r, "cannot start a request: %m");
        }

        if (r < 0)
                go_down(api, &reason);
        else
                timer_set_after(&check->timer, api->timing.timeout);
}

static void health_check_finish(ApiClient *api) {
        HealthCheck *check = &api->check;
        const TransferState *state = transfer_state(check->transfer);
        _cleanup_json_ json_t *body = api_decode(state->received.data, state->received.size);

        /* The plugin gets one chance to replace its credential before that counts as an outage. */
        if (api->plugin && state->status == 401) {
                exec_plugin_reject_credential(api->plugin);
                if (!api->credential_is_new) {
                        health_check_restart(api);
                        return;
                }
        }

        /* A server that is busy is no reason to drop the watches that it serves. */
        if (api->up ? state->status == 401 : !api_status_is_success(state->status) || !body) {
                api_go_down_for(api, check->transfer, api_describe_response(state->status, body).message);
                return;
        }

        api->credential_is_new = false;
        check->answered_at = clock_monotonic();
        check->port = state->port;
        check->multiplexed = state->multiplexed;
        check->transfer = transfer_free(check->transfer);
        if (!api->up)
                come_up(api);

        /* Sends the calls that were held back for the plugin. */
        FOREACH_TAILQ(call, &api->calls, calls)
                if (!timer_is_set(&call->timer))
                        timer_set(&call->timer, 0);
}

static void on_health_check_timer(void *userdata) {
        ApiClient *api = userdata;
        HealthCheck *check = &api->check;
        const TransferState *state = check->transfer ? transfer_state(check->transfer) : NULL;
        usec_t deadline = check->started_at + api->timing.timeout;

        if (!state)
                health_check_start(api);
        else if (state->result == TRANSFER_COMPLETE)
                health_check_finish(api);
        else if (state->result != TRANSFER_RUNNING)
                api_go_down_for(api, check->transfer, state->failure);
        else if (clock_monotonic() >= deadline)
                api_go_down_for(api, check->transfer, "no answer in time");
        else
                timer_set(&check->timer, deadline);
}

void api_check_health_soon(ApiClient *api) {
        if (!api->check.transfer)
                timer_set(&api->check.timer, api->check.started_at + api->timing.pause);
}

void api_reload(ApiClient *api) {
        Error error;

        if (!api->up) {
                disconnect(api, "the kubeconfig changed");
                api->backoff = (Backoff){};
        } else if (configure(api, &error) < 0) {
                log_warning("Keeping the kubeconfig that was read before: %s.", error.message);
                return;
        }

        if (!api->check.transfer)
                timer_set(&api->check.timer, 0);
}

void api_pause(ApiClient *api) {
        if (api->up || api->check.transfer)
                return;

        api->plugin = exec_plugin_free(api->plugin);
        timer_set(&api->check.timer, USEC_INFINITY);
}

bool api_is_up(const ApiClient *api) {
        return api->up;
}

const char *api_problem(const ApiClient *api) {
        return api->problem;
}

const char *api_server(const ApiClient *api) {
        return api->config ? api->config->endpoint.server : NULL;
}

const char *api_authority(const ApiClient *api) {
        return api->config ? api->config->authority : NULL;
}

ApiTiming *api_timing(ApiClient *api) {
        return &api->timing;
}

unsigned api_generation(const ApiClient *api) {
        return api->generation;
}

ApiClient *api_free(ApiClient *api) {
        if (!api)
                return NULL;

        assert(TAILQ_EMPTY(&api->calls));

        exec_plugin_free(api->plugin);
        transfer_free(api->check.transfer);
        transport_free(api->transport);
        timer_done(&api->check.timer);
        timer_done(&api->on_change);
        kubeconfig_free(api->config);
        free(api->kubeconfig_path);
        free(api->problem);
        return mfree(api);
}
DEFINE_CLEANUP(ApiClient *, api_free)

int api_new(sd_event *event, const char *kubeconfig_path, Callback on_change, void *userdata,
            ApiClient **ret) {
        _cleanup_(api_freep) ApiClient *api =
                NEW(ApiClient, .event = event, .kubeconfig_path = strdup(kubeconfig_path),
                    .timing = default_timing);

        if (!api)
                return -ENOMEM;
        TAILQ_INIT(&api->calls);
        if (!api->kubeconfig_path || timer_init(&api->on_change, event, on_change, userdata) < 0 ||
            timer_init(&api->check.timer, event, on_health_check_timer, api) < 0)
                return -ENOMEM;

        timer_set(&api->check.timer, 0);
        *ret = TAKE_PTR(api);
        return 0;
}
