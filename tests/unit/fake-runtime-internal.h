/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the three files of the fake runtime share. Tests use only fake-runtime.h. */
#pragma once

#include <sys/queue.h>

#include "base/file.h"
#include "fake-clock.h"
#include "fake-runtime.h"
#include "helpers.h"

#define STORE "/var/lib/containerd"
#define FIRST_PID 5000000 /* above any real one */
#define EXIT_KILLED 137

struct GrpcCall {
        LIST_ENTRY(GrpcCall) calls;
        const GrpcMethod *method;
        GrpcHandler handler;
        void *userdata;
        GrpcCall **handle;

        GrpcReply reply;
        usec_t delay; /* until the reply */
        Timer timer;
        FakeContainer *stopping; /* is killed when the reply is due, and brings that forward by exiting */
};

typedef struct Image {
        const char *name, *id, *digest;
        int64_t bytes;
        bool is_present, is_unavailable;
} Image;

typedef struct LoggedCall {
        const char *text;
        usec_t time;
} LoggedCall;

typedef struct FakeRuntime {
        sd_event *event;
        GrpcChannel *channel;
        Callback on_lost;
        void *userdata;
        LIST_HEAD(, GrpcCall) calls;

        ARRAY(FakeSandbox *) sandboxes;
        ARRAY(FakeContainer *) containers;
        ARRAY(Image) images;
        ARRAY(LoggedCall) log;
        ARRAY(const char *) called_methods;
        pid_t n_ids;

        RuntimeKind kind;
        bool is_down, is_hung, lacks_network;
        const char *faulty_method;
        Fault fault;
        unsigned n_faults;
} FakeRuntime;
extern FakeRuntime runtime;

static inline const char *add_word(const char *list, const char *word) {
        return TEXT("%s%s%s", list, isempty(list) ? "" : " ", word);
}

static inline void refuse(GrpcCall *call, int code, const char *message) {
        call->reply = (GrpcReply){ code, message };
}

/* fake-runtime.c */
void start_process(const FakeSandbox *sandbox, const char *id, pid_t pid, int *ret_exit_fd);
const char *conmon_cgroup(const FakeContainer *container);
bool is_running(const FakeContainer *container);
bool has_command(const FakeContainer *container, const char *word);
void end_container(FakeContainer *container, int code);
void on_exit_due(void *userdata);
void end_sandbox(FakeSandbox *sandbox);
void kill_pod(FakeSandbox *sandbox);
FakeSandbox *find_sandbox(const char *id);
FakeContainer *find_container(const char *id);
/* Adds an image that is not present if the runtime knows none of that name, id or digest. */
Image *find_image(const char *name_or_id);
const char *layer_path(const FakeContainer *container);

/* fake-runtime-methods.c */
typedef void (*MethodFunction)(GrpcCall *call, const void *request, void *response);

/* What the first field of a method's request is. */
typedef enum Target {
        TARGET_NONE,
        TARGET_SANDBOX_ID,
        TARGET_SANDBOX_CONFIG,
        TARGET_CONTAINER_ID,
        TARGET_IMAGE,
} Target;

typedef struct Method {
        const char *name;
        MethodFunction function;
        Target target;
        bool is_logged;
} Method;

const Method *find_method(const char *name);
/* NULL if the request names something that does not exist. */
const char *target_name(Target target, const ProtobufCMessage *request);
void *new_message(const ProtobufCMessageDescriptor *type);

/* fake-runtime-calls.c */
/* Answers the StopContainer calls that wait for this container. */
void finish_stop_calls(const FakeContainer *container);
