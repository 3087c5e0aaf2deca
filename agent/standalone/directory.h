/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files of one directory, each as of its last good text. A file that is broken, empty, unreadable or
 * half written goes on asking for what it last did, so that a slip in an editor changes nothing. So does a
 * file that is not there, unless it is plain that somebody removed it. */
#pragma once

#include "standalone/absence.h"
#include "standalone/content.h"
#include "standalone/files.h"
#include "standalone/last-good.h"

typedef struct SourceFile {
        char *path;
        Digest digest;     /* of the text last read */
        Problems problems; /* of that text */
        Content content;
        bool is_known; /* the content is that of a whole text, rather than remembered pods or nothing */
        DirectoryId directory; /* in which it was last seen */
        usec_t first_seen;
        usec_t shortened_at; /* since when it has waited for the end of its last good text; else 0 */
        size_t shortened_size;
        usec_t missing_since; /* 0 while it is there */
        usec_t removed_since; /* 0 unless it counts as removed */
        Absence absence;
        bool is_forgotten;
        bool is_unread;     /* it has changed, and the scan had no time for it */
        FileReport *report; /* of the last scan; NULL while it is missing */
} SourceFile;

/* A zeroed SourceDirectory is empty. */
typedef struct SourceDirectory {
        ARRAY(SourceFile) files;
        FileReports reports;
        FileReports absences;   /* tell of the files that are not there and stay in force */
        bool exists;            /* and could be listed, in the last scan */
        DirectoryId with_files; /* the directory in which files were last seen, also by an earlier agent */
        bool has_had_files;     /* the one of the last scan is that one */
        bool index_is_loaded, index_is_stale;
} SourceDirectory;

typedef struct Scan {
        ContentRules rules;
        LastGoodStore store;
        const char *index_name; /* under which the store keeps the list of the directory's files */
        usec_t now;
        usec_t linger; /* how long a file that has gone still counts, since editors save by replacing */

        usec_t append_wait; /* how long a file that has only lost its end waits for that to be appended */
        size_t reads_left;  /* of files that have changed */
        size_t n_unread;

        usec_t again;     /* the scan lowers this to when the next is due even if nothing changes */
        bool has_dropped; /* a file */
} Scan;

void source_directory_done(SourceDirectory *directory);

/* Before the first scan: makes a pod that runs the content of its file, should that be broken. */
int source_directory_remember(SourceDirectory *directory, PodSpec *spec);

/* Reads the directory again, and hands the earlier reports to the caller. The path may be NULL. When it
 * cannot be listed, the files stay as they were. While any is left unread, none is dropped. */
int source_directory_scan(SourceDirectory *directory, const char *path, Scan *scan, FileReports *ret_before);

/* Goes on with the files that were left unread. */
void source_directory_read_on(SourceDirectory *directory, Scan *scan);

/* Whether every file is there and its content known, so that what none of them holds is not wanted. A
 * directory in which no file has been seen may be an empty mount point, and is not complete. */
bool source_directory_is_complete(const SourceDirectory *directory);

/* Has the next scan drop a file that is not there and stays in force. False if the path names none. */
bool source_directory_forget(SourceDirectory *directory, const char *path);

/* Reports one error for each series of missing files that stay in force for the same reason. */
FileReports absences_report(const SourceDirectory *directory);
