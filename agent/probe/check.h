/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries out a probe's or a hook's handler once, without blocking. */
#pragma once

#include "api/pod/handler.h"
#include "grpc/client.h"

/* What checks share. It holds nothing but memory while none runs. */
typedef struct HandlerRunner HandlerRunner;
typedef struct Check Check;

/* Commands run through the channel. NULL when out of memory. */
HandlerRunner *handler_runner_new(sd_event *event, GrpcChannel *runtime);
/* All checks must have ended or been cancelled. Takes NULL. */
HandlerRunner *handler_runner_free(HandlerRunner *runner);

typedef struct CheckRequest {
        const Handler *handler; /* its command is expanded already */
        bool is_hook;           /* it then takes any HTTP status for success */
        const char *container_id;
        pid_t container_pid; /* of its first process; 0 if the host cannot see that */
        const char *pod_ip;  /* may be NULL */
        usec_t timeout;      /* may be USEC_INFINITY */
} CheckRequest;

typedef enum CheckOutcome {
        CHECK_PASSED,
        CHECK_WARNED, /* passed, with something to say */
        CHECK_FAILED,
        CHECK_BROKEN,      /* it could not be carried out, which says nothing about the container */
        CHECK_INTERRUPTED, /* likewise, because the runtime is away */
} CheckOutcome;

/* Called from the event loop, after the owner's handle was cleared. The text is never NULL, is at most
 * 10 KiB long, and may be the container's own, with any bytes but NUL. */
typedef void (*CheckHandler)(void *userdata, CheckOutcome outcome, const char *text);

/* Fails only for lack of memory. Nothing of the request is used after the return. *handle must stay where it
 * is while the check runs. */
int check_start(HandlerRunner *runner, const CheckRequest *request, CheckHandler handler, void *userdata,
                Check **handle);

/* The handler is not called. Takes NULL. */
Check *check_cancel(Check *check);
