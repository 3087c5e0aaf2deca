/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Selects which of a device plugin's devices a container gets. No I/O.
 *
 * "health" maps each device id to whether it is healthy. A set of ids is a JSON object too, whose values
 * mean nothing: jansson's objects are hash tables that keep their order, and a plugin that hands out memory
 * may list tens of thousands of devices. */
#pragma once

#include "api/pod/spec.h"
#include "base/cpuset.h"
#include "resource/checkpoint.h"

/* The set of healthy devices that no pod holds, apart from the ignored pod, which may be NULL. */
json_t *device_selection_free_ids(const DeviceCheckpoint *checkpoint, const PodDeviceInfo *ignored,
                                  const char *resource, const json_t *health);

/* The set of healthy devices that the init containers before this container have finished with. The
 * scheduler counts on their being used again. The pod may be NULL. */
json_t *device_selection_reusable_ids(const PodDeviceInfo *pod, const PodSpec *spec,
                                      const ContainerSpec *container, const char *resource,
                                      const json_t *health);

/* The ids of the NUMA nodes that a device is near. "numa_nodes" is a DevicePlugin's. */
CpuSet device_numa_nodes(const json_t *numa_nodes, const char *id);

/* If the free devices near these NUMA nodes are more than enough, narrows *free_ids to them. Otherwise adds
 * them all to the required ones. */
void device_selection_align(size_t count, const json_t *numa_nodes, const CpuSet *near, json_t *required,
                            json_t **free_ids);

/* An array of up to count ids: first the required ones, then the preferred ones that are free, then other
 * free ones. */
json_t *device_selection_pick(size_t count, const json_t *required, StringList preferred,
                              const json_t *free_ids);
