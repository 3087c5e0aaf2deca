/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unmounts and deletes a pod's volumes. Slow: run these as Work. */
#pragma once

#include "pod-state/record.h"

/* Lets go of the volumes in memory and their subpaths, which are freed when their last container is gone.
 * All others stay, since containers may still run or start. */
int volumes_unmount(const PodRecord *record, Error *error);

/* These two never delete through a mount. The first leaves the containers' termination messages. */
int volumes_remove(const PodRecord *record, Error *error);
int pod_directory_remove(const PodRecord *record, Error *error);
