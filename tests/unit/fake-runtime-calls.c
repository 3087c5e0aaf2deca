/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes the place of the gRPC client: hands calls to the fake runtime or CSI driver, logs them, and injects
 * faults. */
#include <inttypes.h>

#include "fake-runtime-internal.h"

#include "fake-csi.h"

DECLARE_FAKE(grpc_call);
DECLARE_FAKE(grpc_call_cancel);
DECLARE_FAKE(grpc_channel_free);
DECLARE_FAKE(grpc_channel_new);

static void *allocate(void *userdata, size_t size) {
        return arena_alloc(&test_arena, 1, size);
}

static void keep(void *userdata, void *pointer) {
}

/* Through the wire format, as the real runtime would see it. */
static void *copy_message(const ProtobufCMessage *message) {
        uint8_t *bytes = allocate(NULL, protobuf_c_message_get_packed_size(message) + 1);

        return protobuf_c_message_unpack(message->descriptor, &(ProtobufCAllocator){ allocate, keep },
                                         protobuf_c_message_pack(message, bytes), bytes);
}

static void log_call(const Method *method, const char *target, const void *request) {
        const char *text = TEXT("%s %s", method->name, target);

        if (streq(method->name, "CreateContainer"))
                text = TEXT("%s/%s", text,
                            ((const Cri__CreateContainerRequest *) request)->config->metadata->name);
        else if (streq(method->name, "ExecSync"))
                text = TEXT("%s:%s", text, ((const Cri__ExecSyncRequest *) request)->cmd[0]);
        else if (streq(method->name, "StopContainer"))
                text = TEXT("%s:%" PRIi64, text, ((const Cri__StopContainerRequest *) request)->timeout);

        assert_true(ARRAY_PUSH(runtime.log, ((LoggedCall){ text, clock_monotonic() })));
        (void) fprintf(stderr, "runtime at %s: %s\n", duration_format(clock_monotonic()).text, text);
}

static Fault take_fault(const Method *method) {
        if (runtime.is_hung)
                return FAULT_HANG;
        if (runtime.n_faults == 0 || !streq(runtime.faulty_method, method->name))
                return FAULT_NONE;
        runtime.n_faults--;
        return runtime.fault;
}

static void serve(GrpcCall *call, const void *request) {
        const Method *method = find_method(strrchr(call->method->path, '/') + 1);
        const char *target = target_name(method->target, request);
        void *response = new_message(call->method->response);
        Fault fault = take_fault(method);

        assert_true(ARRAY_PUSH(runtime.called_methods, method->name));
        if (method->is_logged && target)
                log_call(method, target, request);

        call->reply = (GrpcReply){ GRPC_OK, "", response };
        if (!target)
                refuse(call, GRPC_NOT_FOUND, "not found");
        else if (fault == FAULT_ERROR)
                refuse(call, GRPC_UNKNOWN, "injected fault");
        else if (fault != FAULT_HANG)
                method->function(call, request, response);

        if (fault == FAULT_HANG || fault == FAULT_LOST_ANSWER)
                call->delay = USEC_INFINITY;
        else if (call->reply.response)
                call->reply.response = copy_message(response);
}

GrpcCall *FAKE(grpc_call_cancel)(GrpcCall *call) {
        if (call) {
                LIST_REMOVE(call, calls);
                timer_done(&call->timer);
        }
        free(call);
        return NULL;
}

static void on_reply_due(void *userdata) {
        const GrpcCall call = *(GrpcCall *) userdata;

        *call.handle = grpc_call_cancel(userdata);
        if (call.stopping)
                end_container(call.stopping, EXIT_KILLED);
        call.handler(call.userdata, &call.reply);
}

static void fail_after(GrpcCall *call, usec_t delay, int code, const char *message) {
        refuse(call, code, message);
        call->stopping = NULL;
        timer_set_after(&call->timer, delay);
}

