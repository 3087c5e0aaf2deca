/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interface between the kinds of volume and the code that they share. To add a kind, write a file that
 * defines a VolumeOps, and add a row to volume_kinds in volumes.c. A kind whose files outlive the pod also
 * needs a StorageType, and cases in persistent-volume.c: in storage_of_volume() for a pod's own volume, and
 * in spec_fields, trim_spec() and type_of() for a PersistentVolume. CONTRIBUTING.md lists the changes
 * outside this folder. */
#pragma once

#include "pod-state/record.h"
#include "volume/persistent-volume.h"

/* The kubelet's names for the directories under POD/volumes and POD/plugins. */
#define PLUGIN_PREFIX "kubernetes.io~"
#define PLUGIN_EMPTY_DIR PLUGIN_PREFIX "empty-dir"
#define PLUGIN_LOCAL PLUGIN_PREFIX "local-volume"
#define PLUGIN_CSI PLUGIN_PREFIX "csi"
#define PLUGIN_ISCSI PLUGIN_PREFIX "iscsi"
#define PLUGIN_FC PLUGIN_PREFIX "fc"

/* Where one volume of a pod is on the host. It points into an arena, and never into the pod's spec. */
typedef struct VolumeLocation {
        const struct VolumeOps *ops;
        const char *plugin;          /* see VolumeKind */
        const char *name;            /* the volume's name; for a claim, that of its PersistentVolume */
        const char *path;            /* what containers mount, or the link to a block device */
        const char *state_directory; /* POD/plugins/PLUGIN/VOLUME, for marker files; may not exist */
        bool read_only;
        bool selinux_relabel; /* the runtime may relabel the volume's files */
        Storage storage;
} VolumeLocation;

/* What is needed to set one volume up. */
typedef struct VolumeSetup {
        const Volume *volume;
        VolumeLocation location;
        int64_t tmpfs_bytes; /* the size, if the volume is a tmpfs */
        bool is_in_use;      /* see volume_is_in_use() */

        /* Filled in by volumes_set_up(), for the metrics. */
        bool was_tried, has_failed;
        usec_t duration;
} VolumeSetup;

/* The functions may block, and run on a helper thread. Each can be repeated. */
typedef struct VolumeOps {
        bool uses_storage_path; /* containers mount Storage.path, and not POD/volumes/PLUGIN/NAME */
        bool read_only;         /* whatever the pod asks for */
        bool selinux_relabel;   /* unless the pod or the PersistentVolume makes the volume read-only */

        /* Creates and mounts the volume. Leaves alone what keelet or a kubelet has already set up. NULL for
         * an image volume, and for one with storage_is_staged(). */
        int (*set_up)(const PodRecord *record, const VolumeSetup *setup, Error *error);
        /* Runs before each container that mounts the volume is created. May be NULL. */
        int (*check)(const VolumeLocation *location, Error *error);
        /* Unmounts POD/volumes/PLUGIN/NAME, and deletes no data. It gets only the path, since a kubelet may
         * have made a volume that keelet has no spec for. NULL if the kind mounts nothing. */
        int (*tear_down)(const char *path, Error *error);
        /* The same for POD/volumeDevices/PLUGIN/NAME. NULL if the kind has no block devices. */
        int (*unmap)(const char *link, Error *error);
} VolumeOps;
