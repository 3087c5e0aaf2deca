/* SPDX-License-Identifier: GPL-2.0-or-later */
/* configMap, secret, downwardAPI and projected volumes: an emptyDir whose files keelet writes. payload.h
 * builds the files, and payload-writer.h writes them. */
#pragma once

#include "volume/kind.h"

extern const VolumeOps projected_ops;
