/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/absence.h"

#include "base/file.h"

bool file_is_within(const char *file, const char *path) {
        const char *rest = startswith(file, path);

        if (isempty(rest))
                return rest;
        return endswith(path, "/") ? !strchr(rest, '/') : strrchr(rest, '/') == rest;
}

MissingReason absence_of(const char *path, const DirectoryId *directory, const Listing *listing,
                         usec_t renamed_since) {
        if (!directory_ids_equal(directory, listing->id)) {
                if (!listing->path || !file_is_within(path, listing->path))
                        return MISSING_NOT_CONFIGURED;
                if (directory->mount_point && !mount_exists(directory->mount_point))
                        return MISSING_DIRECTORY_UNMOUNTED;
                if (!listing->id->mount_point)
                        return MISSING_DIRECTORY_MISSING;
                if (!listing->has_files)
                        return MISSING_DIRECTORY_REPLACED;
        }

        if (listing->last_unreadable > 0 && listing->last_unreadable >= renamed_since)
                return MISSING_PERHAPS_RENAMED;
        return MISSING_NONE;
}

const char *absence_advice(MissingReason absence) {
        static const char *const causes[] = {
                [MISSING_NOT_CONFIGURED] = "the configuration no longer names its directory; name it again",
                [MISSING_DIRECTORY_MISSING] = "its directory is missing; bring that back",
                [MISSING_DIRECTORY_UNMOUNTED] = "its file system is not mounted; mount that",
                [MISSING_DIRECTORY_REPLACED] =
                        "an empty directory has taken the place of its own; bring that back",
                [MISSING_PERHAPS_RENAMED] =
                        "it may have been renamed to a file that is broken; repair that file",
                [MISSING_URL_NOT_CONFIGURED] =
                        "staticPodURL no longer names this URL, and no other has served a good body; set a URL that works",
        };

        return causes[absence];
}
