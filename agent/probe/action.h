/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interface between the handler runner and its actions: exec, httpGet, tcpSocket, grpc and sleep. */
#pragma once

#include "base/curl-loop.h"
#include "grpc/client.h"
#include "probe/dial.h"
#include "probe/request.h"

#define ACTION_TEXT_MAX ((size_t) (10 * KIB))
#define PROBE_USER_AGENT "kube-probe/1.34"
#define HOOK_USER_AGENT "kube-lifecycle/1.34"

struct HandlerRunner {
        sd_event *event;
        GrpcChannel *runtime;
        Resolver resolver;
        CurlLoop curl; /* for all httpGet actions; zeroed until the first */
};

typedef struct HandlerOps {
        size_t state_size;
        bool needs_address;
        /* Fails only for lack of memory. The call's timer is set to the deadline, and may be moved. */
        int (*start)(HandlerCall *call, const HandlerRequest *request);
        /* Called when the call's timer fires. Must call action_finish(). */
        void (*expire)(HandlerCall *call);
        /* Releases the state, however far start() got. May be NULL. */
        void (*release)(HandlerCall *call);
} HandlerOps;

extern const HandlerOps action_exec, action_http, action_tcp, action_grpc, action_sleep;

struct HandlerCall {
        HandlerRunner *runner;
        HandlerCallback callback;
        void *userdata;
        HandlerCall **handle;

        const HandlerOps *action;
        void *state; /* the action's own; starts zeroed */
        Arena arena;

        bool is_hook;
        usec_t timeout;
        const char *host; /* an IP address or a well-formed name, if the action needs an address */
        uint16_t port;
        Dial dial; /* its handler's userdata is the call */

        Timer timer; /* fires at the deadline, or at once after action_finish() */
        bool finished;
        HandlerResult result;
        char *text;
};

/* Sets the call's result, unless it has one. The callback runs and the call is freed in a later turn of the
 * event loop. */
void action_finish(HandlerCall *call, HandlerResult result, const char *format, ...) _printf_(3, 4);

/* A command's output or a response's body, cut to ACTION_TEXT_MAX. */
typedef struct ActionOutput {
        char text[ACTION_TEXT_MAX + 1];
        size_t size;
} ActionOutput;
/* Appends as much as fits, with a space in place of each NUL. */
void action_output_add(ActionOutput *output, const void *data, size_t size);
