/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A failed request need not mean an outage: it may be a reset stream, a slow webhook, or a 401 from an
 * aggregated server. So unless no connection could be made at all, a failure only starts a health check, and
 * the client goes down if that fails too. */
#include <curl/curl.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "kube-client/client.h"
#include "kube-client/exec-plugin.h"
#include "kube-client/outage.h"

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

static bool is_success(int status) {
        return status >= 200 && status < 300;
}

json_t *api_decode(const char *text, size_t size) {
        _cleanup_json_ json_t *json = size > 0 ? json_loadb(text, size, JSON_ALLOW_NUL, NULL) : NULL;

        return json_is_object(json) ? TAKE_PTR(json) : NULL;
}

const char *api_status_cause(const json_t *status) {
        return json_get_string(
                json_array_get(json_object_get(json_object_get(status, "details"), "causes"), 0), "reason");
}

char *api_path_add_parameter(char *path, const char *name, const char *value) {
        char *escaped, *longer;

        if (!path || !value)
                return path;

        escaped = curl_easy_escape(NULL, value, 0);
        longer = escaped ? text_printf("%s%s%s=%s", path, endswith(path, "?") ? "" : "&", name, escaped)
                         : NULL;
        curl_free(escaped);
        free(path);
        return longer;
}

/* Only a Status object's message is quoted, since any other body could hold a secret. */
static Error describe_response(int status, const json_t *body) {
        const char *message = json_get_string(body, "message");
        Error description;

        if (!is_success(status) && streq(json_get_string(body, "kind"), "Status") && !isempty(message))
                error_format(&description, 0, "%s", message);
        else
                error_format(&description, 0, "HTTP status %i", status);
        return description;
}

static bool is_streaming(const ApiCall *call) {
        return call->request.on_line && call->transfer && is_success(transfer_state(call->transfer)->status);
}

static usec_t call_duration(const ApiCall *call) {
        return is_streaming(call) ? clock_monotonic() - transfer_state(call->transfer)->answered_at : 0;
}

/* Fails a call with API_INTERRUPTED after a delay, so that a caller that retries at once does not spin. */
static void interrupt(ApiCall *call, const char *why, usec_t delay) {
        call->interrupted = true;
        call->duration = call_duration(call);
        (void) text_replace(&call->interruption, why);
        call->transfer = transfer_free(call->transfer);
        timer_set_after(&call->timer, delay);
}

