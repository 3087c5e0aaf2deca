/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A volume's directory, which names.h describes. It exists from before anything is mounted until the
 * volume's disks are removed. The functions block. */
#pragma once

#include "api/pod/scsi.h"

typedef struct ScsiVolume {
        ScsiKind kind;
        const char *handle, *directory;
} ScsiVolume;

/* The handles of the volumes that have a directory in ROOT/plugins/PLUGIN. Touches none of those. */
int scsi_list_handles(Arena *arena, ScsiKind kind, const char *plugin_directory, StringList *ret);

/* Deletes only the data file, and so fails if the directory has anything else. */
int scsi_directory_remove(const ScsiVolume *volume, Error *error);

int scsi_directory_make(const ScsiVolume *volume, Error *error);
/* Removes the directory and makes it again, with its data file. A container that mounts the node's root
 * privately has a copy of each mount that was there when it started, and the kernel drops such a copy only
 * when its mount point is removed. */
int scsi_directory_replace(const ScsiVolume *volume, Error *error);
