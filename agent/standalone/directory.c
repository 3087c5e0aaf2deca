/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/directory.h"

#include <libgen.h>
#include <sys/stat.h>

#include "base/log.h"

#define BUSY_RETRY_USEC USEC_PER_SEC

/* The index's other keys are the absolute paths of files. */
#define INDEX_KEY_DIRECTORY "directory"

void source_file_done(SourceFile *file) {
        free(file->path);
        problems_done(&file->problems);
        file_content_done(&file->content);
        directory_id_done(&file->directory);
}

void source_directory_done(SourceDirectory *directory) {
        FOREACH_ITEM(file, directory->files)
                source_file_done(file);
        free(directory->files.items);
        directory_id_done(&directory->with_files);
        file_reports_done(&directory->reports);
        file_reports_done(&directory->absences);
        *directory = (SourceDirectory){};
}

SourceFile *source_directory_add(SourceDirectory *directory, const char *path) {
        _cleanup_free_ char *copy = NULL;
        SourceFile *added;

        FOREACH_ITEM(file, directory->files)
                if (streq(file->path, path))
                        return file;

        copy = strdup(path);
        added = copy ? ARRAY_APPEND(directory->files) : NULL;
        if (added)
                added->path = TAKE_PTR(copy);
        return added;
}

int source_directory_remember(SourceDirectory *directory, PodSpec *spec, bool is_gone) {
        SourceFile *file = source_directory_add(directory, spec->origin.file);

        if (!file)
                return -ENOMEM;
        file->is_forgotten = is_gone && (file->is_forgotten || file->content.pods.count == 0);
        return pod_spec_list_add(&file->content.pods, spec);
}

/* Adds the files that keelet knew before its restart. */
static int load_index(SourceDirectory *directory, const Scan *scan) {
        _cleanup_json_ json_t *index =
                directory->index_is_loaded ? NULL : last_good_load_json(&scan->store, scan->index_name);
        const json_t *id;
        const char *path;

        /* An adopted pod that was still stopping may name a file that the index no longer lists. So default
         * each file to the last known directory. */
        id = json_object_get(index, INDEX_KEY_DIRECTORY);
        if (id && directory_id_from_json(id, &directory->with_files) < 0)
                return -ENOMEM;
        FOREACH_ITEM(file, directory->files)
                if (id && directory_id_copy(&directory->with_files, &file->directory) < 0)
                        return -ENOMEM;
        (void) json_object_del(index, INDEX_KEY_DIRECTORY);

        json_object_foreach(index, path, id) {
                SourceFile *file = source_directory_add(directory, path);

                if (!file)
                        return -ENOMEM;
                directory_id_done(&file->directory);
                if (directory_id_from_json(id, &file->directory) < 0)
                        return -ENOMEM;
        }
        directory->index_is_loaded = true;
        return 0;
}

static void save_index(SourceDirectory *directory, const Scan *scan) {
        _cleanup_json_ json_t *index = json_object();

        (void) json_object_set_new(index, INDEX_KEY_DIRECTORY, directory_id_to_json(&directory->with_files));
        FOREACH_ITEM(file, directory->files)
                (void) json_object_set_new(index, file->path, directory_id_to_json(&file->directory));
        directory->index_is_stale = last_good_save_json(&scan->store, scan->index_name, index) < 0;
}

/* Decodes the text, and makes it the file's content if it has no error. */
static bool try_decode(SourceFile *file, const Text *text, const Scan *scan, Problems *problems) {
        FileContent content = file_content_decode(file->path, text, &scan->rules, problems);

        if (problems_have_errors(problems)) {
                file_content_done(&content);
                return false;
        }
        file_content_done(&file->content);
        file->content = content;
        file->is_known = true;
        return true;
}

void source_file_load_last_good(SourceFile *file, const Scan *scan) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(text_done) Text text = {};

        if (!file->is_known && last_good_load(&scan->store, file->path, &text) >= 0)
                (void) try_decode(file, &text, scan, &problems);
}

static const char *noun(const SourceFile *file) {
        return origin_is_url(file->path) ? "body" : "file";
}

static bool ends_within_line(const Text *text) {
        size_t size = text->size;

        /* In little-endian UTF-16, a NUL follows the line break. */
        if (size > 0 && text->data[size - 1] == '\0')
                size--;
        return size > 0 && text->data[size - 1] != '\n';
}

