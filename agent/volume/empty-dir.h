/* SPDX-License-Identifier: GPL-2.0-or-later */
/* emptyDir volumes: a directory on the node's disk, a tmpfs or a hugetlbfs. */
#pragma once

#include "volume/kind.h"

extern const VolumeOps empty_dir_ops;

/* For the kinds that wrap an emptyDir. state_directory gets the "ready" file. */
int empty_dir_create(const PodRecord *record, const VolumeSetup *setup, const char *state_directory,
                     bool use_tmpfs, Error *error);
/* Unmounts the volume's subpaths and then the volume. Does nothing for one that is on the disk. */
int empty_dir_tear_down(const char *path, Error *error);

/* The page size of an emptyDir whose medium is HugePages or HugePages-SIZE. */
int empty_dir_page_bytes(const PodSpec *spec, const Volume *volume, int64_t *ret, Error *error);
