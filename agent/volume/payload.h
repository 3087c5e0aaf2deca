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

/* Builds the files of a volume with volume_has_content(). Everything is copied into the arena, so another
 * thread may read the result. The files are sorted and have passed payload_check(). -EAGAIN while an object
 * or a token is still being fetched. */
int payload_build(Arena *arena, const ReferencedObjects *objects, const Volume *volume, Payload *ret,
                  Error *error);

/* Like strcmp(), but '/' sorts first, so that a directory's content directly follows its name. */
int payload_path_compare(const char *a, const char *b);

/* Takes sorted files. Fails if a path leaves the volume, starts with "..", or conflicts with another. */
int payload_check(const Payload *payload, Error *error);
