/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pod resources API, from which Multus and monitoring agents learn which container holds which devices,
 * CPUs and memory. */
#pragma once

#include "grpc/server.h"
#include "pod-state/view.h"
#include "resource/manager.h"

typedef struct PodResourcesServer {
        const PodList *pods;
        const ResourceManager *resources;
        GrpcServer *grpc;
} PodResourcesServer;

/* Listens on pod-resources/kubelet.sock in the root directory. A failure is only logged. The server must not
 * move in memory. */
void pod_resources_listen(PodResourcesServer *server, const NodeView *view,
                          const ResourceManager *resources);
void pod_resources_done(PodResourcesServer *server);
