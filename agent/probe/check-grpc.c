/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/cri.h"
#include "probe/check-internal.h"

/* Go's client keeps dialing until the deadline. */
#define REDIAL_DELAY USEC_PER_SEC
#define STATUS_SERVING 1

static const GrpcMethod health_check = { "/grpc.health.v1.Health/Check",
                                         &cri__health_check_request__descriptor,
                                         &cri__health_check_response__descriptor };

typedef struct GrpcCheck {
        const char *service;
        Timer redial;
        GrpcChannel *channel;
        GrpcCall *call;
} GrpcCheck;

static void time_out_call(Check *check) {
        check_finish(check, CHECK_FAILED, "timeout: health rpc did not complete within %s",
                     duration_format(check->timeout).text);
}

static void judge_status(Check *check, int64_t status) {
        static const char *const names[] = { "UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN" };

        if (status == STATUS_SERVING)
                check_finish(check, CHECK_PASSED, "service healthy");
        else if ((uint64_t) status < ELEMENTSOF(names))
                check_finish(check, CHECK_FAILED, "service unhealthy (responded with \"%s\")",
                             names[status]);
        else
                check_finish(check, CHECK_FAILED, "service unhealthy (responded with \"%" PRIi64 "\")",
                             status);
}

static void on_reply(void *userdata, const GrpcReply *reply) {
        Check *check = userdata;

        if (reply->code == GRPC_OK)
                judge_status(check, ((const Cri__HealthCheckResponse *) reply->response)->status);
        else if (reply->code == GRPC_DEADLINE_EXCEEDED)
                time_out_call(check);
        else if (reply->code == GRPC_UNIMPLEMENTED)
                check_finish(
                        check, CHECK_FAILED,
                        "error: this server does not implement the grpc health protocol (grpc.health.v1.Health): %s",
                        reply->message);
        else
                check_finish(check, CHECK_FAILED,
                             "error: health rpc probe failed: rpc error: code = %s desc = %s",
                             grpc_code_name(reply->code), reply->message);
}

static void on_dialed(void *userdata, int fd, const char *message) {
        Cri__HealthCheckRequest request = CRI__HEALTH_CHECK_REQUEST__INIT;
        Check *check = userdata;
        GrpcCheck *state = check->state;

        if (fd < 0) {
                if (dial_error_is_local(fd))
                        check_finish(check, CHECK_BROKEN, "%s", message);
                else
                        timer_set_after(&state->redial, REDIAL_DELAY);
                return;
        }

        request.service = cri_string(state->service);
        state->channel = grpc_channel_new_guarded(
                check->runner->event, fd, authority_format(check->host, check->port).text, PROBE_USER_AGENT);
        if (!state->channel || grpc_call(state->channel, &health_check, &request, check->timeout, on_reply,
                                         check, &state->call) < 0)
                check_finish(check, CHECK_BROKEN, "out of memory");
}

static void on_redial(void *userdata) {
        if (check_dial(userdata, on_dialed) < 0)
                check_finish(userdata, CHECK_BROKEN, "out of memory");
}

static int start(Check *check, const CheckRequest *request) {
        GrpcCheck *state = check->state;

        state->service = arena_strdup(&check->arena, request->handler->service ?: "");
        if (!state->service || timer_init(&state->redial, check->runner->event, on_redial, check) < 0)
                return -ENOMEM;
        return check_dial(check, on_dialed);
}

static void expire(Check *check) {
        const GrpcCheck *state = check->state;

        if (state->channel)
                time_out_call(check);
        else
                check_finish(
                        check, CHECK_FAILED,
                        "timeout: failed to connect service \"%s\" within %s: context deadline exceeded",
                        authority_format(check->host, check->port).text,
                        duration_format(check->timeout).text);
}

static void release(Check *check) {
        GrpcCheck *state = check->state;

        timer_done(&state->redial);
        grpc_call_cancel(state->call);
        grpc_channel_free(state->channel);
}

const CheckKind check_grpc = {
        .state_size = sizeof(GrpcCheck),
        .needs_address = true,
        .start = start,
        .expire = expire,
        .release = release,
};
