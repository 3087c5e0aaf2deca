/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One request's failure may be its own: a reset stream, a slow webhook, a 401 from an aggregated server. So
 * unless no connection could be made at all, it only starts a probe, and the client goes down if that fares
 * no better. */
#include <sys/queue.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "kube-client/client-internal.h"
#include "kube-client/outage.h"

/* The smallest answer that takes a valid credential, and that every such credential may have. */
#define PROBE_PATH "/api"

static const ApiTiming default_timing = {
        .patience = 10 * USEC_PER_SEC,
        .pause = USEC_PER_SEC,
        .pause_max = 30 * USEC_PER_SEC,
        .retry_first = 200 * USEC_PER_MSEC,
        .retry_absent = 7 * USEC_PER_SEC,
        .retry_max = 30 * USEC_PER_SEC,
        .settled = 10 * USEC_PER_SEC,
        .token_age = USEC_PER_MINUTE,
        .watch_min = 5 * USEC_PER_MINUTE,
};

/* A call runs while it has a transfer, is over once it has an interruption, and otherwise waits. */
struct ApiCall {
        ApiClient *api;
        TAILQ_ENTRY(ApiCall) calls;
        ApiCall **handle;
        void *userdata;
        ApiHandler handler; /* or else fetch.on_end */
        ApiFetch fetch;

        ApiVerb verb;
        char *path, *body;

        Timer timer; /* for whatever comes next */
        Transfer *transfer;
        usec_t doubted_at; /* when its silence started a probe */

        bool interrupted, unusable;
        char *interruption;
        usec_t duration;
};

typedef struct Probe {
        Timer timer; /* starts it, wakes for its answer, and is its deadline */
        Transfer *transfer;
        usec_t started_at;

        /* Of the last one that was answered. */
        usec_t answered_at;
        int port;
        bool multiplexed;
} Probe;

struct ApiClient {
        sd_event *event;
        char *kubeconfig_path;
        ApiTiming timing;
        Timer on_change;

