/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One CertificateSigningRequest, from a new key to the certificate. */
#pragma once

#include "cluster/api.h"
#include "cluster/pki.h"

typedef struct Signing Signing;

/* Gets the certificate followed by its key, or else NULL and the reason. The Signing has been freed, and its
 * owner's handle cleared. */
typedef void (*SigningHandler)(void *userdata, const char *pem, const char *why);

/* It waits for as long as the request is pending. *handle must stay where it is. */
int signing_start(sd_event *event, Api *api, const Subject *subject, SigningHandler handler, void *userdata,
                  Signing **handle);
Signing *signing_free(Signing *signing);

/* Of the request in the cluster; NULL until there is one. */
const char *signing_name(const Signing *signing);
