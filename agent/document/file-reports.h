/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists the files of a configuration, manifest or policy directory, and reports each file's problems. */
#pragma once

#include "base/file.h"
#include "document/document.h"

typedef struct FileReport {
        char *path;
        const char *skipped; /* why the file is not read, or NULL */
        FileVersion version; /* when the file was listed */
        Problems problems;
} FileReport;
typedef ARRAY(FileReport) FileReports;

void file_reports_done(FileReports *reports);

/* Whether any report has an error, or a problem of this severity. */
bool file_reports_have(const FileReports *reports, Severity severity);

/* Appends an empty report. The path is NULL for problems that are in no file. NULL when out of memory. */
FileReport *file_reports_add(FileReports *reports, const char *path);

/* Gives one empty report for each file of a directory, in byte order, or a single one if the path is a file.
 * A missing path gives none. If the directory cannot be listed, this fails and leaves one report that says
 * so. */
int file_reports_list(const char *path, FileReports *ret);

/* For a file with a Secret: adds a warning if users other than root and its owner may read it. */
void file_report_check_secret_mode(FileReport *report);

void file_reports_log(const FileReports *reports);

/* Logs only the files whose problems differ from those in an earlier listing. */
void file_reports_log_changes(const FileReports *reports, const FileReports *before);

/* Appends to both arrays, as json_append() does. */
void file_reports_append_json(const FileReports *reports, json_t **problems, json_t **skipped);
