/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "base/work.h"
#include "cri/cri.h"
#include "probe/check-internal.h"
#include "probe/exec-session.h"

#define VERSION_TIMEOUT_USEC (10 * USEC_PER_SEC)

typedef struct ExecCheck {
        GrpcCall *call, *version_call;
        CheckOutput command;

        /* For a probe that takes long. */
        ExecSessions sessions;
        Timer look;
        Work *work;
        usec_t unanswered_at; /* monotonic */
        bool has_timed_out;   /* by the runtime's word */
        bool is_last_look;
} ExecCheck;

static void expire(Check *check) {
        check_finish(check, CHECK_BROKEN, "the runtime did not answer");
}

static void finish_timed_out(Check *check) {
        const ExecCheck *state = check->state;

        check_finish(check, CHECK_FAILED, "command timed out: \"%s\" timed out after %s",
                     state->command.text, duration_format(check->timeout).text);
}

/* A runtime that answers other calls is waiting for the command, whose processes could not be found. */
static void on_version(void *userdata, const GrpcReply *reply) {
        if (reply->response)
                finish_timed_out(userdata);
        else
                expire(userdata);
}

static int look_at_sessions(void *userdata, Error *error) {
        ExecCheck *state = ((Check *) userdata)->state;

        return exec_sessions_check(&state->sessions);
}

/* Twice in each timeout, so that the command is seen before the runtime kills it. */
static void look_again(Check *check) {
        ExecCheck *state = check->state;

        timer_set_after(&state->look, state->has_timed_out ? 0 : check->timeout / 2);
}

static void on_looked(void *userdata, int has_killed, const Error *error) {
        Check *check = userdata;
        const ExecCheck *state = check->state;

        if (has_killed || state->is_last_look)
                finish_timed_out(check);
        else
                look_again(check);
}

static void on_look_due(void *userdata) {
        Check *check = userdata;
        ExecCheck *state = check->state;

        state->is_last_look = state->has_timed_out;
        if (!state->has_timed_out && clock_monotonic() >= state->unanswered_at)
                (void) grpc_call(check->runner->runtime, &cri_version,
                                 &(Cri__VersionRequest) CRI__VERSION_REQUEST__INIT, VERSION_TIMEOUT_USEC,
                                 on_version, check, &state->version_call);
        else if (state->sessions.container_pid == 0 ||
                 work_start(check->runner->event, look_at_sessions, on_looked, check, &state->work) < 0)
                on_looked(check, /* has_killed= */ false, NULL);
}

static int watch_sessions(Check *check, const CheckRequest *request) {
        const StringList *command = &request->handler->command;
        const char **words = arena_new(&check->arena, const char *, command->count);
        ExecCheck *state = check->state;

        for (size_t i = 0; words && i < command->count; i++)
                words[i] = arena_strdup(&check->arena, command->items[i]);
        if (check->arena.exhausted || timer_init(&state->look, check->runner->event, on_look_due, check) < 0)
                return -ENOMEM;

        state->sessions = (ExecSessions){
                request->container_pid, { words, command->count }, clock_boottime(), check->timeout
        };
        state->unanswered_at = clock_monotonic() + check->timeout + CRI_TIMEOUT;
        look_again(check);

        /* The runtime times a probe's command, so that its own slowness gets no container killed. */
        timer_set(&check->timer, state->unanswered_at + check->timeout + 2 * VERSION_TIMEOUT_USEC);
        return 0;
}

static void on_reply(void *userdata, const GrpcReply *reply) {
        const Cri__ExecSyncResponse *response = reply->response;
        Check *check = userdata;
        ExecCheck *state = check->state;
        CheckOutput output = {};

        if (reply->code == GRPC_DEADLINE_EXCEEDED && check->timeout != USEC_INFINITY) {
                /* A child that has closed its output is still to be killed. */
                state->has_timed_out = true;
                if (check->is_hook)
                        finish_timed_out(check);
                else if (!state->work)
                        look_again(check);
        } else if (reply->code != GRPC_OK)
                check_finish(check, reply->code == GRPC_UNAVAILABLE ? CHECK_INTERRUPTED : CHECK_BROKEN,
                             "rpc error: code = %s desc = %s", grpc_code_name(reply->code), reply->message);
        else {
                check_output_add(&output, response->stdout.data, response->stdout.len);
                check_output_add(&output, response->stderr.data, response->stderr.len);
                check_finish(check, response->exit_code == 0 ? CHECK_PASSED : CHECK_FAILED, "%s",
                             output.text);
        }
}

static int start(Check *check, const CheckRequest *request) {
        const StringList *command = &request->handler->command;
        Cri__ExecSyncRequest message = CRI__EXEC_SYNC_REQUEST__INIT;
        ExecCheck *state = check->state;

        FOREACH_ITEM(word, *command) {
                check_output_add(&state->command, " ", word != command->items);
                check_output_add(&state->command, *word, strlen(*word));
        }

        message.container_id = cri_string(request->container_id);
        message.cmd = (char **) command->items;
        message.n_cmd = command->count;

        if (check->timeout != USEC_INFINITY) {
                message.timeout = MAX(DIV_ROUND_UP(check->timeout, USEC_PER_SEC), 1);
                if (!check->is_hook && watch_sessions(check, request) < 0)
                        return -ENOMEM;
        }
        return grpc_call(check->runner->runtime, &cri_exec_sync, &message, USEC_INFINITY, on_reply, check,
                         &state->call);
}

static void release(Check *check) {
        ExecCheck *state = check->state;

        work_free(state->work);
        timer_done(&state->look);
        grpc_call_cancel(state->call);
        grpc_call_cancel(state->version_call);
}

const CheckKind check_exec = {
        .state_size = sizeof(ExecCheck),
        .start = start,
        .expire = expire,
        .release = release,
};
