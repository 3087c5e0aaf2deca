/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libcurl's multi interface on sd-event. */
#pragma once

#include <curl/curl.h>

#include "base/timer.h"

/* Gets the transfer's CURLOPT_PRIVATE. It must not free the loop. */
typedef void (*CurlDoneHandler)(void *private, CURLcode code);

typedef struct CurlLoop {
        CURLM *multi; /* for adding and removing transfers, and for options */
        CurlDoneHandler on_done;
        Timer timer;
        ARRAY(sd_event_source *) sockets;
} CurlLoop;

/* The loop must not move in memory. It needs curl_loop_done() even after a failure. */
int curl_loop_init(CurlLoop *loop, sd_event *event, CurlDoneHandler on_done);
/* Closes its connections. All transfers must have been removed. Leaves it zeroed, and takes it so. */
void curl_loop_done(CurlLoop *loop);

/* Has libcurl read from each socket, whether or not anything has come. */
void curl_loop_drain(CurlLoop *loop);
