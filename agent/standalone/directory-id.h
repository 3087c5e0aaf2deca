/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells a directory from another that later has the same path: one that was made anew, or the mount point
 * that an unmounted file system leaves behind. */
#pragma once

#include "base/json.h"

/* A zeroed DirectoryId is that of a missing or unknown directory. */
typedef struct DirectoryId {
        int64_t inode;
        int64_t birth_nsec; /* 0 if the file system does not keep it */
        char *mount_point;  /* of the file system that holds the directory */
} DirectoryId;

void directory_id_done(DirectoryId *id);

/* Gives a zeroed id if the path is NULL or missing. */
int directory_id_read(const char *path, DirectoryId *ret);
int directory_id_copy(const DirectoryId *id, DirectoryId *copy);

/* False if either is zeroed. Device numbers can change at a reboot, and so play no part. */
bool directory_ids_equal(const DirectoryId *a, const DirectoryId *b);

json_t *directory_id_to_json(const DirectoryId *id);
int directory_id_from_json(const json_t *json, DirectoryId *ret);
