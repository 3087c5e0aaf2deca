/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides whether a file that is not in a directory's listing was removed, and words why it was not. */
#pragma once

#include "standalone/directory.h"

/* What one scan found at the configured path. */
typedef struct Listing {
        const char *path; /* NULL if none is configured */
        const DirectoryId *id;
        bool has_files;
        usec_t last_unreadable; /* when the newest file appeared whose content is unknown; 0 if there is none
                                 */
} Listing;

/* ABSENCE_NONE if the file was removed. A file that appeared up to linger before it went may be the same. */
Absence absence_of(const SourceFile *file, const Listing *listing, usec_t linger);

/* One error for each run of files that stay in force for the same reason. */
FileReports absences_report(const SourceDirectory *directory);
