/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tracks the files of a manifest or policy directory. If a file is broken, empty, unreadable or half
 * written, its last good version stays in force, so that a slip in an editor stops no pod. The same holds
 * for a missing file, unless it was clearly removed on purpose (see absence.h). */
#pragma once

#include "document/file-reports.h"
#include "standalone/absence.h"
#include "standalone/content.h"
#include "standalone/last-good.h"

typedef struct SourceFile {
        char *path;
        Digest digest;       /* of the text last read */
        FileVersion version; /* of the file that had this digest */
        Problems problems;   /* of that text */
        FileContent content;
        bool is_known;         /* the content was decoded from a good text, not taken from running pods */
        DirectoryId directory; /* in which the file was last seen */
        usec_t first_seen;
        usec_t truncated_at; /* since when the file has lacked its last lines; else 0 */
        size_t truncated_size;
        usec_t missing_since; /* 0 while the file is present */
        usec_t removed_since; /* 0 unless the file counts as removed on purpose */
        MissingReason absence;
        bool is_forgotten;  /* the next scan drops the file if it is still missing */
        bool is_unread;     /* the file has changed, but the scan's reads_left ran out */
        FileReport *report; /* of the last scan; NULL while the file is missing */
} SourceFile;

/* A zeroed SourceDirectory is empty. */
typedef struct SourceDirectory {
        ARRAY(SourceFile) files;
        FileReports reports;
        FileReports absences;   /* errors about the missing files that stay in force */
        bool exists;            /* and could be listed, in the last scan */
        DirectoryId with_files; /* the directory in which files were last seen, even before a restart */
        bool has_had_files;     /* the directory of the last scan is with_files */
        bool index_is_loaded, index_is_stale;
} SourceDirectory;

/* The settings and the progress of one scan. */
typedef struct Scan {
        FileContentRules rules;
        LastGoodStore store;
        const char *index_name; /* the store's key for the index, which lists the directory's files */
        bool is_quiet;          /* unless set, new problems are logged */
        usec_t now;
        usec_t linger; /* how long a removed file still counts, since editors save by replacing */

        usec_t append_wait; /* how long a file that lost its last lines may wait for them */
        size_t reads_left;  /* how many more changed files this scan may read */
        size_t n_unread;

        usec_t again;     /* lowered to the time at which another scan is due even without a change */
        bool has_dropped; /* this scan dropped a file */
} Scan;

void source_file_done(SourceFile *file);
/* Makes the text the file's content and its last good version, unless it is invalid or looks truncated. */
void source_file_update(SourceFile *file, const Text *text, Scan *scan);
/* Takes the content from the stored copy, unless it is known already. */
void source_file_load_last_good(SourceFile *file, const Scan *scan);
/* Adds the file's problems to its report. */
void source_file_fill_report(const SourceFile *file);

void source_directory_done(SourceDirectory *directory);

/* Returns the file with this path, which is added if it is new. NULL when out of memory. */
SourceFile *source_directory_add(SourceDirectory *directory, const char *path);

/* Before the first scan, registers a running pod as its file's content, in case the file is now broken.
 * is_gone is as for sources_remember(). */
int source_directory_remember(SourceDirectory *directory, PodSpec *spec, bool is_gone);

/* Reads the directory again, and hands the previous scan's reports to the caller. The path may be NULL. If
 * it cannot be listed, the files stay as they were. No file is dropped while any is left unread. */
int source_directory_scan(SourceDirectory *directory, const char *path, Scan *scan, FileReports *ret_before);

/* Reads more of the files that the last scan left unread. */
void source_directory_read_more(SourceDirectory *directory, Scan *scan);

/* Whether every file is present and its content known, so that a pod which no file holds may be deleted. A
 * directory in which no file was ever seen may be an empty mount point, and is not complete. */
bool source_directory_is_complete(const SourceDirectory *directory);

/* Makes the next scan drop a missing file that stays in force. False if the path is not such a file. */
bool source_directory_forget(SourceDirectory *directory, const char *path);

/* Sets "absences": one error for each series of missing files that stay in force for the same reason. */
void source_directory_report_absences(SourceDirectory *directory, Scan *scan);
