/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a probe or a lifecycle hook does. */
#pragma once

#include "api/schema.h"

typedef enum HandlerType {
        HANDLER_NONE,
        HANDLER_EXEC,
        HANDLER_HTTP,
        HANDLER_TCP,
        HANDLER_GRPC,  /* probes only */
        HANDLER_SLEEP, /* hooks only */
} HandlerType;

typedef struct Handler {
        HandlerType type;
        unsigned n_types; /* how many actions were written; valid only if 1 */

        StringList command;

        const char *host; /* NULL for the pod's address */
        int64_t port;     /* 0 if port_name is not the name of one of the container's ports */
        const char *port_name;
        const char *path;
        bool is_https;
        StringMap headers; /* a name may repeat */
        const char *service;

        int64_t sleep_seconds;
} Handler;

typedef enum ProbeKind {
        PROBE_STARTUP,
        PROBE_LIVENESS,
        PROBE_READINESS,
        PROBE_KIND_COUNT,
} ProbeKind;

/* The handler's type is HANDLER_NONE if the container has no such probe. */
typedef struct ProbeSpec {
        Handler handler;
        int64_t initial_delay_seconds, timeout_seconds, period_seconds;
        int64_t success_threshold, failure_threshold;
        OptionalInt grace_seconds;
} ProbeSpec;
