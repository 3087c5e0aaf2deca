/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/absence.h"

/* The configured path may name a single file. */
static bool is_within(const char *file, const char *path) {
        const char *rest = startswith(file, path);

        if (isempty(rest))
                return rest;
        return endswith(path, "/") ? !strchr(rest, '/') : strrchr(rest, '/') == rest;
}

Absence absence_of(const SourceFile *file, const Listing *listing, usec_t linger) {
        if (!directory_ids_equal(&file->directory, listing->id)) {
                if (!listing->path || !is_within(file->path, listing->path))
                        return ABSENCE_NOT_CONFIGURED;
                if (directory_is_unmounted(&file->directory))
                        return ABSENCE_DIRECTORY_UNMOUNTED;
                if (!listing->id->mount_point)
                        return ABSENCE_DIRECTORY_MISSING;
                if (!listing->has_files)
                        return ABSENCE_DIRECTORY_REPLACED;
        }

        if (listing->last_unreadable > 0 && listing->last_unreadable + linger >= file->missing_since)
                return ABSENCE_PERHAPS_RENAMED;
        return ABSENCE_NONE;
}

static void add_report(FileReports *reports, const SourceFile *first, size_t count) {
        static const char *const causes[] = {
                [ABSENCE_NOT_CONFIGURED] = "the configuration no longer names its directory; name it again",
                [ABSENCE_DIRECTORY_MISSING] = "its directory is missing; bring that back",
                [ABSENCE_DIRECTORY_UNMOUNTED] = "its file system is not mounted; mount that",
                [ABSENCE_DIRECTORY_REPLACED] =
                        "an empty directory has taken the place of its own; bring that back",
                [ABSENCE_PERHAPS_RENAMED] =
                        "it may have been renamed to a file that is broken; repair that file",
        };
        _cleanup_free_ char *path = strdup(first->path);
        FileReport *report = path ? ARRAY_APPEND(*reports) : NULL;

        if (!report)
                return;
        report->path = TAKE_PTR(path);
        problem_error(
                &report->problems, "",
                "this file%s stays in force, because %s, or remove what it held with \"keelctl delete\"",
                count > 1 ? AT(", like %zu more,", count - 1) : "", causes[first->absence]);
}

FileReports absences_report(const SourceDirectory *directory) {
        FileReports reports = {};

        for (size_t first = 0, end = 0; first < directory->files.count; first = end) {
                const SourceFile *files = directory->files.items;

                while (end < directory->files.count && files[end].absence == files[first].absence)
                        end++;
                if (files[first].absence != ABSENCE_NONE)
                        add_report(&reports, &files[first], end - first);
        }
        return reports;
}
