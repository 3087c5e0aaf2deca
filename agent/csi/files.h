/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that say what is staged and published. They are the kubelet's, so that either agent can take
 * down what the other set up. Each is written before the driver is called, and removed after the driver has
 * undone its work. A mount point is removed only if it is empty. */
#pragma once

#include "base/file.h"
#include "csi/table.h"

FilePath csi_staging_path(const CsiVolume *volume);
FilePath csi_target_path(const Publication *publication);
/* The directory that has the target or is the target, or for a raw block volume the link to the device. */
FilePath csi_path_in_pod(const Publication *publication);
/* The directory that has a raw block volume's targets, and the one that has its device mounts. Each entry is
 * named by a pod's UID. */
FilePath csi_block_targets_directory(const CsiVolume *volume);
FilePath csi_device_mounts_directory(const CsiVolume *volume);
/* For a raw block volume: see block_device_hold(). */
FilePath csi_device_mount_path(const Publication *publication);

/* The name of the volume's VolumeAttachment. */
FieldPath csi_attachment_name(const CsiVolume *volume, const char *node_name);
/* The handle that the kubelet makes up for a pod's inline volume. */
FieldPath csi_inline_handle(const char *pod_uid, const char *volume_name);

/* The rest block on the disk. Each can be repeated. */

/* A raw block volume has files even if its driver does not stage. */
int csi_staging_prepare(const CsiVolume *volume, const char *node_name, bool is_staged, Error *error);
/* Fails if the volume is mounted for a pod that the table does not show. */
int csi_staging_check_unused(const CsiVolume *volume, Error *error);
int csi_staging_remove(const CsiVolume *volume, Error *error);

int csi_target_prepare(const Publication *publication, const char *node_name, Error *error);
/* Takes down what keelet has mounted from the target: subpaths, or a raw block device. */
int csi_target_release(const Publication *publication, Error *error);
int csi_target_remove(const Publication *publication, Error *error);
