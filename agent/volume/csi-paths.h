/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The directories of CSI volumes, in the kubelet's layout. agent/csi fills them. */
#pragma once

#include "base/file.h"
#include "volume/kind.h"

/* What is in POD/volumes/PLUGIN_CSI/NAME. A volume's staging directory has such a data file too. */
#define CSI_TARGET "/mount"
#define CSI_DATA_FILE "/vol_data.json"

/* Under the root directory. */
#define CSI_PLUGIN_DIR "/plugins/kubernetes.io/csi"
#define CSI_DEVICES_DIR CSI_PLUGIN_DIR "/volumeDevices"
/* In CSI_DEVICES_DIR/NAME: the directory with a raw block volume's data file. */
#define CSI_BLOCK_DATA "/data"

/* Whether the API would take the name, which makes it safe in a path. It may be NULL. */
bool csi_driver_name_is_valid(const char *name);

/* The directory that the node has for a volume. block_name is NULL unless it is a raw block volume. */
FilePath csi_volume_directory(const char *root_dir, const char *driver, const char *handle,
                              const char *block_name);

extern const VolumeOps csi_ops;

/* Reads the data file of a directory. Returns -EBADMSG unless it has a valid driverName and a volumeHandle.
 * Blocks. */
int csi_data_read(const char *directory, json_t **ret);

/* Removes such a directory, with its data file and the mount point in it, if that has a name. Fails, and
 * keeps the data file, if the mount point is still mounted or is not empty. Blocks. */
int csi_directory_remove(const char *directory, const char *mount_point, Error *error);
