/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/url.h"

bool source_url_update(SourceDirectory *urls, const char *url, const Text *body, const char *failure,
                       Scan *scan) {
        FieldPath message = field_path("cannot be fetched: %s", strempty(failure));
        SourceFile *file = source_directory_add(urls, url);
        Digest digest = {};

        if (!file || (body && text_digest(body->data, body->size, &digest) < 0))
                return false;
        if (body ? streq(digest.hex, file->digest.hex)
                 : file->problems.count > 0 && streq(file->problems.items[0].message, message.text))
                return false;

        problems_done(&file->problems);
        file->digest = digest;
        if (body)
                source_file_update(file, body, scan);
        else
                problem_error(&file->problems, "", "%s", message.text);
        return true;
}

int source_url_scan(SourceDirectory *urls, const char *url, Scan *scan, FileReports *ret_before) {
        SourceFile *configured = url ? source_directory_add(urls, url) : NULL;
        bool is_known = false;
        size_t kept = 0;

        *ret_before = urls->reports;
        urls->reports = (FileReports){};
        FOREACH_ITEM(file, urls->files) {
                file->report = NULL;
                file->absence = file == configured ? MISSING_NONE : MISSING_URL_NOT_CONFIGURED;
                source_file_load_last_good(file, scan);
        }

        if (url) {
                if (!configured || !(configured->report = file_reports_add(&urls->reports, url)))
                        return -ENOMEM;
                source_file_fill_report(configured);
                configured->is_forgotten = false;
                is_known = configured->is_known;
        }

        FOREACH_ITEM(file, urls->files)
                if (file->report || !(is_known || file->is_forgotten))
                        urls->files.items[kept++] = *file;
                else {
                        source_file_done(file);
                        scan->has_dropped = true;
                }
        urls->files.count = kept;
        return 0;
}

bool source_url_is_complete(const SourceDirectory *urls) {
        FOREACH_ITEM(file, urls->files)
                if (file->report)
                        return !isempty(file->digest.hex) && !problems_have_errors(&file->problems);
        return false;
}
