/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the requests to a driver, with the arguments that the kubelet would give. No I/O. Each result is in
 * the arena and points into the operation. NULL when out of memory. */
#pragma once

#include "csi/operation.h"

Csi__NodeStageVolumeRequest *csi_stage_request(Arena *arena, const CsiOperation *operation);
Csi__NodePublishVolumeRequest *csi_publish_request(Arena *arena, const CsiOperation *operation);
Csi__NodeExpandVolumeRequest *csi_expand_request(Arena *arena, const CsiOperation *operation);
Csi__VolumePathRequest *csi_path_request(Arena *arena, const CsiVolume *volume, const char *path);