typedef enum Truncation {
        NOT_TRUNCATED,
        TRUNCATED_AFTER_LINE,
        TRUNCATED_WITHIN_LINE,
} Truncation;

/* Whether the text's last line also occurs in the other text, but is not the last line there. */
static bool ends_earlier(const Text *text, const Text *other) {
        const char *line_break = text->size > 1 ? memrchr(text->data, '\n', text->size - 1) : NULL;
        size_t size = line_break ? (size_t) (text->data + text->size - line_break) : 0;

        return size > 2 && !ends_within_line(text) && other->size >= size &&
               memmem(other->data, other->size - 1, line_break, size) &&
               memcmp(other->data + other->size - size, line_break, size) != 0;
}

/* Detects a truncated file by comparing it with its last good version. A full disk, a broken transfer or a
 * script that writes in pieces can leave valid YAML: half a pod, or "image: nginx:1.2" for "1.25". */
static Truncation detect_truncation(const SourceFile *file, const Text *text, const Scan *scan) {
        _cleanup_(text_done) Text good = {};

        if (text->size == 0 || last_good_load(&scan->store, file->path, &good) < 0)
                return NOT_TRUNCATED;
        if (text->size >= good.size || memcmp(text->data, good.data, text->size) != 0)
                return ends_earlier(text, &good) ? TRUNCATED_AFTER_LINE : NOT_TRUNCATED;
        if (strspn(good.data + text->size, " \t\r\n") >= good.size - text->size)
                return NOT_TRUNCATED;
        return ends_within_line(text) && !strchr("\r\n", good.data[text->size]) ? TRUNCATED_WITHIN_LINE
                                                                                : TRUNCATED_AFTER_LINE;
}

void source_file_update(SourceFile *file, const Text *text, Scan *scan) {
        Truncation truncation = detect_truncation(file, text, scan);
        bool waits;
        int r;

        if (file->truncated_at == 0 || file->truncated_size != text->size)
                file->truncated_at = scan->now;
        file->truncated_size = text->size;
        waits = truncation == TRUNCATED_AFTER_LINE && scan->now < file->truncated_at + scan->append_wait;
        if (!waits)
                file->truncated_at = 0;

        if (truncation == TRUNCATED_WITHIN_LINE)
                problem_error(
                        &file->problems, "",
                        "the %s breaks off within a line of its last good version; write it again, or end it with a line break if this is meant",
                        noun(file));
        else if (waits) {
                problem_warning(
                        &file->problems, "",
                        "the %s has lost its last lines; it takes effect in %s%s, unless more is written",
                        noun(file), duration_format(scan->append_wait).text,
                        origin_is_url(file->path) ? " or at the next fetch after that" : "");
                scan->again = MIN(scan->again, file->truncated_at + scan->append_wait);
                file->digest = (Digest){};
        } else if (try_decode(file, text, scan, &file->problems)) {
                r = last_good_save(&scan->store, file->path, text, file_content_has_secret(&file->content));
                if (r < 0)
                        log_warning_errno(r, "Cannot keep a copy of %s, to fall back on after a restart: %m",
                                          file->path);
        }
}

static bool is_unchanged(const SourceFile *file, const FileVersion *version) {
        _cleanup_(text_done) Text text = {};
        Digest digest;

        if (isempty(file->digest.hex))
                return false;
        return file_versions_equal(version, &file->version) ||
               (file_read(file->path, DOCUMENT_FILE_BYTES_MAX, &text.data, &text.size) >= 0 &&
                text_digest(text.data, text.size, &digest) >= 0 && streq(digest.hex, file->digest.hex));
}

