/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/file-reports.h"

#include "base/clock.h"

void file_reports_done(FileReports *reports) {
        FOREACH_ITEM(report, *reports) {
                free(report->path);
                problems_done(&report->problems);
        }
        free(reports->items);
        *reports = (FileReports){};
}

bool file_reports_have(const FileReports *reports, Severity severity) {
        FOREACH_ITEM(report, *reports)
                if (report->problems.seen[severity] > 0 || problems_have_errors(&report->problems))
                        return true;
        return false;
}

FileReport *file_reports_add(FileReports *reports, const char *path) {
        _cleanup_free_ char *copy = path ? strdup(path) : NULL;
        FileReport *report = copy || !path ? ARRAY_APPEND(*reports) : NULL;

        if (report)
                report->path = TAKE_PTR(copy);
        return report;
}

static int add_listed(FileReports *reports, const char *path, const char *skipped, time_t now) {
        FileReport *report = file_reports_add(reports, path);
        struct stat st;

        if (!report)
                return -ENOMEM;
        report->skipped = skipped;
        if (stat(path, &st) < 0)
                return 0;

        report->version = file_version(&st, now);
        if (S_ISDIR(st.st_mode))
                report->skipped = "a directory";
        return 0;
}

static int list(const char *path, FileReports *reports) {
        _cleanup_(names_done) Names names = {};
        const char *separator = endswith(path, "/") ? "" : "/";
        time_t now = clock_realtime() / USEC_PER_SEC;
        int r = directory_list(path, &names);

        if (r == -ENOTDIR)
                return add_listed(reports, path, /* skipped= */ NULL, now);

        FOREACH_ITEM(name, names)
                r = r
                            ?: add_listed(reports, FILE_PATH("%s%s%s", path, separator, *name),
                                          document_name_skip_reason(*name), now);
        return r;
}

int file_reports_list(const char *path, FileReports *ret) {
        FileReport *report;
        int r;

        *ret = (FileReports){};
        r = list(path, ret);
        if (r >= 0)
                return 0;

        file_reports_done(ret);
        report = file_reports_add(ret, path);
        if (report)
                problem_error(&report->problems, "", "cannot be listed: %s", strerror(-r));
        return r;
}

void file_report_check_secret_mode(FileReport *report) {
        struct stat st;

        if (stat(report->path, &st) == 0 && S_ISREG(st.st_mode) &&
            ((st.st_mode & S_IROTH) || ((st.st_mode & S_IRGRP) && st.st_gid != 0)))
                problem_warning(
                        &report->problems, "",
                        "this file holds a Secret, and other users can read it; run \"chmod 600\" on it");
}

void file_reports_log(const FileReports *reports) {
        FOREACH_ITEM(report, *reports)
                problems_log(&report->problems, report->path);
}

static bool problems_equal(const Problems *a, const Problems *b) {
        for (size_t i = 0; i < a->count && a->count == b->count; i++)
                if (!streq(a->items[i].path, b->items[i].path) ||
                    !streq(a->items[i].message, b->items[i].message))
                        return false;
        return a->count == b->count;
}

void file_reports_log_changes(const FileReports *reports, const FileReports *before) {
        size_t next = 0;

        FOREACH_ITEM(report, *reports) {
                while (next < before->count && strcmp(before->items[next].path, report->path) < 0)
                        next++;
                if (next == before->count || !streq(before->items[next].path, report->path) ||
                    !problems_equal(&before->items[next].problems, &report->problems))
                        problems_log(&report->problems, report->path);
        }
}

void file_reports_append_json(const FileReports *reports, json_t **problems, json_t **skipped) {
        FOREACH_ITEM(report, *reports) {
                problems_append_json(&report->problems, report->path, problems);
                if (report->skipped)
                        json_append(skipped, json_pack("{s:o, s:s}", "file", json_text(report->path),
                                                       "reason", report->skipped));
        }
}
