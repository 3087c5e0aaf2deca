/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PersistentVolumes, and the claims through which pods use them. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"

typedef enum StorageType {
        STORAGE_NONE,
        STORAGE_HOST_PATH,
        STORAGE_LOCAL,
        STORAGE_NFS,
} StorageType;

/* Files that outlive a pod: a PersistentVolume, or what a pod's own hostPath or nfs volume names. */
typedef struct Storage {
        StorageType type;
        const char *name, *path, *server;
        HostPathType host_path_type;
        bool read_only;
        StringList mount_options; /* one each, however they were written */
        Placement placement;
        OptionalInt group; /* which the containers of its pods join */
} Storage;

/* Its type is STORAGE_NONE for any other volume. It points into the volume. */
Storage storage_of_volume(const Volume *volume);

/* -EOPNOTSUPP for a kind that keelet cannot mount. */
int persistent_volume_decode(Arena *arena, const json_t *object, Storage *ret, Error *error);

/* As much of the object as decoding needs. */
json_t *persistent_volume_trim(const json_t *object);

/* Whether the PersistentVolume is bound to the claim in its turn. */
int persistent_volume_check_binding(const json_t *object, const json_t *claim, Error *error);

/* The PersistentVolume that a claim is bound to, or NULL. It is safe in a path. */
const char *claim_volume_name(const json_t *claim);

/* Whether a pod may use the claim for this volume. One that has it in use may keep a claim that is being
 * deleted. */
int claim_check(const json_t *claim, const PodSpec *spec, const Volume *volume, bool is_in_use,
                Error *error);
