/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files of a configMap, secret, downwardAPI or projected volume. */
#pragma once

#include <sys/types.h>

#include "api/pod/referenced-objects.h"

typedef struct PayloadFile {
        const char *path, *data;
        size_t size;
        mode_t mode;
        int64_t owner; /* -1 for root */
} PayloadFile;
typedef ARRAY(PayloadFile) Payload;

/* For a volume with volume_has_content(). Everything is copied into the arena, so another thread may read
 * the result. It is sorted and has passed payload_check(). A finder's -EAGAIN is passed on. */
int payload_build(Arena *arena, const ReferencedObjects *objects, const Volume *volume, Payload *ret,
                  Error *error);

/* Like strcmp(), but '/' comes before all else, so that what is in a directory directly follows its name. */
int payload_path_compare(const char *a, const char *b);

/* Whether sorted files can all exist, inside a volume and clear of the names that start with "..". */
int payload_check(const Payload *payload, Error *error);
