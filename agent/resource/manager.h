/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The resource manager, which gives pods the node's CPUs, NUMA nodes, devices and user ids through the
 * resource providers. Nothing here blocks. A pod that has to wait calls again whenever on_change has been
 * called. */
#pragma once

#include "base/id-range.h"
#include "grpc/client.h"
#include "resource/provider.h"

typedef struct ResourceManager ResourceManager;

/* Device plugins have this path built in, so it does not follow --root-dir. */
#define DEVICE_PLUGIN_DIR "/var/lib/kubelet/device-plugins"

/* on_change is called from the event loop. A directory that cannot be used is only logged. The manager adds
 * handlers to the registry, so the two must be freed together. */
int resource_manager_new(const Node *node, PluginRegistry *registry, const ResourcePaths *paths,
                         Callback on_change, void *userdata, ResourceManager **ret);
ResourceManager *resource_manager_free(ResourceManager *manager);

/* A pod calls the following in this order. */

/* The first entry of the pod's resourceClaims that has not been added yet, or NULL. */
const PodResourceClaim *resource_manager_missing_claim(const ResourceManager *manager, const PodSpec *spec);
/* Records that the pod uses a ResourceClaim, given as its API object, or as NULL for an entry that needs
 * none. Fails if the pod may not use the claim, or not yet. */
int resource_manager_add_claim(ResourceManager *manager, const PodSpec *spec, const PodResourceClaim *entry,
                               const json_t *claim, Error *error);

/* Has each provider in turn prepare the pod's resources. */
Progress resource_manager_prepare(ResourceManager *manager, PodSpec *spec, PrepareStatus *status);

/* The ids of a prepared pod's user namespace. The range is empty if it has none. */
IdRange resource_manager_host_ids(const ResourceManager *manager, const char *pod_uid);

/* Whether the pod must be prepared again, because the container has a limit without devices. That happens
 * when the resource's first plugin registers after the pod was prepared. */
bool resource_manager_lacks_allocation(const ResourceManager *manager, const PodSpec *spec,
                                       const ContainerSpec *container);

/* What the providers add to the container's CRI request; see resource/edits.h. The result is a deep copy,
 * which a helper thread may change. */
json_t *resource_manager_container_edits(const ResourceManager *manager, const PodSpec *spec,
                                         const ContainerSpec *container);

/* Calls PreStartContainer on the container's next device plugin that requires it, and returns 1; or returns
 * 0 when none is left. Start with *cursor at 0. */
int resource_manager_pre_start(const ResourceManager *manager, const PodSpec *spec,
                               const ContainerSpec *container, size_t *cursor, GrpcHandler handler,
                               void *userdata, GrpcCall **handle, Error *error);

/* The container's allocatedResourcesStatus, or NULL if it has no devices. */
json_t *resource_manager_health_status(const ResourceManager *manager, const PodSpec *spec,
                                       const ContainerSpec *container);

/* Only for a pod of which nothing runs. Done once each ResourceClaim that the pod was the last to use is
 * unprepared. */
Progress resource_manager_release(ResourceManager *manager, const char *pod_uid, Error *error);

/* The rest is for the node as a whole. */

/* Whether the pod holds anything, or is still releasing it. */
bool resource_manager_has_pod(const ResourceManager *manager, const char *pod_uid);

/* Releases what is held by pods that are no longer on the node. */
void resource_manager_release_orphans(ResourceManager *manager, PodPredicate is_present, void *userdata);

/* Adds each device plugin's extended resource to a list: for the node's capacity with all its devices, or
 * for allocatable with only the healthy ones. */
void resource_manager_add_resources(const ResourceManager *manager, Arena *arena, bool only_healthy,
                                    ResourceList *list);

/* The monotonic time since which a DRA driver is not registered, or USEC_INFINITY while it is. With a NULL
 * name, when any driver last went. Never earlier than the agent's start. */
usec_t resource_manager_driver_absent_since(const ResourceManager *manager, const char *name);

TopologyManager *resource_manager_topology(const ResourceManager *manager);
const DevicePlugins *resource_manager_device_plugins(const ResourceManager *manager);

/* The body of the control socket's /v1/devices. */
json_t *resource_manager_report(const ResourceManager *manager);
