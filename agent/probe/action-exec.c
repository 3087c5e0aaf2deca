/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/work.h"
#include "cri/cri.h"
#include "probe/action.h"
#include "probe/exec-session.h"

#define VERSION_TIMEOUT_USEC (10 * USEC_PER_SEC)

typedef struct ExecState {
        GrpcCall *call, *version_call;
        ActionOutput command;

        /* For a probe whose command may time out and leave children behind. */
        ExecSessions sessions;
        Timer scan_timer;
        Work *work;
        usec_t reply_deadline; /* monotonic; after this, the runtime itself may be hung */
        bool has_timed_out;    /* the runtime has reported a timeout */
        bool is_last_scan;
} ExecState;

static void expire(HandlerCall *call) {
        action_finish(call, HANDLER_ERROR, "the runtime did not answer");
}

static void finish_timed_out(HandlerCall *call) {
        const ExecState *state = call->state;

        action_finish(call, HANDLER_FAILURE, "command timed out: \"%s\" timed out after %s",
                      state->command.text, duration_format(call->timeout).text);
}

/* If the runtime answers Version, it is healthy and still waits for the command, whose processes could not
 * be found. */
static void on_version(void *userdata, const GrpcReply *reply) {
        if (reply->response)
                finish_timed_out(userdata);
        else
                expire(userdata);
}

static int scan_sessions(void *userdata, Error *error) {
        ExecState *state = ((HandlerCall *) userdata)->state;

        return exec_sessions_scan(&state->sessions);
}

/* Scans twice in each timeout, so that the command is seen before the runtime kills it. */
static void schedule_scan(HandlerCall *call) {
        ExecState *state = call->state;

        timer_set_after(&state->scan_timer, state->has_timed_out ? 0 : call->timeout / 2);
}

static void on_scanned(void *userdata, int has_killed, const Error *error) {
        HandlerCall *call = userdata;
        const ExecState *state = call->state;

        if (has_killed || state->is_last_scan)
                finish_timed_out(call);
        else
                schedule_scan(call);
}

static void on_scan_due(void *userdata) {
        HandlerCall *call = userdata;
        ExecState *state = call->state;

        state->is_last_scan = state->has_timed_out;
        if (!state->has_timed_out && clock_monotonic() >= state->reply_deadline)
                (void) grpc_call(call->runner->runtime, &cri_version,
                                 &(Cri__VersionRequest) CRI__VERSION_REQUEST__INIT, VERSION_TIMEOUT_USEC,
                                 on_version, call, &state->version_call);
        else if (state->sessions.container_pid == 0 ||
                 work_start(call->runner->event, scan_sessions, on_scanned, call, &state->work) < 0)
                on_scanned(call, /* has_killed= */ false, NULL);
}

static int watch_sessions(HandlerCall *call, const HandlerRequest *request) {
        const StringList *command = &request->handler->command;
        const char **words = arena_new(&call->arena, const char *, command->count);
        ExecState *state = call->state;

        for (size_t i = 0; words && i < command->count; i++)
                words[i] = arena_strdup(&call->arena, command->items[i]);
        if (call->arena.exhausted ||
            timer_init(&state->scan_timer, call->runner->event, on_scan_due, call) < 0)
                return -ENOMEM;

        state->sessions = (ExecSessions){
                request->container_pid, { words, command->count }, clock_boottime(), call->timeout
        };
        state->reply_deadline = clock_monotonic() + call->timeout + CRI_TIMEOUT;
        schedule_scan(call);

        /* The runtime enforces a probe's timeout, so that a slow runtime does not get a healthy container
         * killed. This deadline only catches a runtime that never answers. */
        timer_set(&call->timer, state->reply_deadline + call->timeout + 2 * VERSION_TIMEOUT_USEC);
        return 0;
}

static void on_reply(void *userdata, const GrpcReply *reply) {
        const Cri__ExecSyncResponse *response = reply->response;
        HandlerCall *call = userdata;
        ExecState *state = call->state;
        ActionOutput output = {};

        if (cri_exec_timed_out(reply) && call->timeout != USEC_INFINITY) {
                /* A last scan still has to kill any child that closed its output and runs on. */
                state->has_timed_out = true;
                if (call->is_hook)
                        finish_timed_out(call);
                else if (!state->work)
                        schedule_scan(call);
        } else if (reply->code != GRPC_OK)
                action_finish(call, reply->code == GRPC_UNAVAILABLE ? HANDLER_INTERRUPTED : HANDLER_ERROR,
                              "rpc error: code = %s desc = %s", grpc_code_name(reply->code), reply->message);
        else {
                action_output_add(&output, response->stdout.data, response->stdout.len);
                action_output_add(&output, response->stderr.data, response->stderr.len);
                action_finish(call, response->exit_code == 0 ? HANDLER_SUCCESS : HANDLER_FAILURE, "%s",
                              output.text);
        }
}

static int start(HandlerCall *call, const HandlerRequest *request) {
        const StringList *command = &request->handler->command;
        Cri__ExecSyncRequest message = CRI__EXEC_SYNC_REQUEST__INIT;
        ExecState *state = call->state;

        FOREACH_ITEM(word, *command) {
                action_output_add(&state->command, " ", word != command->items);
                action_output_add(&state->command, *word, strlen(*word));
        }

        message.container_id = protobuf_string(request->container_id);
        message.cmd = (char **) command->items;
        message.n_cmd = command->count;

        if (call->timeout != USEC_INFINITY) {
                message.timeout = MAX(DIV_ROUND_UP(call->timeout, USEC_PER_SEC), 1);
                if (!call->is_hook && watch_sessions(call, request) < 0)
                        return -ENOMEM;
        }
        return grpc_call(call->runner->runtime, &cri_exec_sync, &message, USEC_INFINITY, on_reply, call,
                         &state->call);
}

static void release(HandlerCall *call) {
        ExecState *state = call->state;

        work_free(state->work);
        timer_done(&state->scan_timer);
        grpc_call_cancel(state->call);
        grpc_call_cancel(state->version_call);
}

const HandlerOps action_exec = {
        .state_size = sizeof(ExecState),
        .start = start,
        .expire = expire,
        .release = release,
};
