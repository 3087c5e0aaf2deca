/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libcurl's multi interface on sd-event. */
#pragma once

#include "base/libcurl.h"
#include "base/timer.h"

/* Called with a finished transfer's CURLOPT_PRIVATE. The handler must not free the CurlLoop. */
typedef void (*CurlDoneHandler)(void *private, CURLcode code);

typedef struct CurlLoop {
        CURLM *multi; /* for adding and removing transfers, and for options */
        CurlDoneHandler on_done;
        Timer timer;
        ARRAY(sd_event_source *) sockets;
} CurlLoop;

/* libcurl must be loaded. The loop must not move in memory. It needs curl_loop_done() even after
 * a failure. */
int curl_loop_init(CurlLoop *loop, sd_event *event, CurlDoneHandler on_done);
/* Closes the connections and zeroes the loop, which may be zeroed already. Remove all transfers first. */
void curl_loop_done(CurlLoop *loop);

/* Makes libcurl read from every socket now, without waiting for the event loop to report data. */
void curl_loop_drain(CurlLoop *loop);
