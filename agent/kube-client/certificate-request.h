/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One CertificateSigningRequest, from a new key to the certificate. */
#pragma once

#include "kube-client/client.h"
#include "kube-client/pki.h"

typedef struct CertificateRequest CertificateRequest;

/* Gets the certificate followed by its key, or else NULL and the reason. The Signing has been freed, and its
 * owner's handle cleared. */
typedef void (*CertificateRequestHandler)(void *userdata, const char *pem, const char *why);

/* It waits for as long as the request is pending. *handle must stay where it is. */
int certificate_request_start(sd_event *event, ApiClient *api, const Subject *subject,
                              CertificateRequestHandler handler, void *userdata,
                              CertificateRequest **handle);
CertificateRequest *certificate_request_free(CertificateRequest *signing);

/* Of the request in the cluster; NULL until there is one. */
const char *certificate_request_name(const CertificateRequest *signing);
