/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The directories of volumes, in the kubelet's layout. All but the first are slow: run them as Work. */
#pragma once

#include "pod/record.h"

char *volume_host_path(Arena *arena, const PodRecord *record, const Volume *volume);

/* Where a volume is on the node, and what it asks of those who mount it. */
typedef struct VolumePlace {
        const char *name; /* in the pod's directory: for a claim, that of its PersistentVolume */
        const char *path;
        bool read_only;
        bool is_managed; /* its files may be relabelled */
} VolumePlace;

/* The place is in the arena. */
int volume_locate(Arena *arena, const PodRecord *record, const Volume *volume, VolumePlace *ret,
                  Error *error);

/* memory_bytes gives the size of each volume that is in memory. */
int volumes_prepare(const PodRecord *record, const int64_t *memory_bytes, Error *error);

/* Lets go of the volumes in memory, which are freed when their last container is gone. */
int volumes_unmount(const PodRecord *record, Error *error);

/* These two never delete through a mount. The first leaves the containers' termination messages. */
int volumes_remove(const PodRecord *record, Error *error);
int pod_directory_remove(const PodRecord *record, Error *error);
