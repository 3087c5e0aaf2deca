/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input and the result of one call of a probe's or a lifecycle hook's handler. */
#pragma once

#include "api/pod/handler.h"

typedef struct HandlerRunner HandlerRunner;
typedef struct Check Check;

typedef struct CheckRequest {
        const Handler *handler; /* with $(VARIABLE) in its command already expanded */
        bool is_hook;           /* for a hook, every HTTP status is a success */
        const char *container_id;
        pid_t container_pid; /* of the container's first process; 0 if the host cannot see it */
        const char *pod_ip;  /* may be NULL */
        usec_t timeout;      /* may be USEC_INFINITY */
} CheckRequest;

typedef enum CheckOutcome {
        CHECK_PASSED,
        CHECK_WARNED, /* a success with a warning, as for a redirect to another host */
        CHECK_FAILED,
        CHECK_BROKEN,      /* the handler could not be run, so nothing is known about the container */
        CHECK_INTERRUPTED, /* an error because the container runtime is unavailable */
} CheckOutcome;

/* Called from the event loop, after the owner's handle was cleared. The text is never NULL and is at most
 * 10 KiB long. It may be the container's output, with any bytes but NUL. */
typedef void (*CheckHandler)(void *userdata, CheckOutcome result, const char *text);
