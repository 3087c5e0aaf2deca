/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/cri.h"
#include "probe/action.h"

/* Go's client keeps dialing until the deadline. */
#define REDIAL_DELAY USEC_PER_SEC
#define STATUS_SERVING 1

static const GrpcMethod health_check = { "/grpc.health.v1.Health/Check",
                                         &cri__health_check_request__descriptor,
                                         &cri__health_check_response__descriptor };

typedef struct GrpcState {
        const char *service;
        Timer redial;
        GrpcChannel *channel;
        GrpcCall *call;
} GrpcState;

static void time_out_call(HandlerCall *call) {
        action_finish(call, HANDLER_FAILURE, "timeout: health rpc did not complete within %s",
                      duration_format(call->timeout).text);
}

static void finish_with_status(HandlerCall *call, int64_t status) {
        static const char *const names[] = { "UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN" };

        if (status == STATUS_SERVING)
                action_finish(call, HANDLER_SUCCESS, "service healthy");
        else if ((uint64_t) status < ELEMENTSOF(names))
                action_finish(call, HANDLER_FAILURE, "service unhealthy (responded with \"%s\")",
                              names[status]);
        else
                action_finish(call, HANDLER_FAILURE, "service unhealthy (responded with \"%" PRIi64 "\")",
                              status);
}

static void on_reply(void *userdata, const GrpcReply *reply) {
        HandlerCall *call = userdata;

        if (reply->code == GRPC_OK)
                finish_with_status(call, ((const Cri__HealthCheckResponse *) reply->response)->status);
        else if (reply->code == GRPC_DEADLINE_EXCEEDED)
                time_out_call(call);
        else if (reply->code == GRPC_UNIMPLEMENTED)
                action_finish(
                        call, HANDLER_FAILURE,
                        "error: this server does not implement the grpc health protocol (grpc.health.v1.Health): %s",
                        reply->message);
        else
                action_finish(call, HANDLER_FAILURE,
                              "error: health rpc probe failed: rpc error: code = %s desc = %s",
                              grpc_code_name(reply->code), reply->message);
}

static void on_dialed(void *userdata, int fd, const char *message) {
        Cri__HealthCheckRequest request = CRI__HEALTH_CHECK_REQUEST__INIT;
        HandlerCall *call = userdata;
        GrpcState *state = call->state;

        if (fd < 0) {
                if (dial_error_is_local(fd))
                        action_finish(call, HANDLER_ERROR, "%s", message);
                else
                        timer_set_after(&state->redial, REDIAL_DELAY);
                return;
        }

        request.service = protobuf_string(state->service);
        state->channel = grpc_channel_new_untrusted(
                call->runner->event, fd, authority_format(call->host, call->port).text, PROBE_USER_AGENT);
        if (!state->channel || grpc_call(state->channel, &health_check, &request, call->timeout, on_reply,
                                         call, &state->call) < 0)
                action_finish(call, HANDLER_ERROR, "out of memory");
}

static void connect_to_server(void *userdata) {
        HandlerCall *call = userdata;

        dial_start(&call->dial, call->host, call->port, on_dialed);
}

static int start(HandlerCall *call, const HandlerRequest *request) {
        GrpcState *state = call->state;

        state->service = arena_strdup(&call->arena, request->handler->service ?: "");
        if (!state->service || timer_init(&state->redial, call->runner->event, connect_to_server, call) < 0)
                return -ENOMEM;
        connect_to_server(call);
        return 0;
}

static void expire(HandlerCall *call) {
        const GrpcState *state = call->state;

        if (state->channel)
                time_out_call(call);
        else
                action_finish(
                        call, HANDLER_FAILURE,
                        "timeout: failed to connect service \"%s\" within %s: context deadline exceeded",
                        authority_format(call->host, call->port).text, duration_format(call->timeout).text);
}

static void release(HandlerCall *call) {
        GrpcState *state = call->state;

        timer_done(&state->redial);
        grpc_call_cancel(state->call);
        grpc_channel_free(state->channel);
}

const HandlerOps action_grpc = {
        .state_size = sizeof(GrpcState),
        .needs_address = true,
        .start = start,
        .expire = expire,
        .release = release,
};
