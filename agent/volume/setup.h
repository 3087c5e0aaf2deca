/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes and mounts a pod's volumes. Slow: run it as Work. */
#pragma once

#include "volume/volumes.h"

/* Leaves what is already set up as it is, whichever agent did that. */
int volumes_prepare(const PodRecord *record, const VolumeSetups *setups, Error *error);
