/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fetches staticPodURL every httpCheckFrequency. The URL and the headers may hold secrets, so nothing that
 * comes from here quotes them. */
#pragma once

#include "base/timer.h"
#include "config/config.h"
#include "document/document.h"

typedef struct UrlPoller UrlPoller;

/* Gets either the whole body of an answer with status 200, or why there is none. Must not free
 * the poller. */
typedef void (*UrlHandler)(void *userdata, const Text *body, const char *failure);

/* Copies what it needs of the configuration. The first fetch starts on the loop's next turn. Logs
 * a failure. */
int url_poller_new(sd_event *event, const Config *config, UrlHandler handler, void *userdata,
                   UrlPoller **ret);
UrlPoller *url_poller_free(UrlPoller *poller);

/* The URL's scheme, host, port and path. NULL for NULL. */
const char *url_poller_name(const UrlPoller *poller);
