/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unmounts and deletes a pod's volumes. These block, so run them on a helper thread. */
#pragma once

#include "pod-state/record.h"

/* Unmounts the pod's tmpfs and hugetlbfs volumes and their subpaths. The kernel frees them once their last
 * container is gone. All other volumes stay, since containers may still run or start. */
int volumes_unmount_in_memory(const PodRecord *record, Error *error);

/* Both unmount every volume first, and never delete through a mount. volumes_remove() keeps the containers'
 * termination messages, and leaves CSI volumes to their drivers. pod_directory_remove() keeps nothing, and
 * fails if a CSI volume's mount point is mounted or has files. */
int volumes_remove(const PodRecord *record, Error *error);
int pod_directory_remove(const PodRecord *record, Error *error);
