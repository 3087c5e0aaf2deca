/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files of one directory, each as of its last good text. A file that is broken, empty, unreadable or
 * half written goes on asking for what it last did, so that a slip in an editor changes nothing. */
#pragma once

#include "source/content.h"
#include "source/files.h"
#include "source/last-good.h"

typedef struct SourceFile {
        char *path;
        Digest digest;     /* of the text last read */
        Problems problems; /* of that text */
        Content content;
        bool is_known; /* the content is that of a whole text, rather than remembered pods or nothing */
        usec_t missing_since; /* 0 while it is there */
        FileReport *report;   /* of the last scan; NULL while it is missing */
} SourceFile;

/* A zeroed SourceDirectory is empty. */
typedef struct SourceDirectory {
        ARRAY(SourceFile) files;
        FileReports reports;
} SourceDirectory;

typedef struct Scan {
        ContentRules rules;
        LastGoodStore store;
        usec_t now;
        usec_t linger; /* how long a file that has gone still counts, since editors save by replacing */

        usec_t again;     /* the scan lowers this to when the next is due even if nothing changes */
        bool has_dropped; /* a file */
} Scan;

void source_directory_done(SourceDirectory *directory);

/* Before the first scan: makes a pod that runs the content of its file, should that be broken. */
int source_directory_remember(SourceDirectory *directory, PodSpec *spec);

/* Reads the directory again, and hands the earlier reports to the caller. A NULL path has no files. When it
 * cannot be listed, the files stay as they were. */
int source_directory_scan(SourceDirectory *directory, const char *path, Scan *scan, FileReports *ret_before);