static void read_file(SourceFile *file, Scan *scan) {
        const FileVersion version = file->report->version;
        _cleanup_(text_done) Text text = {};
        int r;

        file->is_unread = !is_unchanged(file, &version);
        if (!file->is_unread) {
                file->version = version;
                return;
        }

        /* A truncated file that waits for more lines is read in every scan, so it must not use up
         * reads_left. */
        if (scan->reads_left == 0 && file->truncated_at == 0) {
                scan->n_unread++;
                return;
        }

        file->is_unread = false;
        problems_done(&file->problems);
        file->digest = (Digest){};
        file->version = version;
        r = file_read_finished(file->path, DOCUMENT_FILE_BYTES_MAX, &text.data, &text.size);
        if (r == -ETXTBSY) {
                problem_warning(&file->problems, "",
                                "a program has the file open for writing; it is read once that closes it");
                scan->again = MIN(scan->again, scan->now + BUSY_RETRY_USEC);
        } else if (r < 0)
                document_report_unreadable(r, &file->problems);
        else {
                scan->reads_left -= file->truncated_at == 0;
                (void) text_digest(text.data, text.size, &file->digest);
                source_file_update(file, &text, scan);
        }
        source_file_load_last_good(file, scan);
}

static bool has_content(const SourceFile *file) {
        return file->content.pods.count + file->content.objects.count > 0;
}

void source_file_fill_report(const SourceFile *file) {
        problems_merge(&file->report->problems, &file->problems);
        if (problems_have_errors(&file->problems) && has_content(file))
                problem_warning(&file->report->problems, "",
                                "the last good version of this %s stays in force", noun(file));
        if (file_content_has_secret(&file->content))
                file_report_check_secret_mode(file->report);
}

/* Links each report that is not skipped to its SourceFile, which is added if it is new. */
static int link_reports(SourceDirectory *directory, usec_t now) {
        SourceFile *grown =
                reallocarray(directory->files.items, directory->files.count + directory->reports.count + 1,
                             sizeof(SourceFile));
        _cleanup_(text_map_done) TextMap by_path = {};

        if (!grown)
                return -ENOMEM;
        directory->files.items = grown;
        FOREACH_ITEM(file, directory->files)
                if (text_map_add(&by_path, file->path, file) < 0)
                        return -ENOMEM;

        FOREACH_ITEM(report, directory->reports) {
                SourceFile *file = text_map_get(&by_path, report->path);

                if (report->skipped)
                        continue;
                if (!file) {
                        file = &directory->files.items[directory->files.count];
                        *file = (SourceFile){ .path = strdup(report->path) };
                        if (!file->path)
                                return -ENOMEM;
                        directory->files.count++;
                }
                file->report = report;
                file->first_seen = file->first_seen ?: now;
        }
        return 0;
}

static bool lingers(SourceFile *file, Scan *scan) {
        file->removed_since = file->removed_since ?: scan->now;
        if (scan->now >= file->removed_since + scan->linger)
                return false;
        scan->again = MIN(scan->again, file->removed_since + scan->linger);
        return true;
}

static void update_present(SourceDirectory *directory, SourceFile *file, const DirectoryId *id, Scan *scan) {
        file->missing_since = file->removed_since = 0;
        file->absence = MISSING_NONE;
        file->is_forgotten = false;
        if (!directory_ids_equal(&file->directory, id)) {
                (void) directory_id_copy(id, &file->directory);
                directory->index_is_stale = true;
        }
        read_file(file, scan);
        source_file_fill_report(file);
}

/* Returns whether the file stays in force. */
static bool update_missing(SourceFile *file, const Listing *listing, Scan *scan) {
        file->missing_since = file->missing_since ?: scan->now;
        file->absence =
                absence_of(file->path, &file->directory, listing, file->missing_since - scan->linger);
        if (file->is_forgotten)
                return false;
        if (file->absence == MISSING_NONE)
                return lingers(file, scan);

        file->removed_since = 0;
        source_file_load_last_good(file, scan);
        return has_content(file);
}

static int compare_files(const void *a, const void *b) {
        return strcmp(((const SourceFile *) a)->path, ((const SourceFile *) b)->path);
}

static void apply_listing(SourceDirectory *directory, const char *path, const DirectoryId *id, Scan *scan) {
        Listing listing = { .path = path, .id = id };
        size_t kept = 0;

        FOREACH_ITEM(file, directory->files)
                if (file->report) {
                        update_present(directory, file, id, scan);
                        listing.has_files = true;
                        if (!file->is_known)
                                listing.last_unreadable = MAX(listing.last_unreadable, file->first_seen);
                }

        if (listing.has_files && !directory_ids_equal(&directory->with_files, id)) {
                (void) directory_id_copy(id, &directory->with_files);
                directory->index_is_stale = true;
        }
        directory->has_had_files = directory_ids_equal(&directory->with_files, id);

        FOREACH_ITEM(file, directory->files)
                if (file->report || scan->n_unread > 0 || update_missing(file, &listing, scan))
                        directory->files.items[kept++] = *file;
                else {
                        source_file_done(file);
                        scan->has_dropped = directory->index_is_stale = true;
                }
        directory->files.count = kept;
        qsort(directory->files.items, kept, sizeof(SourceFile), compare_files);
}

