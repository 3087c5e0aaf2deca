/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interface between volume.c and the two ways to reach a disk, iscsi.c and fc.c. */
#pragma once

#include "api/data-object.h"
#include "scsi/directory.h"
#include "scsi/sessions.h"
#include "volume/persistent-volume.h"

/* The functions block, and each can be repeated. */
typedef struct ScsiTransport {
        /* Has the kernel find the volume's disks. They may appear only later. */
        int (*attach)(const ScsiVolume *volume, const Storage *storage, const char *name,
                      const DataObject *secret, Error *error);
        /* Lists the disks that the node has for the volume now, one for each path. */
        int (*list_disks)(Arena *arena, const ScsiVolume *volume, const ScsiSource *source, StringList *ret,
                          Error *error);
        /* Removes them. The source is from scsi_handle_parse(). -EBUSY if they are in use. */
        int (*detach)(const ScsiVolume *volume, const ScsiSource *source, Error *error);
        const char *advice; /* for a volume that has no disk */
} ScsiTransport;

extern const ScsiTransport iscsi_transport, fc_transport;

/* The rest are pure functions, declared for the unit tests. */

/* Whether a link in /dev/disk/by-path, or for WWIDs in /dev/disk/by-id, leads to the source's disk. */
bool fc_link_matches(const ScsiSource *source, const char *link);

/* A set of LUNs. */
typedef struct Luns {
        bool has[UINT8_MAX + 1];
} Luns;

/* Whether the session must stay after a volume's disk is gone from it, because it has another volume's LUN,
 * or any disk. A session that keelet opened has no disk but its volumes'. Any other may be in use without a
 * claim, as a raw device is. */
bool iscsi_session_is_needed(const Session *session, const Luns *others);
