/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/runner.h"

#include "probe/action.h"

#define HOST_NAME_LENGTH_MAX 254

static const HandlerOps *const actions[] = {
        [HANDLER_EXEC] = &action_exec, [HANDLER_HTTP] = &action_http,   [HANDLER_TCP] = &action_tcp,
        [HANDLER_GRPC] = &action_grpc, [HANDLER_SLEEP] = &action_sleep,
};

HandlerRunner *handler_runner_new(sd_event *event, GrpcChannel *runtime) {
        return NEW(HandlerRunner, .event = event, .runtime = runtime, .resolver.event = event);
}

HandlerRunner *handler_runner_free(HandlerRunner *runner) {
        if (!runner)
                return NULL;

        resolver_done(&runner->resolver);
        curl_loop_done(&runner->curl);
        return mfree(runner);
}

HandlerCall *handler_call_cancel(HandlerCall *call) {
        if (!call)
                return NULL;

        dial_done(&call->dial);
        if (call->state && call->action->release)
                call->action->release(call);
        timer_done(&call->timer);
        arena_done(&call->arena);
        free(call->text);
        return mfree(call);
}
DEFINE_CLEANUP(HandlerCall *, handler_call_cancel)

static void on_timer(void *userdata) {
        _cleanup_free_ char *text = NULL;
        HandlerCall *call = userdata, ended;

        if (!call->finished)
                call->action->expire(call);

        /* The call is freed first, since the callback may free the runner. */
        text = TAKE_PTR(call->text);
        ended = *call;
        handler_call_cancel(call);

        *ended.handle = NULL;
        ended.callback(ended.userdata, ended.result, strempty(text));
}

/* A valid host has no character with a special meaning in a URL. */
static bool host_is_valid(const char *host) {
        size_t length = strspn(host, ALPHANUMERICS "-._");

        return (host[length] == '\0' && length <= HOST_NAME_LENGTH_MAX) || text_is_ip_address(host);
}

static void choose_address(HandlerCall *call, const HandlerRequest *request) {
        const Handler *handler = request->handler;
        const char *host = isempty(handler->host) ? request->pod_ip : handler->host;

        if (handler->port == 0 && !isempty(handler->port_name))
                action_finish(call, HANDLER_ERROR, "the container has no port named \"%s\"",
                              handler->port_name);
        else if (handler->port <= 0 || handler->port > UINT16_MAX)
                action_finish(call, HANDLER_ERROR, "invalid port number: %" PRIi64, handler->port);
        else if (isempty(host))
                action_finish(call, HANDLER_ERROR, "the pod has no IP address");
        else if (!host_is_valid(host))
                action_finish(call, HANDLER_FAILURE, "dial tcp: lookup %s: no such host", host);
        else {
                call->host = arena_strdup(&call->arena, host);
                call->port = (uint16_t) handler->port;
        }
}

int handler_call_start(HandlerRunner *runner, const HandlerRequest *request, HandlerCallback callback,
                       void *userdata, HandlerCall **handle) {
        _cleanup_(handler_call_cancelp) HandlerCall *call = malloc(sizeof(HandlerCall));

        if (!call)
                return -ENOMEM;
        *call = (HandlerCall){
                .runner = runner,
                .callback = callback,
                .userdata = userdata,
                .handle = handle,
                .action = actions[request->handler->type],
                .is_hook = request->is_hook,
                .timeout = request->timeout,
        };
        if (timer_init(&call->timer, runner->event, on_timer, call) < 0 ||
            dial_init(&call->dial, &runner->resolver, call) < 0)
                return -ENOMEM;
        timer_set_after(&call->timer, call->timeout);

        if (!call->action)
                action_finish(call, HANDLER_ERROR, "the handler has no action");
        else if (call->action == &action_tcp && call->is_hook)
                action_finish(call, HANDLER_FAILURE, "invalid handler: a hook cannot use tcpSocket");
        else if (call->action->needs_address)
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
