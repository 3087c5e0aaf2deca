/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides whether a file that is missing from a manifest or policy directory was removed on purpose. Only
 * then may its pods and objects be deleted. */
#pragma once

#include "standalone/directory-id.h"

/* Why a missing file stays in force. */
typedef enum MissingReason {
        MISSING_NONE, /* the file is present, or was removed on purpose */
        MISSING_NOT_CONFIGURED,
        MISSING_DIRECTORY_MISSING,
        MISSING_DIRECTORY_UNMOUNTED,
        MISSING_DIRECTORY_REPLACED, /* by an empty directory */
        MISSING_PERHAPS_RENAMED,    /* to a file that cannot be read */
        MISSING_URL_NOT_CONFIGURED,
} MissingReason;

/* What one scan found at the configured path. */
typedef struct Listing {
        const char *path; /* NULL if none is configured */
        const DirectoryId *id;
        bool has_files;
        usec_t last_unreadable; /* when the newest file of unknown content appeared; 0 if there is none */
} Listing;

/* Whether the file is in the configured directory, or is the configured path itself. */
bool file_is_within(const char *file, const char *path);

/* Classifies the missing file at path, which was last seen in the given directory. Returns MISSING_NONE if
 * the file was removed. An unreadable file that appeared at renamed_since or later may be this file under a
 * new name. */
MissingReason absence_of(const char *path, const DirectoryId *directory, const Listing *listing,
                         usec_t renamed_since);

/* The cause and its remedy, for a message. Not for MISSING_NONE. */
const char *absence_advice(MissingReason absence);
