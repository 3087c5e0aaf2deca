/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Obtains the node's first client certificate with the bootstrap kubeconfig, and rotates the client and
 * serving certificates. What is due is worked out from the files, so an operator may replace those. */
#pragma once

#include "cluster/context.h"
#include "kube-client/certificate-request.h"

/* The rotation of one certificate. */
typedef struct Rotation {
        struct Certificates *owner;
        CertificateType type;
        CertificateRequest *request;
        char *unsaved;  /* a certificate that was issued and is not in use yet */
        bool is_stored; /* "unsaved" is on the disk, but the kubeconfig is not written yet */
        char *problem;
        Digest names; /* of those that a serving certificate needed at the last check */
        Backoff backoff;
        uint64_t n_failures;            /* failed attempts to obtain or store a certificate */
        usec_t obtained_at, expires_at; /* realtime; 0 if unknown */
} Rotation;

typedef struct Certificates {
        ClusterContext *cluster;
        Timer timer;
        unsigned jitter;
        ApiClient *bootstrap; /* while the node has no credential of its own */
        Rotation rotations[CERTIFICATE_TYPE_COUNT];
} Certificates;

int certificates_init(Certificates *certificates, ClusterContext *cluster);
void certificates_done(Certificates *certificates);
void certificates_check_soon(Certificates *certificates);

/* Why the node has no client certificate, as a JSON string. NULL if nothing is wrong. */
json_t *certificates_problem(const Certificates *certificates);
