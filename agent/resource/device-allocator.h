/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The provider for device plugins, which serve a container's limits on extended resources. It first selects
 * the devices for all of a pod's containers, and then calls Allocate for each container and resource. */
#pragma once

#include "resource/device-plugins.h"

/* The provider's state. */
typedef struct DeviceAllocator {
        DevicePlugins plugins;
        const TopologyManager *topology;
        TAILQ_HEAD(, PendingPod) pending; /* in the order in which they asked, and are served */
} DeviceAllocator;

extern const ResourceProvider device_plugin_provider;

/* See resource_manager_lacks_allocation() and resource_manager_pre_start(). */
bool device_allocator_lacks_allocation(const DeviceAllocator *allocator, const PodSpec *spec,
                                       const ContainerSpec *container);
int device_allocator_pre_start(const DeviceAllocator *allocator, const PodSpec *spec,
                               const ContainerSpec *container, size_t *cursor, GrpcHandler handler,
                               void *userdata, GrpcCall **handle, Error *error);