int FAKE(grpc_call)(GrpcChannel *channel, const GrpcMethod *method, const void *request, usec_t timeout,
                    GrpcHandler handler, void *userdata, GrpcCall **handle) {
        GrpcCall *call = *handle = malloc(sizeof(GrpcCall));

        assert_non_null(call);
        *call = (GrpcCall){ .method = method, .handler = handler, .userdata = userdata, .handle = handle };
        LIST_INSERT_HEAD(&runtime.calls, call, calls);
        assert_int_equal(timer_init(&call->timer, runtime.event, on_reply_due, call), 0);

        if (!startswith(method->path, "/runtime.v1."))
                call->delay = fake_csi_serve(method, copy_message(request), new_message(method->response),
                                             &call->reply);
        else if (runtime.is_down)
                refuse(call, GRPC_UNAVAILABLE, "connection refused");
        else
                serve(call, copy_message(request));

        if (call->delay > timeout)
                fail_after(call, timeout, GRPC_DEADLINE_EXCEEDED, "no answer in time");
        else
                timer_set_after(&call->timer, call->delay);
        return 0;
}

/* The real channel never connects, since no call reaches it. */
GrpcChannel *FAKE(grpc_channel_new)(sd_event *event, Callback on_lost, void *userdata) {
        GrpcChannel *channel = REAL(grpc_channel_new)(event, on_lost, userdata);

        if (!runtime.channel) {
                runtime.channel = channel;
                runtime.on_lost = on_lost;
                runtime.userdata = userdata;
        }
        return channel;
}

GrpcChannel *FAKE(grpc_channel_free)(GrpcChannel *channel) {
        if (channel == runtime.channel) {
                if (!LIST_EMPTY(&runtime.calls))
                        fail_msg("the agent left %s under way", LIST_FIRST(&runtime.calls)->method->path);
                runtime.channel = NULL;
        }
        return REAL(grpc_channel_free)(channel);
}

void finish_stop_calls(const FakeContainer *container) {
        GrpcCall *call;

        LIST_FOREACH(call, &runtime.calls, calls)
                if (call->stopping == container)
                        timer_set(&call->timer, 0);
}

/* For the tests */

void fake_runtime_inject(const char *method, Fault fault, unsigned count) {
        runtime.faulty_method = find_method(method)->name;
        runtime.fault = fault;
        runtime.n_faults = count;
}

void fake_runtime_set_up(bool is_up) {
        GrpcCall *call;

        runtime.is_down = !is_up;
        if (is_up || !runtime.channel)
                return;
        LIST_FOREACH(call, &runtime.calls, calls)
                if (startswith(call->method->path, "/runtime.v1."))
                        fail_after(call, 0, GRPC_UNAVAILABLE, "the connection was lost");
        runtime.on_lost(runtime.userdata);
}

void fake_runtime_set_hung(bool is_hung) {
        runtime.is_hung = is_hung;
}

void fake_calls_clear(void) {
        runtime.log.count = runtime.called_methods.count = 0;
}

unsigned fake_call_count(const char *method) {
        unsigned count = 0;

        FOREACH_ITEM(name, runtime.called_methods)
                count += streq(*name, find_method(method)->name);
        return count;
}

const char *fake_calls(const char *method) {
        const char *prefix = method ? TEXT("%s ", find_method(method)->name) : "", *targets = "";

        FOREACH_ITEM(call, runtime.log)
                if (startswith(call->text, prefix))
                        targets = add_word(targets, call->text + strlen(prefix));
        return targets;
}

const char *fake_call_times(const char *prefix) {
        const char *times = "";
        usec_t first = 0;

        FOREACH_ITEM(call, runtime.log)
                if (startswith(call->text, prefix)) {
                        first = first ?: call->time;
                        times = add_word(times, TEXT("%" PRIi64, (call->time - first + USEC_PER_SEC / 2) /
                                                                         USEC_PER_SEC));
                }
        return times;
}

bool fake_calls_have_order(const char *const *prefixes) {
        FOREACH_ITEM(call, runtime.log)
                if (*prefixes && startswith(call->text, *prefixes))
                        prefixes++;
        return !*prefixes;
}
