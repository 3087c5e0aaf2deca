/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads which devices a kubelet gave to pods, so that after a change of agent no device is given away twice,
 * and no ResourceClaim stays prepared. */
#pragma once

#include "resource/store.h"

/* Imports each of the kubelet's two checkpoints, unless keelet's own is newer. One that cannot be read is
 * only logged. */
int kubelet_checkpoint_import(DeviceStore *store, const ResourcePaths *paths);
