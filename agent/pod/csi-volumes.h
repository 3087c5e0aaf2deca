/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows a pod's CSI, iSCSI and Fibre Channel volumes, which agent/csi sets up and takes down while the pod
 * takes its other steps. */
#pragma once

#include "pod/pod.h"
#include "volume/volumes.h"

/* Asks for those of the volumes that have storage_is_staged(). */
int pod_want_csi_volumes(Pod *pod, const VolumeSetups *setups, Error *error);

/* Brings the pod's state in line with its volumes. Call it before planning. Returns when to call
 * it again. */
usec_t pod_sync_csi_volumes(Pod *pod);
