/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "source/files.h"

#include <sys/stat.h>

#include "base/text.h"

void file_reports_done(FileReports *reports) {
        FOREACH_ITEM(report, *reports) {
                free(report->path);
                problems_done(&report->problems);
        }
        free(reports->items);
        *reports = (FileReports){};
}

static FileReport *add_report(FileReports *reports, const char *directory, const char *name) {
        _cleanup_free_ char *path =
                name ? text_printf("%s%s%s", directory, endswith(directory, "/") ? "" : "/", name)
                     : strdup(directory);
        FileReport *report = path ? ARRAY_APPEND(*reports) : NULL;

        if (report)
                report->path = TAKE_PTR(path);
        return report;
}

static int list(const char *path, FileReports *reports) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(path, &names);

        if (r == -ENOTDIR)
                return add_report(reports, path, NULL) ? 0 : -ENOMEM;

        FOREACH_ITEM(name, names) {
                FileReport *report = add_report(reports, path, *name);
                struct stat st;

                if (!report)
                        return -ENOMEM;
                report->skipped = stat(report->path, &st) == 0 && S_ISDIR(st.st_mode)
                                          ? "a directory"
                                          : document_name_skip_reason(*name);
        }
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
        report = add_report(ret, path, NULL);
        if (report)
                problem_error(&report->problems, "", "cannot be listed: %s", strerror(-r));
        return r;
}

size_t file_report_read(FileReport *report, ObjectHandler handler, void *userdata) {
        _cleanup_(text_done) Text text = {};

        if (report->skipped || document_file_read(report->path, &text, &report->problems) < 0)
                return 0;
        return document_for_each(text.data, text.size, &report->problems, handler, userdata);
}

void file_reports_log(const FileReports *reports) {
        FOREACH_ITEM(report, *reports)
                problems_log(&report->problems, report->path);
}

void file_reports_append_json(const FileReports *reports, json_t **problems, json_t **skipped) {
        FOREACH_ITEM(report, *reports) {
                problems_append_json(&report->problems, report->path, problems);
                if (report->skipped)
                        json_append(skipped, json_pack("{s:o, s:s}", "file", json_text(report->path),
                                                       "reason", report->skipped));
        }
}
