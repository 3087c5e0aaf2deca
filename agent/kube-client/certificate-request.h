/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Obtains one certificate: makes a key, creates a CertificateSigningRequest, and watches it until it is
 * issued or denied. */
#pragma once

#include "kube-client/client.h"
#include "kube-client/pki.h"

typedef struct CertificateRequest CertificateRequest;

/* Gets the certificate followed by its key, or else NULL and the reason. By then the request has been freed,
 * and its owner's handle cleared. */
typedef void (*CertificateRequestHandler)(void *userdata, const char *pem, const char *why);

/* Waits without a deadline while the request is pending. *handle must not move in memory. */
int certificate_request_start(sd_event *event, ApiClient *api, const CertificateSubject *subject,
                              CertificateRequestHandler handler, void *userdata,
                              CertificateRequest **handle);
CertificateRequest *certificate_request_free(CertificateRequest *request);

/* The name of the CertificateSigningRequest; NULL until the API server has created it. Takes NULL. */
const char *certificate_request_name(const CertificateRequest *request);
