/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists the ConfigMaps, Secrets, service account tokens and certificates that a pod refers to. */
#pragma once

#include "api/pod/spec.h"

/* Any callback may be NULL. The path is the field's, and lasts only for the call. */
typedef struct ReferenceVisitor {
        void (*object)(void *userdata, const ObjectRef *ref, const char *path);
        void (*token)(void *userdata, const TokenRequest *request, const char *path);
        void *userdata;
        void (*certificates)(void *userdata,
                             const char *path); /* a clusterTrustBundle or a podCertificate */
} ReferenceVisitor;

/* Calls back for each reference that the pod makes, repeats included. Invalid names are left out, so those
 * reported are safe in a URL. A pod that wants a token has a refusal unless its service account's name is
 * valid too. */
void pod_visit_references(const PodSpec *spec, const ReferenceVisitor *visitor);
