/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One call to the API server, from its request to its reply. */
#include "base/libcurl.h"

#include "base/text.h"
#include "kube-client/internal.h"

json_t *api_decode(const char *text, size_t size) {
        _cleanup_json_ json_t *json = size > 0 ? json_loadb(text, size, JSON_ALLOW_NUL, NULL) : NULL;

        return json_is_object(json) ? TAKE_PTR(json) : NULL;
}

const char *api_status_cause(const json_t *status) {
        return json_get_string(
                json_array_get(json_object_get(json_object_get(status, "details"), "causes"), 0), "reason");
}

char *api_path_add_parameter(char *path, const char *name, const char *value) {
        _cleanup_(sym_curl_freep) char *escaped = NULL;
        char *longer;

        if (!path || !value)
                return path;

        escaped = libcurl_load(&(Error){}) < 0 ? NULL : sym_curl_easy_escape(NULL, value, 0);
        longer = escaped ? text_printf("%s%s%s=%s", path, endswith(path, "?") ? "" : "&", name, escaped)
                         : NULL;
        free(path);
        return longer;
}

Error api_describe_response(int status, const json_t *body) {
        const char *message = json_get_string(body, "message");
        Error description;

        if (!api_status_is_success(status) && streq(json_get_string(body, "kind"), "Status") &&
            !isempty(message))
                error_format(&description, 0, "%s", message);
        else
                error_format(&description, 0, "HTTP status %i", status);
        return description;
}

static bool is_streaming(const ApiCall *call) {
        return call->request.on_line && call->transfer &&
               api_status_is_success(transfer_state(call->transfer)->status);
}

static usec_t call_duration(const ApiCall *call) {
        return is_streaming(call) ? clock_monotonic() - transfer_state(call->transfer)->answered_at : 0;
}

void api_call_interrupt(ApiCall *call, const char *why, usec_t delay) {
        call->interrupted = true;
        call->duration = call_duration(call);
        (void) text_replace(&call->interruption, why);
        call->transfer = transfer_free(call->transfer);
        timer_set_after(&call->timer, delay);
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
                .body = api_status_is_success(status) ? response : NULL,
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
                api_call_interrupt(call, "out of memory", api->timing.pause);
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
                api_check_health_soon(api);
        }

        if (now < overdue_at)
                timer_set(&call->timer, overdue_at);
        else if (now < call->overdue_since + half)
                timer_set(&call->timer, call->overdue_since + half);
        else if (connection_is_alive(&api->check, call))
                api_call_interrupt(call, "no answer in time", 0);
        else
                api_go_down_for(api, call->transfer, "no answer in time");
}

static void call_finish(ApiCall *call) {
        const TransferState *state = transfer_state(call->transfer);
        _cleanup_json_ json_t *body = api_decode(state->received.data, state->received.size);
        Error description = api_describe_response(state->status, body);
        const ApiTiming *timing = &call->api->timing;

        if (state->status == 429) {
                timer_set_after(&call->timer, CLAMP(state->retry_after, timing->pause, timing->pause_max));
                call->transfer = transfer_free(call->transfer);
        } else if (state->status == 401) {
                api_call_interrupt(call, description.message, timing->pause);
                api_check_health_soon(call->api);
        } else if (is_streaming(call))
                deliver(call, state->status, description.message, NULL);
        else if (body || !api_status_is_success(state->status))
                deliver(call, state->status, description.message, body);
        else {
                call->unusable = true;
                api_call_interrupt(call, "the answer is not a JSON object", timing->pause);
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
                api_call_interrupt(call, state->failure, api->timing.pause);
                break;
        case TRANSFER_BROKEN:
                api_call_interrupt(call, state->failure, api->timing.pause);
                api_check_health_soon(api);
                break;
        case TRANSFER_UNREACHABLE:
        case TRANSFER_UNTRUSTED:
                api_go_down_for(api, call->transfer, state->failure);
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
        else if (call->api->up && !api_awaits_plugin(call->api))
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
