/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "logs/rotated-files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW)
#define STAMP_LENGTH strlen("YYYYMMDD-hhmmss")

/* What follows the time in the name of one of the log's rotated files; NULL for any other name. */
static const char *rotated_suffix(const char *name, const char *log_name) {
        const char *dot = startswith(name, log_name);

        return dot && dot[0] == '.' && strspn(dot + 1, "0123456789-") == STAMP_LENGTH
                       ? dot + 1 + STAMP_LENGTH
                       : NULL;
}

/* The paths of the rotated files, oldest first. Can also delete what an interrupted compression left. */
static int list_rotated(const char *path, bool remove_leftovers, Names *ret) {
        const char *log_name = strrchr(path, '/') + 1;
        _cleanup_(names_done) Names names = {};
        const FilePath directory = file_path("%.*s", (int) (log_name - path), path);
        int r = directory_list(directory.text, &names);

        if (r < 0)
                return r;

        FOREACH_ITEM(name, names) {
                const char *suffix = rotated_suffix(*name, log_name);
                const char *next = name + 1 < names.items + names.count ? name[1] : "";
                _cleanup_free_ char *file = NULL;

                if (!suffix || !TEXT_IN(suffix, "", ".gz", ".tmp"))
                        continue;
                file = text_printf("%s%s", directory.text, *name);
                if (!file)
                        return -ENOMEM;

                if (streq(suffix, ".tmp") || streq(startswith(next, *name), ".gz")) {
                        if (remove_leftovers)
                                (void) unlink(file);
                } else if (!ARRAY_PUSH(*ret, TAKE_PTR(file)))
                        return -ENOMEM;
        }
        return 0;
}

static int rename_no_replace(const char *from, const char *to) {
        if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) >= 0)
                return 0;

        /* NFS, for one, lacks the flag. */
        return errno != EINVAL || link(from, to) < 0 || unlink(from) < 0 ? negative_errno() : 0;
}

int log_file_rotate(const char *path, int64_t max_files, usec_t realtime, char **ret) {
        _cleanup_(names_done) Names files = {};
        _cleanup_free_ char *rotated = NULL;
        time_t seconds = realtime / USEC_PER_SEC;
        char stamp[32] = "";
        struct tm tm;
        int r = list_rotated(path, true, &files);

        if (r < 0)
                return r;
        for (size_t i = 0; i + (size_t) MAX(max_files - 2, 0) < files.count; i++)
                if (unlink(files.items[i]) < 0 && errno != ENOENT)
                        return negative_errno();

        /* In local time the names would fall out of order each autumn. */
        if (!gmtime_r(&seconds, &tm) || strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", &tm) == 0)
                return -ERANGE;
        rotated = text_printf("%s.%s", path, stamp);
        r = rotated ? rename_no_replace(path, rotated) : -ENOMEM;
        if (r < 0)
                return r;

        *ret = TAKE_PTR(rotated);
        return 0;
}

int log_file_restore(const char *path, const char *rotated) {
        return rename_no_replace(rotated, path);
}

static int deflate_file(int from, int to, const atomic_bool *cancelled) {
        _cleanup_close_ int copy = fcntl(to, F_DUPFD_CLOEXEC, 3);
        gzFile stream = copy < 0 ? NULL : gzdopen(copy, "wb");
        char buffer[16 * KIB];
        int r = 0;

        if (!stream)
                return negative_errno();
        copy = -EBADF;

        for (ssize_t n; r >= 0 && (n = read(from, buffer, sizeof(buffer))) != 0;)
                if (*cancelled)
                        r = -ECANCELED;
                else if (n < 0 || gzwrite(stream, buffer, (unsigned) n) != n)
                        r = negative_errno();

        if (gzclose(stream) != Z_OK && r >= 0)
                r = negative_errno();
        return r < 0 ? r : fdatasync(to) < 0 ? negative_errno() : 0;
}

static int compress_file(const char *path, const atomic_bool *cancelled) {
        _cleanup_close_ int from = -EBADF, to = -EBADF;
        const FilePath temporary = file_path("%s.tmp", path);
        struct stat st;
        int r;

        from = open(path, READ_FLAGS);
        if (from < 0 || fstat(from, &st) < 0)
                return negative_errno();
        to = open(temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, st.st_mode & 0666);
        if (to < 0)
                return negative_errno();

        r = deflate_file(from, to, cancelled);
        if (r >= 0 && rename(temporary.text, FILE_PATH("%s.gz", path)) < 0)
                r = negative_errno();
        (void) unlink(r < 0 ? temporary.text : path);

        /* Nobody will read the compressed file soon, and its page cache is charged to keelet. */
        (void) posix_fadvise(to, 0, 0, POSIX_FADV_DONTNEED);
        return r;
}

int log_file_compress(const char *path, const atomic_bool *cancelled) {
        _cleanup_(names_done) Names files = {};
        int r = list_rotated(path, true, &files);

        for (size_t i = 0; r >= 0 && i + 1 < files.count; i++)
                if (!endswith(files.items[i], ".gz"))
                        r = compress_file(files.items[i], cancelled);
        return r;
}

int log_file_open(const char *path) {
        _cleanup_(names_done) Names files = {};
        int fd = open(path, READ_FLAGS);

        if (fd >= 0 || errno != ENOENT)
                return fd >= 0 ? fd : negative_errno();

        if (list_rotated(path, false, &files) >= 0 && files.count > 0 &&
            !endswith(files.items[files.count - 1], ".gz"))
                fd = open(files.items[files.count - 1], READ_FLAGS);

        /* log_file_restore() may have renamed the file back meanwhile. */
        if (fd < 0)
                fd = open(path, READ_FLAGS);
        return fd >= 0 ? fd : negative_errno();
}

bool log_file_is_replaced(const char *path, int fd) {
        struct stat named, opened;

        return lstat(path, &named) >= 0 && fstat(fd, &opened) >= 0 &&
               (named.st_ino != opened.st_ino || named.st_dev != opened.st_dev);
}
