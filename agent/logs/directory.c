/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "logs/directory.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"

#define LOG_END_BYTES (64 * KIB)
#define LINK_STEM_MAX (NAME_MAX - (int) strlen(".log"))

char *logs_path(const PodRecord *record, const char *container, uint32_t attempt) {
        return text_printf("%s/%s/%" PRIu32 ".log", record->log_directory, container, attempt);
}

/* -1 for a name that is not that of a log, or of one of its rotated files. */
static int64_t attempt_of(const char *name) {
        char *end;
        int64_t attempt = strtoll(name, &end, 10);

        return end != name && startswith(end, ".log") && attempt < INT32_MAX ? attempt : -1;
}

/* Removes the dangling links to logs below one directory, whose pod or container must not be starting: a
 * link is made just before its log, so a new link dangles too. So does the link of a log that is being
 * rotated, which is why the links of attempts from kept_from on stay. */
static void remove_dangling_links(const char *directory, int64_t kept_from) {
        _cleanup_(names_done) Names names = {};

        (void) directory_list(CONTAINER_LOGS_DIR, &names);
        FOREACH_ITEM(name, names) {
                const FilePath link = file_path(CONTAINER_LOGS_DIR "/%s", *name);
                char target[PATH_MAX] = "";
                const char *below;

                below = readlink(link.text, target, sizeof(target) - 1) > 0 ? startswith(target, directory)
                                                                            : NULL;
                if (below && below[0] == '/' && attempt_of(strrchr(below, '/') + 1) < kept_from &&
                    access(target, F_OK) < 0)
                        (void) unlink(link.text);
        }
}

int logs_prepare(const PodRecord *record, const char *container, uint32_t *attempt, Error *error) {
        _cleanup_(names_done) Names names = {};
        const FilePath directory = file_path("%s/%s", record->log_directory, container);
        int r = directory_make(directory.text, 0755) ?: directory_list(directory.text, &names);

        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", directory.text);

        FOREACH_ITEM(name, names)
                *attempt = (uint32_t) MAX((int64_t) *attempt, attempt_of(*name) + 1);
        FOREACH_ITEM(name, names)
                if (attempt_of(*name) >= 0 && attempt_of(*name) + 1 < *attempt)
                        (void) unlink(FILE_PATH("%s/%s", directory.text, *name));

        if (*attempt > 0)
                remove_dangling_links(directory.text, *attempt - 1);
        return 0;
}

int logs_link(const PodRecord *record, const char *container, uint32_t attempt, const char *id) {
        const Metadata *metadata = &record->spec->metadata;
        const FilePath stem = file_path("%s_%s_%s-%s", metadata->name, metadata->namespace, container, id);
        const FilePath link = file_path(CONTAINER_LOGS_DIR "/%.*s.log", LINK_STEM_MAX, stem.text);
        _cleanup_free_ char *target = logs_path(record, container, attempt);
        int r = target ? directory_make(CONTAINER_LOGS_DIR, 0755) : -ENOMEM;

        if (r < 0)
                return r;

        /* A name that was cut short may be an earlier run's too. */
        (void) unlink(link.text);
        return symlink(target, link.text) < 0 ? negative_errno() : 0;
}

int logs_remove(const PodRecord *record, Error *error) {
        int r = directory_remove(record->log_directory);

        /* A rotation that was under way may have renamed a file, or added one. */
        if (r == -ENOTEMPTY || r == -ENOENT)
                r = directory_remove(record->log_directory);

        /* A directory whose name is too long was never created. */
        if (r < 0 && r != -ENAMETOOLONG)
                return error_set(error, r, "cannot remove %s: %m", record->log_directory);
        remove_dangling_links(record->log_directory, INT64_MAX);
        return 0;
}

/* Keeps only the end of a log, in place and from the start of a record. */
static int truncate_log(const char *path) {
        _cleanup_close_ int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
        _cleanup_free_ char *end = NULL;
        const char *newline;
        ssize_t n;

        if (size <= LOG_END_BYTES)
                return size < 0 && errno != ENOENT ? negative_errno() : 0;

        end = malloc(LOG_END_BYTES);
        n = end ? pread(fd, end, LOG_END_BYTES, size - LOG_END_BYTES) : -1;
        if (n < 0)
                return negative_errno();

        newline = memchr(end, '\n', (size_t) n);
        n = newline ? end + n - (newline + 1) : 0;
        if (ftruncate(fd, n) < 0 || (n > 0 && pwrite(fd, newline + 1, (size_t) n, 0) < 0))
                return negative_errno();
        return 0;
}

static int truncate_container_logs(const char *directory) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(directory, &names);
        int64_t last = 0;

        FOREACH_ITEM(name, names)
                last = MAX(last, attempt_of(*name));
        for (size_t i = 0; i < names.count && r >= 0; i++)
                if (attempt_of(names.items[i]) == last && endswith(names.items[i], ".log"))
                        r = truncate_log(FILE_PATH("%s/%s", directory, names.items[i]));
                else
                        (void) unlink(FILE_PATH("%s/%s", directory, names.items[i]));
        return r;
}

int logs_truncate(const PodRecord *record, Error *error) {
        FOREACH_ITEM(container, record->spec->all_containers) {
                const FilePath directory = file_path("%s/%s", record->log_directory, container->name);
                int r = truncate_container_logs(directory.text);

                if (r < 0)
                        return error_set(error, r, "cannot shorten the logs in %s: %m", directory.text);
        }
        remove_dangling_links(record->log_directory, INT64_MAX);
        return 0;
}
