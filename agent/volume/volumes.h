/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides which of a pod's volumes are needed, finds them in the kubelet's directory layout, and sets them
 * up. kind.h says how to add a kind of volume. */
#pragma once

#include "node/machine.h"
#include "pod-state/state.h"
#include "volume/kind.h"

/* Which volumes a VolumeOps handles, and in which directory. */
typedef struct VolumeKind {
        const VolumeOps *ops;
        const char *plugin;       /* the directory under POD/volumes and POD/plugins */
        StorageType storage_type; /* for storage that outlives the pod, named by the pod or by a claim */
        VolumeType volume_type;   /* only with STORAGE_NONE */
} VolumeKind;

/* In the order of tear-down. Ends with a zeroed row. */
extern const VolumeKind volume_kinds[];

/* Fails for a claim whose PersistentVolume has not been read, or cannot be mounted. */
int volume_locate(Arena *arena, const PodRecord *record, const Volume *volume, VolumeLocation *ret,
                  Error *error);
/* The path of an emptyDir, or of a volume with volume_has_content(). NULL when out of memory. */
char *volume_host_path(Arena *arena, const PodRecord *record, const Volume *volume);
/* The supplemental group that the volume's PersistentVolume gives the pod's containers. Sets
 * arena->exhausted when out of memory. */
OptionalInt volume_group(Arena *arena, const PodRecord *record, const Volume *volume);

/* VolumeLocation.name, without the cost of locating the volume. NULL for a claim that has not been read. */
const char *volume_location_name(const PodRecord *record, const Volume *volume);

/* Whether the container names the volume in its volumeMounts or its volumeDevices. */
bool container_mounts_volume(const ContainerSpec *container, const Volume *volume);
/* Whether a container that is not ephemeral mounts the volume, so that the whole pod waits for it. */
bool volume_is_required(const PodSpec *spec, const Volume *volume);
/* Makes an ephemeral container wait for its volumes, if it mounts any that the pod does not require. */
void container_await_volumes(const PodSpec *spec, ContainerState *container);
/* Whether any container mounts the volume. Ephemeral containers that still wait for their volumes are
 * ignored, except for "added", which may be NULL. */
bool volume_is_wanted(const PodState *pod, const ContainerState *added, const Volume *volume);
/* Whether the sandbox runs and a container was created with the volume, so first-use checks are skipped. */
bool volume_is_in_use(const PodState *pod, const Volume *volume);

typedef ARRAY(VolumeSetup) VolumeSetups;

/* Returns a VolumeSetup for each volume that is wanted. They point into the arena and the spec. No I/O. */
int volumes_plan(Arena *arena, const PodRecord *record, const PodState *pod, const ContainerState *added,
                 const Config *config, const Machine *machine, VolumeSetups *ret, Error *error);
/* Creates the pod's directory and sets up each volume. Blocks, so run it on a helper thread. */
int volumes_set_up(const PodRecord *record, const VolumeSetups *setups, Error *error);
