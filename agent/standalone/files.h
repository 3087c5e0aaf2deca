/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the manifest and the policy directories share: which files are read, and what became of each. */
#pragma once

#include "base/file.h"
#include "document/document.h"

typedef struct FileReport {
        char *path;
        const char *skipped; /* why it was not read */
        Problems problems;
} FileReport;
typedef ARRAY(FileReport) FileReports;

void file_reports_done(FileReports *reports);

/* One empty report for each file of a directory, in byte order, or for the file that path is. A missing
 * path has none. If it cannot be listed, this fails and leaves one report that says so. */
int file_reports_list(const char *path, FileReports *ret);

/* Adds a warning if users other than root and the file's owner may read it. */
void file_report_guard_secret(FileReport *report);

void file_reports_log(const FileReports *reports);

/* Only for the files whose problems differ from those in an earlier listing. */
void file_reports_log_news(const FileReports *reports, const FileReports *before);

/* Appends to both arrays, as json_append() does. */
void file_reports_append_json(const FileReports *reports, json_t **problems, json_t **skipped);
