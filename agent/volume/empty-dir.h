/* SPDX-License-Identifier: GPL-2.0-or-later */
/* emptyDir volumes: a directory on the node's disk, a tmpfs or a hugetlbfs. */
#pragma once

#include "volume/kind.h"

extern const VolumeOps empty_dir_ops;

/* configMap, secret, downwardAPI and projected volumes: an emptyDir whose files keelet writes. payload.h
 * builds the files, and payload-writer.h writes them. */
extern const VolumeOps projected_ops;

/* The page size of an emptyDir whose medium is HugePages or HugePages-SIZE. */
int empty_dir_page_bytes(const PodSpec *spec, const Volume *volume, int64_t *ret, Error *error);
