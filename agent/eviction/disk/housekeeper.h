/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The periodic check of disks, process ids, logs, images and pods' storage limits, as docs/storage.md
 * describes it. */
#pragma once

#include "eviction/disk/context.h"

typedef struct Housekeeper Housekeeper;

/* What the context points to must outlive it. */
int housekeeper_new(const HousekeeperContext *context, Housekeeper **ret);
Housekeeper *housekeeper_free(Housekeeper *keeper);

/* For when the configuration has changed. */
void housekeeper_check_soon(Housekeeper *keeper);

/* The last readings. NULL when out of memory. */
json_t *housekeeper_status(const Housekeeper *keeper);
