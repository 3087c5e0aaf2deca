/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is done with an iSCSI or Fibre Channel volume once for the whole node. The functions block, and each
 * can be repeated. Only one may run at a time for a volume. */
#pragma once

#include "api/data-object.h"
#include "base/file.h"
#include "scsi/directory.h"
#include "volume/persistent-volume.h"

/* Finds the device and, unless the volume is a raw block one, mounts it on the directory. The name is that
 * of the PersistentVolume or of the pod's volume. The Secret is for CHAP, and may be NULL. */
int scsi_volume_stage(const ScsiVolume *volume, const Storage *storage, const char *name, bool read_only,
                      const DataObject *secret, Error *error);
/* Fails while anything still uses the device. */
int scsi_volume_unstage(const ScsiVolume *volume, Error *error);

/* The path of a staged volume's device: its multipath map, or else its first disk. */
int scsi_volume_find_device(const ScsiVolume *volume, const ScsiSource *source, FilePath *ret, Error *error);
