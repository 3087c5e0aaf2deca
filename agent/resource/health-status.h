/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The health of a container's devices, for its status. */
#pragma once
#include "resource/device-plugins.h"
#include "resource/dra.h"

/* The container's allocatedResourcesStatus, or NULL if it has no devices. */
json_t *allocated_resources_status(const DevicePlugins *plugins, const DraDrivers *drivers,
                                   const PodSpec *spec, const ContainerSpec *container);
