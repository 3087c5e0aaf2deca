/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What watches and tests need of the API client, beyond api.h. */
#pragma once

#include "kube-client/client.h"

typedef struct ApiTiming {
        usec_t patience;     /* for a call that makes no progress */
        usec_t pause;        /* the least time between repeats of what fails while the client is up */
        usec_t pause_max;    /* for Retry-After */
        usec_t retry_first;  /* of every back-off */
        usec_t retry_absent; /* the limit while the server is away */
        usec_t retry_max;    /* the limit otherwise */
        usec_t settled;      /* a state that lasts this long is no accident */
        usec_t token_age;
        usec_t watch_min; /* a watch asks for between this and twice this */
} ApiTiming;

/* Tests change it. */
ApiTiming *api_timing(ApiClient *api);

/* How often the client has come up. */
unsigned api_generation(const ApiClient *api);

/* Decodes JSON as the server writes it. NULL unless it is an object. */
json_t *api_decode(const char *text, size_t size);

typedef struct ApiOutcome {
        ApiReply reply;
        json_t *body;    /* reply.body, which the handler may change */
        bool unusable;   /* interrupted because the answer was too large, or not JSON */
        usec_t duration; /* since the server began an answer of success */
} ApiOutcome;

/* A GET. */
typedef struct ApiFetch {
        const char *path;
        usec_t not_before; /* monotonic; void once the client comes up anew */

        /* If set, an answer of success comes here instead of in the body, and should end within lifetime.
         * Returning false ends it. It must not cancel its own call. */
        bool (*on_line)(void *userdata, const char *line, size_t size);
        usec_t lifetime;

        void (*on_end)(void *userdata, const ApiOutcome *outcome);
} ApiFetch;

/* Otherwise as api_call(). */
int api_fetch(ApiClient *api, const ApiFetch *fetch, void *userdata, ApiCall **handle);
