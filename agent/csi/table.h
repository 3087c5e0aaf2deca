/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's table of CSI volumes. A CsiVolume is staged once for the node, and has a Publication for each
 * pod that uses it. iSCSI and Fibre Channel volumes have the same life, so they are here too, as in-tree
 * volumes for which keelet does the driver's work. Nothing here does I/O. Times are monotonic. */
#pragma once

#include "base/backoff.h"
#include "csi/protocol.h"
#include "volume/kind.h"

#define CSI_UNIQUE_NAME_PREFIX "kubernetes.io/csi/"

/* Whether a volume is staged, or published for one pod. */
typedef enum MountState {
        MOUNT_ABSENT,
        MOUNT_UNCERTAIN, /* it may be: set it up again before use, and take it down at the end */
        MOUNT_READY,
} MountState;

typedef enum CsiAction {
        CSI_WAIT,
        CSI_STAGE,
        CSI_PUBLISH,
        CSI_EXPAND, /* compare the claim with its PersistentVolume, and call the driver if that is larger */
        CSI_READ_STATS,
        CSI_UNPUBLISH,
        CSI_UNSTAGE,
        CSI_ACTION_COUNT,
} CsiAction;

/* The last failure of an action, until one succeeds. A zeroed CsiFailure stands for none. */
typedef struct CsiFailure {
        CsiAction action;
        const char *call; /* a static string: the driver's method, or what else failed */
        char *message;
        Backoff retry;
} CsiFailure;

/* How a pod wants a volume. It is not replaced while an operation runs on the volume. */
typedef struct VolumeToMount {
        PodSpec *spec;
        Arena arena;
        Storage storage;
        const char *claim_name; /* NULL for an inline volume */
        bool read_only;
} VolumeToMount;

typedef enum PublicationIntent {
        PUBLICATION_FOUND, /* on the disk; it stays as it is until its pod or the lack of one decides */
        PUBLICATION_WANTED,
        PUBLICATION_RELEASED,
} PublicationIntent;

typedef struct Publication {
        TAILQ_ENTRY(Publication) publications;
        struct CsiVolume *volume;
        char *pod_uid, *pod_directory;
        char *name; /* of the PersistentVolume, or of an inline volume */

        PublicationIntent intent;
        VolumeToMount *use; /* NULL unless the pod has wanted it since keelet started */
        bool is_in_use;     /* a container of the running pod was created with it */
        MountState state;
        bool was_mounted;  /* its target was a mount point when it was published or found */
        bool lost_mount;   /* that mount has gone, and has not come back */
        bool is_expanding; /* the pod waits for the first check of the volume's size */
        usec_t published_at;
        CsiFailure failure;

        json_t *tokens; /* for the driver, by audience; NULL before the first were fetched */
        usec_t tokens_due;
} Publication;

typedef struct CsiUsage {
        int64_t total, available, used;
} CsiUsage;

/* A driver's last answer to NodeGetVolumeStats. Zeroed if there is none. */
typedef struct CsiStats {
        CsiUsage bytes, inodes;
        OptionalBool is_abnormal;
} CsiStats;

typedef struct CsiVolume {
        TAILQ_ENTRY(CsiVolume) volumes;
        char *driver, *handle;
        char *unique_name; /* as in the Node's volumesInUse */
        char *block_name;  /* the PersistentVolume of a raw block volume, which names its files; else NULL */
        char *directory;   /* under the root directory's plugins; an inline volume does not use it */
        bool is_inline;

        /* The driver and the handle of an in-tree volume are the plugin and the handle of scsi/names.h. Its
         * unique name is a guess until a pod has wanted it, and its block name is the end of its handle. */
        bool is_in_tree;
        ScsiKind scsi_kind;

        bool is_attachable; /* a pod has wanted it, and its driver attaches volumes */
        bool is_reported;   /* the API server has confirmed it in the Node's volumesInUse */
        MountState state;
        usec_t unpublished_at; /* when NodeUnpublishVolume was last tried; 0 if not since keelet started */
        CsiFailure failure;    /* of staging or unstaging */
        TAILQ_HEAD(, Publication) publications;
        struct CsiOperation *operation; /* a volume has one at a time, as the CSI specification asks */

        CsiCapabilities capabilities; /* of the driver, as the last operation found them */
        int64_t expanded_bytes;       /* the claim's capacity as this node last knew it; 0 if unknown */
        usec_t expansion_due, stats_due;
        CsiFailure expansion_failure;
        CsiStats stats;
} CsiVolume;

typedef TAILQ_HEAD(CsiTable, CsiVolume) CsiTable;

/* What tells volumes apart. */
typedef struct CsiVolumeId {
        const char *driver, *handle, *block_name;
        bool is_inline, is_in_tree;
        ScsiKind scsi_kind;
} CsiVolumeId;

CsiVolumeId in_tree_volume_id(ScsiKind kind, const char *handle);

bool csi_volume_has_id(const CsiVolume *volume, const CsiVolumeId *id);
/* Whether the Node's volumesInUse may mean the volume by this name. */
bool csi_volume_has_unique_name(const CsiVolume *volume, const char *name);
/* Finds the volume, or adds it as absent. NULL when out of memory, or for an id that cannot name files. */
CsiVolume *csi_table_ensure(CsiTable *table, const char *root_dir, const CsiVolumeId *id);
/* With its publications. It must have no operation. */
void csi_table_remove(CsiTable *table, CsiVolume *volume);

Publication *publication_find(const CsiTable *table, const char *pod_uid, const char *name);
/* Adds it as absent. NULL when out of memory. */
Publication *publication_add(CsiVolume *volume, const char *pod_directory, const char *pod_uid,
                             const char *name);
void publication_remove(Publication *publication);

#define FOREACH_PUBLICATION(publication, volume) \
        FOREACH_TAILQ(publication, &(volume)->publications, publications)

VolumeToMount *volume_to_mount_free(VolumeToMount *use);

/* Backs off as the kubelet does. A failure of another action than the last starts the back-off anew. */
void csi_failure_record(CsiFailure *failure, CsiAction action, const char *call, const char *message);
void csi_failure_clear(CsiFailure *failure);
