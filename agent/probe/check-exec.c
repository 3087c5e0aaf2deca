/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "probe/check-internal.h"
#include "runtime/cri.h"

typedef struct ExecCheck {
        GrpcCall *call;
        CheckOutput command;
} ExecCheck;

static void expire(Check *check) {
        check_finish(check, CHECK_BROKEN, "the runtime did not answer");
}

static void on_reply(void *userdata, const GrpcReply *reply) {
        const Cri__ExecSyncResponse *response = reply->response;
        Check *check = userdata;
        const ExecCheck *state = check->state;
        CheckOutput output = {};

        if (reply->code == GRPC_DEADLINE_EXCEEDED && check->timeout != USEC_INFINITY)
                check_finish(check, CHECK_FAILED, "command timed out: \"%s\" timed out after %s",
                             state->command.text, duration_format(check->timeout).text);
        else if (reply->code != GRPC_OK)
                check_finish(check, reply->code == GRPC_UNAVAILABLE ? CHECK_INTERRUPTED : CHECK_BROKEN,
                             "rpc error: code = %s desc = %s", grpc_code_name(reply->code), reply->message);
        else {
                check_output_add(&output, response->output.data, response->output.len);
                check_output_add(&output, response->errors.data, response->errors.len);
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

        message.id = cri_string(request->container_id);
        message.command = (char **) command->items;
        message.n_command = command->count;

        if (check->timeout != USEC_INFINITY) {
                message.timeout = MAX(DIV_ROUND_UP(check->timeout, USEC_PER_SEC), 1);

                /* The runtime times a probe's command, so that its own slowness gets no container killed. */
                if (!check->is_hook)
                        timer_set_after(&check->timer, check->timeout + CRI_TIMEOUT);
        }
        return grpc_call(check->checker->runtime, &cri_exec_sync, &message, USEC_INFINITY, on_reply, check,
                         &state->call);
}

static void release(Check *check) {
        ExecCheck *state = check->state;

        grpc_call_cancel(state->call);
}

const CheckKind check_exec = {
        .state_size = sizeof(ExecCheck),
        .start = start,
        .expire = expire,
        .release = release,
};
