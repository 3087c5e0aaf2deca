/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The periodic check of disks, PIDs, logs, images and pods' storage limits. It sets the node's DiskPressure
 * and PIDPressure conditions, reclaims disk space, and evicts pods. */
#pragma once

#include "eviction/disk/context.h"

typedef struct Housekeeper Housekeeper;

/* Everything that the context points to must outlive the housekeeper. */
int housekeeper_new(const HousekeeperContext *context, Housekeeper **ret);
Housekeeper *housekeeper_free(Housekeeper *keeper);

/* Checks everything at once. Call it when the configuration has changed. */
void housekeeper_check_soon(Housekeeper *keeper);

/* The last observation of each signal, for "keelctl status". NULL when out of memory. */
json_t *housekeeper_status(const Housekeeper *keeper);
