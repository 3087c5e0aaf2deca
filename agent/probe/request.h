/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input and the result of one call of a probe's or a lifecycle hook's handler. */
#pragma once

#include "api/pod/handler.h"

typedef struct HandlerRunner HandlerRunner;
typedef struct HandlerCall HandlerCall;

typedef struct HandlerRequest {
        const Handler *handler; /* with $(VARIABLE) in its command already expanded */
        bool is_hook;           /* for a hook, every HTTP status is a success */
        const char *container_id;
        pid_t container_pid; /* of the container's first process; 0 if the host cannot see it */
        const char *pod_ip;  /* may be NULL */
        usec_t timeout;      /* may be USEC_INFINITY */
} HandlerRequest;

typedef enum HandlerResult {
        HANDLER_SUCCESS,
        HANDLER_WARNING, /* a success with a warning, as for a redirect to another host */
        HANDLER_FAILURE,
        HANDLER_ERROR,       /* the handler could not be run, so nothing is known about the container */
        HANDLER_INTERRUPTED, /* an error because the container runtime is unavailable */
} HandlerResult;

/* Called from the event loop, after the owner's handle was cleared. The text is never NULL and is at most
 * 10 KiB long. It may be the container's output, with any bytes but NUL. */
typedef void (*HandlerCallback)(void *userdata, HandlerResult result, const char *text);
