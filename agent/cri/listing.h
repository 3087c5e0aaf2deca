/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists the runtime's sandboxes and containers: one pod's, or all. */
#pragma once

#include "cri/container.h"
#include "cri/cri.h"

typedef struct RuntimeListCall RuntimeListCall;

typedef struct RuntimeListing {
        const char *failure;   /* NULL on success */
        RuntimeContainers all; /* the sandboxes, and then the containers */
        const Cri__ListPodSandboxResponse *sandboxes;
} RuntimeListing;

/* Called after *handle was cleared. The result is valid only during the call. */
typedef void (*RuntimeListHandler)(void *userdata, const RuntimeListing *result);

/* Lists the pod with this UID, which must outlive the call, or all pods for NULL. */
int runtime_list_start(GrpcChannel *channel, const char *uid, RuntimeListHandler handler, void *userdata,
                       RuntimeListCall **handle);
RuntimeListCall *runtime_list_cancel(RuntimeListCall *list_call);

RunState run_state_from_cri(Cri__ContainerState state);
