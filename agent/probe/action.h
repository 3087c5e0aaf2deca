/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the kinds of check share. */
#pragma once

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
        bool has_curl_initialized; /* so that libcurl is not set up anew for each check */
};

typedef struct Action {
        size_t state_size;
        bool needs_address;
        /* Fails only for lack of memory. The deadline is set already, and may be moved. */
        int (*start)(Check *call, const CheckRequest *request);
        /* At the deadline. It must call action_finish(). */
        void (*expire)(Check *call);
        /* Releases the state, however far start() got. May be NULL. */
        void (*release)(Check *call);
} Action;

extern const Action action_exec, action_http, action_tcp, action_grpc, action_sleep;

struct Check {
        HandlerRunner *runner;
        CheckHandler callback;
        void *userdata;
        Check **handle;

        const Action *action;
        void *state; /* the kind's own; starts zeroed */
        Arena arena;

        bool is_hook;
        usec_t timeout;
        const char *host; /* an IP address or a well-formed name, if the kind needs an address */
        uint16_t port;
        Dial *dial;

        Timer timer; /* the deadline, and then the call of the handler */
        bool finished;
        CheckOutcome result;
        char *text;
};

/* Only the first outcome counts. The check lives on until a later turn of the loop. */
void action_finish(Check *call, CheckOutcome result, const char *format, ...) _printf_(3, 4);

/* Connects to the check's host and port. The handler gets the check. */
int action_dial(Check *call, DialHandler handler);

/* What a container said, as far as it fits. */
typedef struct ActionOutput {
        char text[ACTION_TEXT_MAX + 1];
        size_t size;
} ActionOutput;
/* NUL becomes a space. */
void action_output_add(ActionOutput *output, const void *data, size_t size);