static void disconnect(ApiClient *api, const char *why) {
        FOREACH_TAILQ(call, &api->calls, calls)
                if (call->transfer)
                        interrupt(call, why, 0);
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

/* Goes down because of a failed transfer, and thereby frees that transfer. */
static void go_down_for(ApiClient *api, const Transfer *transfer, const char *detail) {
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

/* Calls are held back meanwhile, but the client stays up and keeps its watches. */
static bool awaits_plugin(const ApiClient *api) {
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
        if ((r >= 0 || api->up) && awaits_plugin(api)) {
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
        if (api->up ? state->status == 401 : !is_success(state->status) || !body) {
                go_down_for(api, check->transfer, describe_response(state->status, body).message);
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
                go_down_for(api, check->transfer, state->failure);
        else if (clock_monotonic() >= deadline)
                go_down_for(api, check->transfer, "no answer in time");
        else
                timer_set(&check->timer, deadline);
}

static void health_check_soon(ApiClient *api) {
        if (!api->check.transfer)
                timer_set(&api->check.timer, api->check.started_at + api->timing.pause);
}

ApiCall *api_call_cancel(ApiCall *call) {
        if (!call)
                return NULL;

        TAILQ_REMOVE(&call->api->calls, call, calls);
        transfer_free(call->transfer);
        timer_done(&call->timer);
        free(call->path);
        free(call->body);
        free(call->interruption);
        return mfree(call);
}
DEFINE_CLEANUP(ApiCall *, api_call_cancel)

/* Frees the call before its handler runs, so that the handler can reuse the handle. */
static void deliver(ApiCall *call, int status, const char *message, json_t *response) {
        ApiReply reply = {
                .status = status,
                .message = message,
                .body = is_success(status) ? response : NULL,
                .cause = api_status_cause(response),
                .unusable = call->unusable,
                .duration = call->interrupted ? call->duration : call_duration(call),
        };
        ApiCall ended = *call;

        *call->handle = NULL;
        api_call_cancel(call);
        ended.handler(ended.userdata, &reply);
}

static void call_send(ApiCall *call) {
        static const char *const methods[] = {
                [API_GET] = "GET",
                [API_POST] = "POST",
                [API_PATCH] = "PATCH",
                [API_DELETE] = "DELETE",
        };
        ApiClient *api = call->api;

        if (clock_monotonic() - api->token_read_at >= api->timing.token_age) {
                (void) kubeconfig_refresh_token(api->config);
                api->token_read_at = clock_monotonic();
        }

        TransferRequest request = {
                .config = api->config,
                .method = methods[call->request.verb],
                .path = call->path,
                .body = call->body,
                .content_type = call->request.verb == API_PATCH ? "application/strategic-merge-patch+json"
                                                                : "application/json",
                .by_line = call->request.on_line,
        };
        if (transfer_start(api->transport, &request, &call->timer, &call->transfer) < 0)
                interrupt(call, "out of memory", api->timing.pause);
        else
                timer_set_after(&call->timer, api->timing.timeout / 2);
}

/* Whether the last health check shows that a silent call's connection is alive. */
static bool connection_is_alive(const HealthCheck *check, const ApiCall *call) {
        return check->answered_at >= call->overdue_since &&
               (!check->multiplexed || check->port == transfer_state(call->transfer)->port);
}

/* The health check goes out half-way to the timeout, so that its result is there in time. */
static void call_check_timeout(ApiCall *call) {
        const TransferState *state = transfer_state(call->transfer);
        ApiClient *api = call->api;
        usec_t now = clock_monotonic(), half = api->timing.timeout / 2,
               overdue_at = is_streaming(call) ? state->answered_at + call->request.lifetime + 2 * half
                                               : state->progress_at + half;

        if (now >= overdue_at && call->overdue_since < overdue_at) {
                call->overdue_since = now;
                health_check_soon(api);
        }

        if (now < overdue_at)
                timer_set(&call->timer, overdue_at);
        else if (now < call->overdue_since + half)
                timer_set(&call->timer, call->overdue_since + half);
        else if (connection_is_alive(&api->check, call))
                interrupt(call, "no answer in time", 0);
        else
                go_down_for(api, call->transfer, "no answer in time");
}

static void call_finish(ApiCall *call) {
        const TransferState *state = transfer_state(call->transfer);
        _cleanup_json_ json_t *body = api_decode(state->received.data, state->received.size);
        Error description = describe_response(state->status, body);
        const ApiTiming *timing = &call->api->timing;

        if (state->status == 429) {
                timer_set_after(&call->timer, CLAMP(state->retry_after, timing->pause, timing->pause_max));
                call->transfer = transfer_free(call->transfer);
        } else if (state->status == 401) {
                interrupt(call, description.message, timing->pause);
                health_check_soon(call->api);
        } else if (is_streaming(call))
                deliver(call, state->status, description.message, NULL);
        else if (body || !is_success(state->status))
                deliver(call, state->status, description.message, body);
        else {
                call->unusable = true;
                interrupt(call, "the answer is not a JSON object", timing->pause);
        }
}

/* False if on_line ended the call. */
static bool call_pass_lines(ApiCall *call) {
        _cleanup_(text_done) Text lines = transfer_take_lines(call->transfer);

        for (size_t start = 0, size; start < lines.size; start += size + 1) {
                const char *line = lines.data + start;

                size = (const char *) rawmemchr(line, '\n') - line;
                if (!call->request.on_line(call->userdata, line, size))
                        return false;
        }
        return true;
}

static void call_advance(ApiCall *call) {
        const TransferState *state = transfer_state(call->transfer);
        ApiClient *api = call->api;

        switch (state->result) {
        case TRANSFER_RUNNING:
                call_check_timeout(call);
                break;
        case TRANSFER_COMPLETE:
                call_finish(call);
                break;
        case TRANSFER_TOO_LARGE:
                call->unusable = true;
                interrupt(call, state->failure, api->timing.pause);
                break;
        case TRANSFER_BROKEN:
                interrupt(call, state->failure, api->timing.pause);
                health_check_soon(api);
                break;
        case TRANSFER_UNREACHABLE:
        case TRANSFER_UNTRUSTED:
                go_down_for(api, call->transfer, state->failure);
                break;
        }
}

static void on_call_timer(void *userdata) {
        ApiCall *call = userdata;

        /* A line's handler may reload the client, and so take the transfer away. */
        if (is_streaming(call) && !call_pass_lines(call))
                deliver(call, 200, "ended by its user", NULL);
        else if (call->interrupted) {
                _cleanup_free_ char *why = TAKE_PTR(call->interruption);

                deliver(call, API_INTERRUPTED, why ?: "out of memory", NULL);
        } else if (call->transfer)
                call_advance(call);
        else if (call->api->up && !awaits_plugin(call->api))
                call_send(call);
}

int api_call(ApiClient *api, const ApiRequest *request, ApiHandler handler, void *userdata,
             ApiCall **handle) {
        _cleanup_(api_call_cancelp) ApiCall *call = malloc(sizeof(ApiCall));

        assert(!*handle);

        if (!call)
                return -ENOMEM;
        *call = (ApiCall){
                .api = api, .handle = handle, .userdata = userdata, .handler = handler, .request = *request
        };
        call->request.path = NULL;
        call->request.body = NULL;
        TAILQ_INSERT_TAIL(&api->calls, call, calls);

        call->path = strdup(request->path);
        call->body = request->body ? json_dumps(request->body, JSON_COMPACT) : NULL;
        if (!call->path || (request->body && !call->body) ||
            timer_init(&call->timer, api->event, on_call_timer, call) < 0)
                return -ENOMEM;

        timer_set(&call->timer, request->not_before);
        *handle = TAKE_PTR(call);
        return 0;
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
