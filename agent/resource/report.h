/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists each device that the node knows of, with its health and who holds it, for "keelctl get devices".
 * Returns a new object with "items" (the devices) and "providers" (the device plugins and DRA drivers). */
#pragma once

#include "resource/device-plugins.h"
#include "resource/dra-drivers.h"

json_t *device_report(const DeviceCheckpoint *checkpoint, const DevicePlugins *plugins,
                      const DraDrivers *dra);
