/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a pod's volumes are wanted, and where they are in the kubelet's layout. */
#pragma once

#include "node/machine.h"
#include "pod-state/record.h"
#include "pod-state/state.h"
#include "volume/persistent-volume.h"

#define PLUGIN_PREFIX "kubernetes.io~"
#define PLUGIN_EMPTY_DIR PLUGIN_PREFIX "empty-dir"
#define PLUGIN_LOCAL PLUGIN_PREFIX "local-volume"
#define PLUGIN_NFS PLUGIN_PREFIX "nfs"

/* For the kinds that are the pod's own; else NULL. */
extern const char *const volume_plugin_names[VOLUME_UNSUPPORTED + 1];

/* For a volume that is the pod's own: an emptyDir, or one whose files the agent writes. */
char *volume_host_path(Arena *arena, const PodRecord *record, const Volume *volume);

bool container_mounts_volume(const ContainerSpec *container, const Volume *volume);

/* A container that is not ephemeral mounts it, so the whole pod waits for it. */
bool volume_is_essential(const PodSpec *spec, const Volume *volume);

/* Has an ephemeral container wait for its volumes, if any of them is not essential. */
void container_reset_volumes(const PodSpec *spec, ContainerState *container);

/* Whether it is set up once the pod's files are ready, and those of the added container, which may be NULL.
 */
bool volume_is_wanted(const PodState *pod, const ContainerState *added, const Volume *volume);

/* The sandbox runs, and a container was given the volume. It is then past the checks for a first use. */
bool volume_is_in_use(const PodState *pod, const Volume *volume);

/* Where a volume is on the node, and what it asks of those who mount it. */
typedef struct VolumePlace {
        const char *name; /* in the pod's directory: for a claim, that of its PersistentVolume */
        const char *path;
        bool read_only;
        bool is_managed; /* its files may be relabelled */
        Storage storage;
} VolumePlace;

/* The name and the path are in the arena. The storage may point into the spec. */
int volume_locate(Arena *arena, const PodRecord *record, const Volume *volume, VolumePlace *ret,
                  Error *error);

/* The group that its PersistentVolume has the pod's containers join. The arena says if memory ran out. */
OptionalInt volume_group(Arena *arena, const PodRecord *record, const Volume *volume);

/* For an emptyDir on huge pages. */
int volume_page_bytes(const PodSpec *spec, const Volume *volume, int64_t *ret, Error *error);

typedef struct VolumeSetup {
        const Volume *volume;
        VolumePlace place;
        int64_t memory_bytes; /* should it be in memory */
        bool is_in_use;
} VolumeSetup;
typedef ARRAY(VolumeSetup) VolumeSetups;

/* One for each volume that is wanted. They point into the arena and the spec. */
int volumes_plan(Arena *arena, const PodRecord *record, const PodState *pod, const ContainerState *added,
                 const Config *config, const Machine *machine, VolumeSetups *ret, Error *error);
