/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <curl/curl.h>

#include "base/text.h"
#include "probe/check-internal.h"

#define HOST_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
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
        if (runner->holds_curl)
                curl_global_cleanup();
        free(runner);
        return NULL;
}

void check_output_add(CheckOutput *output, const void *data, size_t size) {
        const char *bytes = data;

        for (size_t i = 0; i < size && output->size < CHECK_TEXT_MAX; i++)
                output->text[output->size++] = (char) (bytes[i] ?: ' ');
        output->text[output->size] = '\0';
}

void check_finish(Check *check, CheckOutcome outcome, const char *format, ...) {
        va_list arguments;

        if (check->finished)
                return;

        va_start(arguments, format);
        check->text = text_vprintf(format, arguments);
        va_end(arguments);
        if (check->text && strlen(check->text) > CHECK_TEXT_MAX)
                check->text[CHECK_TEXT_MAX] = '\0';

        check->finished = true;
        check->outcome = outcome;
        timer_set(&check->timer, 0);
}

int check_dial(Check *check, DialHandler handler) {
        return dial_start(&check->runner->resolver, check->host, check->port, handler, check, &check->dial);
}

Check *check_cancel(Check *check) {
        if (!check)
                return NULL;

        dial_cancel(check->dial);
        if (check->state && check->kind->release)
                check->kind->release(check);
        timer_done(&check->timer);
        arena_done(&check->arena);
        free(check->text);
        free(check);
        return NULL;
}
DEFINE_CLEANUP(Check *, check_cancel)

static void on_timer(void *userdata) {
        _cleanup_free_ char *text = NULL;
        Check *check = userdata, ended;

        if (!check->finished)
                check->kind->expire(check);

        /* Freed first, since the handler may free the checker. */
        text = TAKE_PTR(check->text);
        ended = *check;
        check_cancel(check);

        *ended.handle = NULL;
        ended.handler(ended.userdata, ended.outcome, strempty(text));
}

static const CheckKind *choose_kind(Check *check, HandlerType type) {
        switch (type) {
        case HANDLER_EXEC:
                return &check_exec;
        case HANDLER_HTTP:
                return &check_http;
        case HANDLER_TCP:
                if (!check->is_hook)
                        return &check_tcp;
                check_finish(check, CHECK_FAILED, "invalid handler: a hook cannot use tcpSocket");
                return NULL;
        case HANDLER_GRPC:
                return &check_grpc;
        case HANDLER_SLEEP:
                return &check_sleep;
        case HANDLER_NONE:
                break;
        }
        check_finish(check, CHECK_BROKEN, "the handler has no action");
        return NULL;
}

/* Nothing that passes has a meaning of its own in a URL. */
static bool host_is_valid(const char *host) {
        size_t length = strspn(host, HOST_NAME_CHARACTERS);

        return (host[length] == '\0' && length <= HOST_NAME_LENGTH_MAX) || text_is_ip_address(host);
}

static void choose_address(Check *check, const CheckRequest *request) {
        const Handler *handler = request->handler;
        const char *host = isempty(handler->host) ? request->pod_ip : handler->host;

        if (handler->port == 0 && !isempty(handler->port_name))
                check_finish(check, CHECK_BROKEN, "the container has no port named \"%s\"",
                             handler->port_name);
        else if (handler->port <= 0 || handler->port > UINT16_MAX)
                check_finish(check, CHECK_BROKEN, "invalid port number: %" PRIi64, handler->port);
        else if (isempty(host))
                check_finish(check, CHECK_BROKEN, "the pod has no IP address");
        else if (!host_is_valid(host))
                check_finish(check, CHECK_FAILED, "dial tcp: lookup %s: no such host", host);
        else {
                check->host = arena_strdup(&check->arena, host);
                check->port = (uint16_t) handler->port;
        }
}

int check_start(HandlerRunner *runner, const CheckRequest *request, CheckHandler handler, void *userdata,
                Check **handle) {
        _cleanup_(check_cancelp) Check *check = malloc(sizeof(Check));

        if (!check)
                return -ENOMEM;
        *check = (Check){
                .runner = runner,
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
                .is_hook = request->is_hook,
                .timeout = request->timeout,
        };
        if (timer_init(&check->timer, runner->event, on_timer, check) < 0)
                return -ENOMEM;
        timer_set_after(&check->timer, check->timeout);

        check->kind = choose_kind(check, request->handler->type);
        if (check->kind && check->kind->needs_address)
                choose_address(check, request);

        if (check->kind && !check->finished) {
                if (check->kind->state_size > 0)
                        check->state = arena_alloc(&check->arena, 1, check->kind->state_size);
                if (check->arena.exhausted || check->kind->start(check, request) < 0)
                        return -ENOMEM;
        }

        *handle = TAKE_PTR(check);
        return 0;
}
