/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the runtime's streaming server to switch protocols, with a client's own headers. */
#pragma once

#include "http/tunnel.h"

typedef struct Upgrade Upgrade;

typedef struct UpgradeResult {
        int status;          /* HTTP's, or 0 if there was no answer */
        const char *message; /* unless the status is 101 */
        HttpHeaders headers; /* those that belong to the new protocol */
        int fd;              /* for the handler to take over; else it is closed */
} UpgradeResult;

typedef void (*UpgradeHandler)(void *userdata, UpgradeResult *result);

/* The handler is called once, and must free the Upgrade. -EPROTONOSUPPORT for a URL that is not plain HTTP
 * to an IP address. */
int upgrade_start(const char *url, HttpRequest *request, const char *method, UpgradeHandler handler,
                  void *userdata, Upgrade **ret);
Upgrade *upgrade_free(Upgrade *upgrade);
