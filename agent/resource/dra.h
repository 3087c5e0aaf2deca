/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The provider for Dynamic Resource Allocation. It has each ResourceClaim prepared by its drivers while any
 * pod uses the claim, and unprepared after the last pod. Its state is a DraDrivers. */
#pragma once

#include "resource/dra-drivers.h"

extern const ResourceProvider dra_provider;

/* See resource_manager_missing_claim() and resource_manager_add_claim(). */
const PodResourceClaim *dra_missing_claim(const DeviceStore *store, const PodSpec *spec);
int dra_add_claim(DeviceStore *store, const PodSpec *spec, const PodResourceClaim *entry,
                  const json_t *object, Error *error);

/* Visits each prepared device of the claims that a container uses. */
typedef void (*DraDeviceVisitor)(void *userdata, const ContainerResourceClaim *use,
                                 const ClaimDriver *driver, const PreparedDevice *device);
void dra_for_each_device(const DeviceStore *store, const PodSpec *spec, const ContainerSpec *container,
                         DraDeviceVisitor visit, void *userdata);