        Kubeconfig *config;
        usec_t token_read_at;
        Transport *transport; /* there while the client is up or probes */
        TAILQ_HEAD(, ApiCall) calls;
        Probe probe;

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

/* Only a Status object's message is quoted, since any other body could hold a secret. */
static Error describe_answer(int status, const json_t *body) {
        const char *message = json_get_string(body, "message");
        Error description;

        if (!is_success(status) && streq(json_get_string(body, "kind"), "Status") && !isempty(message))
                error_format(&description, 0, "%s", message);
        else
                error_format(&description, 0, "HTTP status %i", status);
        return description;
}

static bool is_streaming(const ApiCall *call) {
        return call->fetch.on_line && call->transfer && is_success(transfer_state(call->transfer)->status);
}

static usec_t call_duration(const ApiCall *call) {
        return is_streaming(call) ? clock_monotonic() - transfer_state(call->transfer)->answered_at : 0;
}

/* The delay keeps a user who repeats the call at once from spinning. */
static void interrupt(ApiCall *call, const char *why, usec_t delay) {
        call->interrupted = true;
        call->duration = call_duration(call);
        (void) text_replace(&call->interruption, why);
        call->transfer = transfer_free(call->transfer);
        timer_set_after(&call->timer, delay);
}

static void disconnect(ApiClient *api, const char *why) {
        ApiCall *call;

        TAILQ_FOREACH(call, &api->calls, calls)
                if (call->transfer)
                        interrupt(call, why, 0);
                else if (call->interrupted)
                        timer_set(&call->timer, 0);

        api->probe.transfer = transfer_free(api->probe.transfer);
        api->transport = transport_free(api->transport);
}

static void go_down(ApiClient *api, const Diagnosis *diagnosis) {
        const ApiTiming *timing = &api->timing;
        usec_t now = clock_monotonic();

        if (api->up) {
                api->up = false;
                timer_set(&api->on_change, 0);
                if (now - api->up_since >= timing->settled)
                        api->backoff = (Backoff){};
        }
        disconnect(api, diagnosis->error.message);

        (void) text_replace(&api->problem, diagnosis->error.message);
        if (outage_note(&api->outage, diagnosis->cause, now, timing->settled))
                log_warning("The API server cannot be used, and keelet will keep trying: %s%s",
                            diagnosis->error.message, endswith(diagnosis->error.message, ".") ? "" : ".");

        timer_set(&api->probe.timer,
                  backoff_extend_jittered(&api->backoff, timing->retry_first,
                                          api->outage.cause == OUTAGE_UNREACHABLE ? timing->retry_absent
                                                                                  : timing->retry_max));
}

/* This frees the transfer. */
static void go_down_for(ApiClient *api, const Transfer *transfer, const char *detail) {
        Diagnosis diagnosis = outage_diagnose(transfer_state(transfer), detail, api->config,
                                              api->kubeconfig_path, clock_realtime());

        go_down(api, &diagnosis);
}

static void come_up(ApiClient *api) {
        ApiCall *call;

        api->up = true;
        api->up_since = clock_monotonic();
        api->generation++;
        api->outage = (Outage){};
        free(TAKE_PTR(api->problem));
        log_info("Connected to the API server at %s.", api->config->endpoint.server);

        timer_set(&api->on_change, 0);
        TAILQ_FOREACH(call, &api->calls, calls)
                timer_set(&call->timer, 0);
}

/* On failure all stays as it was. */
static int configure(ApiClient *api, Error *error) {
        _cleanup_(kubeconfig_freep) Kubeconfig *config = NULL;
        Transport *transport;
        int r;

        r = kubeconfig_load(api->kubeconfig_path, &config, error);
        if (r < 0)
                return r;

        if (!api->transport || !kubeconfig_same_connection(api->config, config)) {
                r = transport_new(api->event, config, &transport);
                if (r < 0)
                        return error_set(error, r, "cannot set up a connection: %m");
                disconnect(api, "the kubeconfig changed");
                api->transport = transport;
        }

        kubeconfig_free(api->config);
        api->config = TAKE_PTR(config);
        api->token_read_at = clock_monotonic();
        return 0;
}

static void probe_start(ApiClient *api) {
        Diagnosis diagnosis = { OUTAGE_KUBECONFIG };
        Probe *probe = &api->probe;
        int r;

        probe->started_at = clock_monotonic();

        /* A kubeconfig that works is not given up for one that is half written. */
        r = configure(api, &diagnosis.error);
        if (r >= 0 || api->up) {
                TransferRequest request = { "GET", PROBE_PATH, api->config->token };

                r = transfer_start(api->transport, &request, &probe->timer, &probe->transfer);
                error_format(&diagnosis.error, r, "cannot start a request: %m");
        }

        if (r < 0)
                go_down(api, &diagnosis);
        else
                timer_set_after(&probe->timer, api->timing.patience);
}

static void probe_conclude(ApiClient *api) {
        Probe *probe = &api->probe;
        const TransferState *state = transfer_state(probe->transfer);
        _cleanup_json_ json_t *body = api_decode(state->received.data, state->received.size);

        /* A server that is busy is no reason to drop the watches that it serves. */
        if (api->up ? state->status == 401 : !is_success(state->status) || !body) {
                go_down_for(api, probe->transfer, describe_answer(state->status, body).message);
                return;
        }

        probe->answered_at = clock_monotonic();
        probe->port = state->port;
        probe->multiplexed = state->multiplexed;
        probe->transfer = transfer_free(probe->transfer);
        if (!api->up)
                come_up(api);
}

static void on_probe_timer(void *userdata) {
        ApiClient *api = userdata;
        Probe *probe = &api->probe;
        const TransferState *state = probe->transfer ? transfer_state(probe->transfer) : NULL;
        usec_t deadline = probe->started_at + api->timing.patience;

        if (!state)
                probe_start(api);
        else if (state->result == TRANSFER_COMPLETE)
                probe_conclude(api);
        else if (state->result != TRANSFER_RUNNING)
                go_down_for(api, probe->transfer, state->failure);
        else if (clock_monotonic() >= deadline)
                go_down_for(api, probe->transfer, "no answer in time");
        else
                timer_set(&probe->timer, deadline);
}

static void doubt(ApiClient *api) {
        if (!api->probe.transfer)
                timer_set(&api->probe.timer, api->probe.started_at + api->timing.pause);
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
        free(call);
        return NULL;
}
DEFINE_CLEANUP(ApiCall *, api_call_cancel)

/* Frees the call first, so that the handler finds nothing of it. */
static void deliver(ApiCall *call, int status, const char *message, json_t *body) {
        ApiOutcome outcome = {
                .reply = { status, message, body },
                .body = body,
                .unusable = call->unusable,
                .duration = call->interrupted ? call->duration : call_duration(call),
        };
        ApiCall ended = *call;

        *call->handle = NULL;
        api_call_cancel(call);
        if (ended.handler)
                ended.handler(ended.userdata, &outcome.reply);
        else
                ended.fetch.on_end(ended.userdata, &outcome);
}

static void call_send(ApiCall *call) {
        static const char *const methods[] = {
                [API_GET] = "GET",     [API_POST] = "POST",     [API_PUT] = "PUT",
                [API_PATCH] = "PATCH", [API_DELETE] = "DELETE",
        };
        ApiClient *api = call->api;

        if (clock_monotonic() - api->token_read_at >= api->timing.token_age) {
                (void) kubeconfig_refresh_token(api->config);
                api->token_read_at = clock_monotonic();
        }

        TransferRequest request = {
                .method = methods[call->verb],
                .path = call->path,
                .token = api->config->token,
                .body = call->body,
                .content_type = call->verb == API_PATCH ? "application/strategic-merge-patch+json"
                                                        : "application/json",
                .by_line = call->fetch.on_line,
        };
        if (transfer_start(api->transport, &request, &call->timer, &call->transfer) < 0)
                interrupt(call, "out of memory", api->timing.pause);
        else
                timer_set_after(&call->timer, api->timing.patience / 2);
}

/* Whether the probe shows that a silent call's connection is alive. */
static bool probe_vouches_for(const Probe *probe, const ApiCall *call) {
        return probe->answered_at >= call->doubted_at &&
               (!probe->multiplexed || probe->port == transfer_state(call->transfer)->port);
}

/* The probe goes out half-way to the deadline, so that its result is there in time. */
static void call_mind_deadline(ApiCall *call) {
        const TransferState *state = transfer_state(call->transfer);
        ApiClient *api = call->api;
        usec_t now = clock_monotonic(), half = api->timing.patience / 2,
               overdue_at = is_streaming(call) ? state->answered_at + call->fetch.lifetime + 2 * half
                                               : state->progress_at + half;

        if (now >= overdue_at && call->doubted_at < overdue_at) {
                call->doubted_at = now;
                doubt(api);
        }

        if (now < overdue_at)
                timer_set(&call->timer, overdue_at);
        else if (now < call->doubted_at + half)
                timer_set(&call->timer, call->doubted_at + half);
        else if (probe_vouches_for(&api->probe, call))
                interrupt(call, "no answer in time", 0);
        else
                go_down_for(api, call->transfer, "no answer in time");
}

static void call_conclude(ApiCall *call) {
        const TransferState *state = transfer_state(call->transfer);
        _cleanup_json_ json_t *body = api_decode(state->received.data, state->received.size);
        Error description = describe_answer(state->status, body);
        const ApiTiming *timing = &call->api->timing;

        if (state->status == 429) {
                timer_set_after(&call->timer, CLAMP(state->retry_after, timing->pause, timing->pause_max));
                call->transfer = transfer_free(call->transfer);
        } else if (state->status == 401) {
                interrupt(call, description.message, timing->pause);
                doubt(call->api);
        } else if (!is_success(state->status) || is_streaming(call))
                deliver(call, state->status, description.message, NULL);
        else if (body)
                deliver(call, state->status, description.message, body);
        else {
                call->unusable = true;
                interrupt(call, "the answer is not a JSON object", timing->pause);
        }
}

/* False if the user wants no more. */
static bool call_pass_lines(ApiCall *call) {
        _cleanup_(text_done) Text lines = transfer_take_lines(call->transfer);

        for (size_t start = 0, size; start < lines.size; start += size + 1) {
                const char *line = lines.data + start;

                size = (const char *) rawmemchr(line, '\n') - line;
                if (!call->fetch.on_line(call->userdata, line, size))
                        return false;
        }
        return true;
}

static void call_advance(ApiCall *call) {
        const TransferState *state = transfer_state(call->transfer);
        ApiClient *api = call->api;

        switch (state->result) {
        case TRANSFER_RUNNING:
                call_mind_deadline(call);
                break;
        case TRANSFER_COMPLETE:
                call_conclude(call);
                break;
        case TRANSFER_TOO_LARGE:
                call->unusable = true;
                interrupt(call, state->failure, api->timing.pause);
                break;
        case TRANSFER_BROKEN:
                interrupt(call, state->failure, api->timing.pause);
                doubt(api);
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
        else if (call->api->up)
                call_send(call);
}

static int call_new(const ApiCall *model, const char *path, const json_t *body) {
        _cleanup_(api_call_cancelp) ApiCall *call = malloc(sizeof(ApiCall));

        assert(!*model->handle);

        if (!call)
                return -ENOMEM;
        *call = *model;
        TAILQ_INSERT_TAIL(&call->api->calls, call, calls);

        call->path = strdup(path);
        call->body = body ? json_dumps(body, JSON_COMPACT) : NULL;
        if (!call->path || (body && !call->body) ||
            timer_init(&call->timer, call->api->event, on_call_timer, call) < 0)
                return -ENOMEM;

        timer_set(&call->timer, call->fetch.not_before);
        *model->handle = TAKE_PTR(call);
        return 0;
}

int api_call(ApiClient *api, const ApiRequest *request, ApiHandler handler, void *userdata,
             ApiCall **handle) {
        ApiCall model = {
                .api = api, .handle = handle, .userdata = userdata, .handler = handler, .verb = request->verb
        };

        return call_new(&model, request->path, request->body);
}

int api_fetch(ApiClient *api, const ApiFetch *fetch, void *userdata, ApiCall **handle) {
        ApiCall model = { .api = api, .handle = handle, .userdata = userdata, .fetch = *fetch };

        model.fetch.path = NULL;
        return call_new(&model, fetch->path, NULL);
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

        if (!api->probe.transfer)
                timer_set(&api->probe.timer, 0);
}

void api_hold(ApiClient *api) {
        if (!api->up && !api->probe.transfer)
                timer_set(&api->probe.timer, USEC_INFINITY);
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

        transfer_free(api->probe.transfer);
        transport_free(api->transport);
        timer_done(&api->probe.timer);
        timer_done(&api->on_change);
        kubeconfig_free(api->config);
        free(api->kubeconfig_path);
        free(api->problem);
        free(api);
        return NULL;
}
DEFINE_CLEANUP(ApiClient *, api_free)

int api_new(sd_event *event, const char *kubeconfig_path, TimerHandler on_change, void *userdata,
            ApiClient **ret) {
        _cleanup_(api_freep) ApiClient *api = malloc(sizeof(ApiClient));

        if (!api)
                return -ENOMEM;
        *api = (ApiClient){ .event = event,
                            .kubeconfig_path = strdup(kubeconfig_path),
                            .timing = default_timing };
        TAILQ_INIT(&api->calls);
        if (!api->kubeconfig_path || timer_init(&api->on_change, event, on_change, userdata) < 0 ||
            timer_init(&api->probe.timer, event, on_probe_timer, api) < 0)
                return -ENOMEM;

        timer_set(&api->probe.timer, 0);
        *ret = TAKE_PTR(api);
        return 0;
}
