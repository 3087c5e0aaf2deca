/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PersistentVolumes, and the claims through which pods use them. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"

typedef enum StorageType {
        STORAGE_NONE, /* the volume is deleted with its pod */
        STORAGE_HOST_PATH,
        STORAGE_LOCAL,
        STORAGE_NFS,
        STORAGE_CSI,
        STORAGE_ISCSI,
        STORAGE_FC,
} StorageType;

typedef enum AccessMode {
        ACCESS_READ_WRITE_ONCE,
        ACCESS_READ_ONLY_MANY,
        ACCESS_READ_WRITE_MANY,
        ACCESS_READ_WRITE_ONCE_POD,
} AccessMode;

typedef struct SecretReference {
        const char *namespace, *name; /* the name is NULL if there is no Secret */
} SecretReference;

/* What a PersistentVolume or an inline volume tells its CSI driver. */
typedef struct CsiSource {
        const char *driver, *fs_type;
        const char *handle; /* NULL for an inline volume */
        StringMap attributes;
        SecretReference stage_secret, publish_secret, expand_secret;
} CsiSource;

/* Storage that is not keelet's to delete: a PersistentVolume, or what a pod's own hostPath, nfs, iscsi,
 * fc or csi volume names. */
typedef struct Storage {
        StorageType type;
        const char *name; /* of the PersistentVolume; NULL without one */
        const char *path, *server;
        HostPathType host_path_type;
        CsiSource csi;
        const ScsiSource *scsi;
        SecretReference chap_secret; /* its namespace is NULL if it is the pod's */
        ARRAY(AccessMode) access_modes;
        bool read_only;
        bool is_block;            /* volumeMode is Block */
        StringList mount_options; /* split at commas, except for a CSI driver */
        Placement placement;
        OptionalInt group; /* a supplemental group for the containers that use it */
} Storage;

/* The storage of a hostPath, nfs, iscsi, fc or csi volume of a pod in this namespace, copied into the arena.
 * Any other volume gives STORAGE_NONE. */
Storage storage_of_volume(Arena *arena, const Volume *volume, const char *namespace);

/* Whether agent/csi sets the storage up, once for the node and then for each pod. */
static inline bool storage_is_staged(const Storage *storage) {
        return storage->type == STORAGE_CSI || storage->scsi;
}

bool storage_has_access_mode(const Storage *storage, AccessMode mode);

/* The result points into the arena. -EOPNOTSUPP for a kind that keelet cannot mount. */
int persistent_volume_decode(Arena *arena, const json_t *object, Storage *ret, Error *error);

/* Copies the fields that persistent_volume_decode() reads, for the pod's record. */
json_t *persistent_volume_trim(const json_t *object);

/* Fails unless the PersistentVolume's claimRef names this claim. */
int persistent_volume_check_binding(const json_t *object, const json_t *claim, Error *error);

/* The name of the PersistentVolume that a claim is bound to, or NULL. The name is safe to use in a path. */
const char *claim_volume_name(const json_t *claim);

/* Fails unless the pod may use the claim for this volume. A pod that already uses the claim may keep it
 * while the claim is being deleted. */
int claim_check(const json_t *claim, const PodSpec *spec, const Volume *volume, bool is_in_use,
                Error *error);
