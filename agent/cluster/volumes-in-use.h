/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides the Node's status.volumesInUse. A name that leaves that list allows the control plane to detach
 * the disk. So the list has the volumes that agent/csi needs or has yet to unstage. Any other name, such as
 * a kubelet's FlexVolume, stays until a scan of the node shows no trace of its volume. */
#pragma once

#include "base/json.h"
#include "base/work.h"
#include "csi/manager.h"

/* The attachable volumes that are mounted on the node, or that a pod's directory still has. */
typedef struct VolumeScan {
        char *root_dir;
        json_t *csi_names; /* as in volumesInUse */
        /* The directory of a mounted CSI volume whose vol_data.json cannot be read, or empty. */
        FieldPath unnamed_csi;
        json_t *scsi_mounts;   /* the directories of mounted iSCSI and Fibre Channel volumes */
        bool has_unnamed_scsi; /* a pod's directory has such a volume, and no mount shows which it is */
        bool has_others;       /* of kinds whose names cannot be told from their paths */
} VolumeScan;

/* One with only the first three members set is ready for use. */
typedef struct VolumesInUse {
        const CsiManager *csi;
        Callback on_scanned;
        void *userdata;

        json_t *listed; /* by the Node; NULL for none */
        Work *work;
        VolumeScan scan; /* belongs to the helper thread while there is work */
        bool has_scan, has_warned;
        usec_t scan_due;
        json_t *scanned_for; /* the names that agent/csi did not know when the scan began */
} VolumesInUse;

void volumes_in_use_done(VolumesInUse *volumes);

/* Takes note of the list in the Node that the API server has. */
void volumes_in_use_observe(VolumesInUse *volumes, const json_t *node);

/* Starts a scan if one is due. Returns when the next one is, which is never while agent/csi knows
 * all names. */
usec_t volumes_in_use_scan(VolumesInUse *volumes, sd_event *event, const char *root_dir, usec_t now);

/* The list that the Node should have. NULL when out of memory. */
json_t *volumes_in_use_wanted(const VolumesInUse *volumes);

/* Whether the Node has just these names, in any order. */
bool volumes_in_use_are_listed(const VolumesInUse *volumes, const json_t *names);
