/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a pod needs from an API server before it can have its variables, files and images. */
#pragma once

#include "api/pod/spec.h"

/* Either callback may be NULL. The path is the field's, and lasts only for the call. */
typedef struct ReferenceVisitor {
        void (*object)(void *userdata, const ObjectRef *ref, const char *path);
        void (*token)(void *userdata, const TokenRequest *request, const char *path);
        void *userdata;
} ReferenceVisitor;

/* Calls back for each reference that the pod makes, repeats included. A name that no object can have is left
 * out, so those reported are safe in a URL. A pod that wants a token has a refusal unless the name of its
 * service account is safe too. */
void pod_visit_references(const PodSpec *spec, const ReferenceVisitor *visitor);
