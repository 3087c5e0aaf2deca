/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/check.h"

#include <curl/curl.h>

#include "probe/action.h"

#define HOST_NAME_LENGTH_MAX 254

HandlerRunner *handler_runner_new(sd_event *event, GrpcChannel *runtime) {
        HandlerRunner *runner = malloc(sizeof(HandlerRunner));

        if (runner)
                *runner = (HandlerRunner){ .event = event, .runtime = runtime, .resolver.event = event };
        return runner;
}

HandlerRunner *handler_runner_free(HandlerRunner *runner) {
        if (!runner)
                return NULL;

        resolver_done(&runner->resolver);
        if (runner->has_curl_initialized)
                curl_global_cleanup();
        free(runner);
        return NULL;
}

Check *check_cancel(Check *call) {
        if (!call)
                return NULL;

        dial_cancel(call->dial);
        if (call->state && call->action->release)
                call->action->release(call);
        timer_done(&call->timer);
        arena_done(&call->arena);
        free(call->text);
        free(call);
        return NULL;
}
DEFINE_CLEANUP(Check *, check_cancel)

static void on_timer(void *userdata) {
        _cleanup_free_ char *text = NULL;
        Check *call = userdata, ended;

        if (!call->finished)
                call->action->expire(call);

        /* The call is freed first, since the callback may free the runner. */
        text = TAKE_PTR(call->text);
        ended = *call;
        check_cancel(call);

        *ended.handle = NULL;
        ended.callback(ended.userdata, ended.result, strempty(text));
}

static const Action *choose_action(Check *call, HandlerType type) {
        switch (type) {
        case HANDLER_EXEC:
                return &action_exec;
        case HANDLER_HTTP:
                return &action_http;
        case HANDLER_TCP:
                if (!call->is_hook)
                        return &action_tcp;
                action_finish(call, CHECK_FAILED, "invalid handler: a hook cannot use tcpSocket");
                return NULL;
        case HANDLER_GRPC:
                return &action_grpc;
        case HANDLER_SLEEP:
                return &action_sleep;
        case HANDLER_NONE:
                break;
        }
        action_finish(call, CHECK_BROKEN, "the handler has no action");
        return NULL;
}

/* A valid host has no character with a special meaning in a URL. */
static bool host_is_valid(const char *host) {
        size_t length = strspn(host, ALPHANUMERICS "-._");

        return (host[length] == '\0' && length <= HOST_NAME_LENGTH_MAX) || text_is_ip_address(host);
}

static void choose_address(Check *call, const CheckRequest *request) {
        const Handler *handler = request->handler;
        const char *host = isempty(handler->host) ? request->pod_ip : handler->host;

        if (handler->port == 0 && !isempty(handler->port_name))
                action_finish(call, CHECK_BROKEN, "the container has no port named \"%s\"",
                              handler->port_name);
        else if (handler->port <= 0 || handler->port > UINT16_MAX)
                action_finish(call, CHECK_BROKEN, "invalid port number: %" PRIi64, handler->port);
        else if (isempty(host))
                action_finish(call, CHECK_BROKEN, "the pod has no IP address");
        else if (!host_is_valid(host))
                action_finish(call, CHECK_FAILED, "dial tcp: lookup %s: no such host", host);
        else {
                call->host = arena_strdup(&call->arena, host);
                call->port = (uint16_t) handler->port;
        }
}

int check_start(HandlerRunner *runner, const CheckRequest *request, CheckHandler callback, void *userdata,
                Check **handle) {
        _cleanup_(check_cancelp) Check *call = malloc(sizeof(Check));

        if (!call)
                return -ENOMEM;
        *call = (Check){
                .runner = runner,
                .callback = callback,
                .userdata = userdata,
                .handle = handle,
                .is_hook = request->is_hook,
                .timeout = request->timeout,
        };
        if (timer_init(&call->timer, runner->event, on_timer, call) < 0)
                return -ENOMEM;
        timer_set_after(&call->timer, call->timeout);

        call->action = choose_action(call, request->handler->type);
        if (call->action && call->action->needs_address)
                choose_address(call, request);

        if (call->action && !call->finished) {
                if (call->action->state_size > 0)
                        call->state = arena_alloc(&call->arena, 1, call->action->state_size);
                if (call->arena.exhausted || call->action->start(call, request) < 0)
                        return -ENOMEM;
        }

        *handle = TAKE_PTR(call);
        return 0;
}