/* The configured path may name a single file. That file is removed like any other, so what counts is the
 * directory around it. */
static void read_id(const SourceDirectory *directory, const char *path, DirectoryId *ret) {
        FilePath copy = file_path("%s", strempty(path));
        bool is_file = false;
        struct stat st;

        if (stat(copy.text, &st) == 0)
                is_file = !S_ISDIR(st.st_mode);
        else if (lstat(copy.text, &st) < 0)
                FOREACH_ITEM(file, directory->files)
                        is_file = is_file || streq(file->path, path);
        (void) directory_id_read(is_file ? dirname(copy.text) : path, ret);
}

int source_directory_scan(SourceDirectory *directory, const char *path, Scan *scan,
                          FileReports *ret_before) {
        _cleanup_(directory_id_done) DirectoryId id = {}, id_after = {};
        int r;

        *ret_before = directory->reports;
        directory->reports = (FileReports){};
        directory->exists = false;
        FOREACH_ITEM(file, directory->files) {
                file->report = NULL;
                file->is_unread = false;
        }

        r = load_index(directory, scan);
        read_id(directory, path, &id);
        r = r ?: (path ? file_reports_list(path, &directory->reports) : 0) ?: link_reports(directory, scan->now);
        if (r < 0) {
                FOREACH_ITEM(file, directory->files)
                        source_file_load_last_good(file, scan);
                return r;
        }

        /* A directory that was moved while it was listed counts as missing, until the scan that follows. */
        read_id(directory, path, &id_after);
        if (!directory_ids_equal(&id, &id_after))
                directory_id_done(&id);

        directory->exists = id.mount_point;
        apply_listing(directory, path, &id, scan);
        if (directory->index_is_stale)
                save_index(directory, scan);
        return 0;
}

void source_directory_read_more(SourceDirectory *directory, Scan *scan) {
        FOREACH_ITEM(file, directory->files)
                if (file->is_unread && scan->reads_left > 0)
                        read_file(file, scan);
                else
                        scan->n_unread += file->is_unread;
}

bool source_directory_is_complete(const SourceDirectory *directory) {
        FOREACH_ITEM(file, directory->files)
                if (file->absence != MISSING_NONE || (file->report && !file->is_known))
                        return false;
        return directory->exists && directory->has_had_files;
}

bool source_directory_forget(SourceDirectory *directory, const char *path) {
        FOREACH_ITEM(file, directory->files)
                if (file->absence != MISSING_NONE && streq(file->path, path))
                        return file->is_forgotten = true;
        return false;
}

static void report_absence(FileReports *reports, const SourceFile *first, size_t count) {
        FileReport *report = file_reports_add(reports, first->path);

        if (report)
                problem_error(
                        &report->problems, "",
                        "this %s%s stays in force, because %s, or remove what it held with \"keelctl delete\"",
                        noun(first), count > 1 ? AT(", like %zu more,", count - 1) : "",
                        absence_advice(first->absence));
}

void source_directory_report_absences(SourceDirectory *directory, Scan *scan) {
        _cleanup_(file_reports_done) FileReports before = directory->absences;
        const SourceFile *files = directory->files.items;

        /* The next scan drops a file of which nothing is left. */
        FOREACH_ITEM(file, directory->files)
                if (file->absence != MISSING_NONE && !has_content(file)) {
                        file->is_forgotten = true;
                        file->absence = MISSING_NONE;
                        scan->again = scan->now;
                }

        directory->absences = (FileReports){};
        for (size_t first = 0, end = 0; first < directory->files.count; first = end) {
                while (end < directory->files.count && files[end].absence == files[first].absence)
                        end++;
                if (files[first].absence != MISSING_NONE)
                        report_absence(&directory->absences, &files[first], end - first);
        }
        if (!scan->is_quiet)
                file_reports_log_changes(&directory->absences, &before);
}
