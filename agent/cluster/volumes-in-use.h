/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shortens the Node's status.volumesInUse, which a kubelet left. keelet mounts no volume that needs to be
 * attached, so it never adds to the list. A name that leaves it allows the control plane to detach the disk,
 * so a name stays until the node shows no trace of its volume. */
#pragma once

#include "base/json.h"
#include "base/work.h"

/* The attachable volumes that are mounted on the node, or that a pod's directory still has. */
typedef struct VolumeScan {
        char *root_dir;
        json_t *csi_names;    /* as in volumesInUse */
        bool has_unnamed_csi; /* one whose vol_data.json cannot be read */
        bool has_others;      /* such as iSCSI, whose names cannot be told from their paths */
} VolumeScan;

/* A zeroed one with a callback is ready for use. */
typedef struct VolumesInUse {
        Callback on_scanned;
        void *userdata;

        json_t *listed; /* by the Node; NULL for none */
        Work *work;
        VolumeScan scan; /* belongs to the helper thread while there is work */
        bool has_scan;
        usec_t scan_due;
} VolumesInUse;

void volumes_in_use_done(VolumesInUse *volumes);

/* Takes note of the list in the Node that the API server has. */
void volumes_in_use_observe(VolumesInUse *volumes, const json_t *node);

/* Starts a scan if one is due. Returns when the next one is, which is never while the list is empty. */
usec_t volumes_in_use_scan(VolumesInUse *volumes, sd_event *event, const char *root_dir, usec_t now);

/* The list without the volumes that are gone. NULL if it is to stay as it is. */
json_t *volumes_in_use_remaining(const VolumesInUse *volumes);
