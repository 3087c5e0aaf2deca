/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the device plugins' devices by NUMA node, for the topology manager's hints. */
#pragma once

#include "resource/device-plugins.h"
#include "topology/admit.h"

/* Lists the capacity of each resource that the pod asks for, in the arena. Is done only once the pod's
 * plugins are connected and have enough devices for it. */
Progress device_capacity_read(Arena *arena, const DevicePlugins *plugins, const Topology *topology,
                              const PodSpec *spec, DeviceCapacityList *ret, Error *error);

/* Whether the pod is still to be given devices of a resource in the list. */
bool pod_awaits_devices_from(const DevicePlugins *plugins, const PodSpec *spec, DeviceCapacityList list);
