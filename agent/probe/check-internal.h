/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the kinds of check share. */
#pragma once

#include "base/arena.h"
#include "probe/check.h"
#include "probe/dial.h"

#define CHECK_TEXT_MAX ((size_t) (10 * KIB))
#define PROBE_USER_AGENT "kube-probe/1.34"
#define HOOK_USER_AGENT "kube-lifecycle/1.34"

struct HandlerRunner {
        sd_event *event;
        GrpcChannel *runtime;
        Resolver resolver;
        bool holds_curl; /* so that libcurl is not set up anew for each check */
};

typedef struct CheckKind {
        size_t state_size;
        bool needs_address;
        /* Fails only for lack of memory. The deadline is set already, and may be moved. */
        int (*start)(Check *check, const CheckRequest *request);
        /* At the deadline. It must call check_finish(). */
        void (*expire)(Check *check);
        /* Releases the state, however far start() got. May be NULL. */
        void (*release)(Check *check);
} CheckKind;

extern const CheckKind check_exec, check_http, check_tcp, check_grpc, check_sleep;

struct Check {
        HandlerRunner *runner;
        CheckHandler handler;
        void *userdata;
        Check **handle;

        const CheckKind *kind;
        void *state; /* the kind's own; starts zeroed */
        Arena arena;

        bool is_hook;
        usec_t timeout;
        const char *host; /* an IP address or a well-formed name, if the kind needs an address */
        uint16_t port;
        Dial *dial;

        Timer timer; /* the deadline, and then the call of the handler */
        bool finished;
        CheckOutcome outcome;
        char *text;
};

/* Only the first outcome counts. The check lives on until a later turn of the loop. */
void check_finish(Check *check, CheckOutcome outcome, const char *format, ...) _printf_(3, 4);

/* Connects to the check's host and port. The handler gets the check. */
int check_dial(Check *check, DialHandler handler);

/* What a container said, as far as it fits. */
typedef struct CheckOutput {
        char text[CHECK_TEXT_MAX + 1];
        size_t size;
} CheckOutput;
/* NUL becomes a space. */
void check_output_add(CheckOutput *output, const void *data, size_t size);
