/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"

static int read_to_end(int fd, size_t expected_bytes, size_t max_bytes, char **ret, size_t *ret_size) {
        _cleanup_free_ char *text = NULL;
        size_t size = 0, capacity = 0;

        for (;;) {
                ssize_t n;

                if (size == capacity) {
                        char *grown;

                        capacity = MAX(2 * capacity, expected_bytes + 1024);
                        grown = realloc(text, capacity + 1);
                        if (!grown)
                                return -ENOMEM;
                        text = grown;
                }

                n = read(fd, text + size, capacity - size);
                if (n < 0)
                        return negative_errno();
                if (n == 0)
                        break;
                size += (size_t) n;
                if (size > max_bytes)
                        return -EFBIG;
        }

        text[size] = '\0';
        *ret = TAKE_PTR(text);
        if (ret_size)
                *ret_size = size;
        return 0;
}

int stream_read(int fd, size_t max_bytes, char **ret, size_t *ret_size) {
        return read_to_end(fd, 0, max_bytes, ret, ret_size);
}

int file_read(const char *path, size_t max_bytes, char **ret, size_t *ret_size) {
        _cleanup_close_ int fd = -EBADF;
        struct stat st;

        /* Checked before opening, which has effects of its own on devices and pipes. */
        if (stat(path, &st) < 0)
                return negative_errno();
        if (!S_ISREG(st.st_mode))
                return S_ISDIR(st.st_mode) ? -EISDIR : -EBADFD;
        if ((uint64_t) st.st_size > max_bytes)
                return -EFBIG;

        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        return fd < 0 ? negative_errno() : read_to_end(fd, (size_t) st.st_size, max_bytes, ret, ret_size);
}

/* NFS and SMB also refuse a lease when the server granted no delegation, so a refusal proves no writer. */
static bool is_on_network(int fd) {
        struct statfs fs;

        return fstatfs(fd, &fs) < 0 || fs.f_type == NFS_SUPER_MAGIC || fs.f_type == CIFS_SUPER_MAGIC ||
               fs.f_type == SMB2_SUPER_MAGIC;
}

int file_read_finished(const char *path, size_t max_bytes, char **ret, size_t *ret_size) {
        _cleanup_close_ int fd = -EBADF;
        struct stat st;

        if (stat(path, &st) == 0 && S_ISREG(st.st_mode))
                fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

        /* A waiting writer signals the lease's holder. Unlike SIGIO, SIGURG is ignored by default. */
        if (fd >= 0 && !is_on_network(fd) && fcntl(fd, F_SETSIG, SIGURG) == 0 &&
            fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN)
                return -ETXTBSY;
        return file_read(path, max_bytes, ret, ret_size);
}

/* The coarsest timestamps, FAT's, have steps of two seconds. */
#define TIMESTAMP_STEP_SECONDS 2

FileVersion file_version(const struct stat *st, time_t now) {
        if (st->st_ctim.tv_sec + TIMESTAMP_STEP_SECONDS >= now)
                return (FileVersion){};
        return (FileVersion){ st->st_dev, st->st_ino, st->st_size, st->st_ctim };
}

bool file_versions_equal(const FileVersion *a, const FileVersion *b) {
        return a->changed.tv_sec != 0 && a->device == b->device && a->inode == b->inode &&
               a->size == b->size && a->changed.tv_sec == b->changed.tv_sec &&
               a->changed.tv_nsec == b->changed.tv_nsec;
}

int file_reread(int fd, char *buffer, size_t size) {
        ssize_t n = pread(fd, buffer, size - 1, 0);

        if (n < 0)
                return negative_errno();
        buffer[n] = '\0';
        return 0;
}

int file_read_int64(const char *path, int64_t *ret) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        char text[32];
        int r;

        r = fd < 0 ? negative_errno() : file_reread(fd, text, sizeof(text));
        if (r < 0)
                return r;
        text[strcspn(text, "\n")] = '\0';
        return text_to_int64(text, ret);
}

int keyed_int64(const char *lines, const char *key, int64_t *ret) {
        for (const char *line = lines; *line; line += *line == '\n') {
                const char *value = startswith(line, key);

                if (value && *value == ' ') {
                        *ret = strtoll(value, NULL, 10);
                        return 0;
                }
                line = strchrnul(line, '\n');
        }
        return -ENODATA;
}

int stream_write(int fd, const void *data, size_t size) {
        const char *text = data;

        for (size_t left = size; left > 0;) {
                ssize_t n = write(fd, text, left);

                if (n <= 0)
                        return negative_errno();
                text += n;
                left -= (size_t) n;
        }
        return 0;
}

int file_write(const char *path, const char *text) {
        _cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);

        return fd < 0 ? negative_errno() : stream_write(fd, text, strlen(text));
}

static int sync_parent(char *path) {
        _cleanup_close_ int fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        /* EINVAL means that the file system cannot sync directories. */
        return fd < 0 || (fsync(fd) < 0 && errno != EINVAL) ? negative_errno() : 0;
}

int file_replace(const char *path, const char *text) {
        _cleanup_close_ int fd = -EBADF;
        char temporary[PATH_MAX];
        int r = TEXT_FORMAT(temporary, "%s.new", path);

        if (r < 0)
                return r;

        fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (fd < 0)
                return negative_errno();

        r = stream_write(fd, text, strlen(text));
        if (r >= 0 && (fsync(fd) < 0 || rename(temporary, path) < 0))
                r = negative_errno();
        if (r < 0)
                (void) unlink(temporary);
        return r < 0 ? r : sync_parent(temporary);
}

int file_create(const char *path, const void *data, size_t size, mode_t mode, bool durable) {
        _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        int r;

        if (fd < 0)
                return negative_errno();

        r = stream_write(fd, data, size);
        if (r >= 0 && (fchmod(fd, mode) < 0 || (durable && fsync(fd) < 0)))
                r = negative_errno();
        if (r < 0)
                (void) unlink(path);
        return r;
}

static int make_one(const char *path, mode_t mode) {
        struct stat st;

        if (mkdir(path, mode) == 0)
                return chmod(path, mode) < 0 ? negative_errno() : 0;
        if (errno != EEXIST || stat(path, &st) < 0)
                return negative_errno();
        return S_ISDIR(st.st_mode) ? 0 : -ENOTDIR;
}

int directory_make(const char *path, mode_t mode) {
        char parent[PATH_MAX];
        int r = make_one(path, mode);

        if (r != -ENOENT || isempty(path))
                return r;

        r = TEXT_FORMAT(parent, "%s", path);
        for (char *slash = strchr(parent + 1, '/'); slash && r >= 0; slash = strchr(slash + 1, '/')) {
                if (slash[strspn(slash, "/")] == '\0')
                        break; /* the directory itself, with a trailing slash */
                *slash = '\0';
                r = make_one(parent, 0755);
                *slash = '/';
        }
        return r < 0 ? r : make_one(path, mode);
}

void names_done(Names *names) {
        FOREACH_ITEM(name, *names)
                free(*name);
        free(names->items);
        *names = (Names){};
}

/* types has a bit for each d_type that is wanted. */
static int list_entries(const char *path, unsigned types, Names *ret) {
        _cleanup_(closedirp) DIR *directory = opendir(path);
        _cleanup_(names_done) Names names = {};

        if (!directory && errno != ENOENT)
                return negative_errno();

        while (directory) {
                const struct dirent *entry;
                char **name;

                errno = 0;
                entry = readdir(directory);
                if (!entry && errno != 0)
                        return negative_errno();
                if (!entry)
                        break;
                if (entry->d_name[0] == '.' || !(types & 1U << entry->d_type))
                        continue;

                name = ARRAY_APPEND(names);
                if (!name || text_replace(name, entry->d_name) < 0)
                        return -ENOMEM;
        }

        if (names.count > 1)
                qsort(names.items, names.count, sizeof(char *), text_compare_items);
        *ret = names;
        names = (Names){};
        return 0;
}

int directory_list(const char *path, Names *ret) {
        return list_entries(path, UINT_MAX, ret);
}

int directory_list_subdirectories(const char *path, Names *ret) {
        return list_entries(path, 1U << DT_DIR, ret);
}

int directory_list_links(const char *path, Names *ret) {
        return list_entries(path, 1U << DT_LNK | 1U << DT_UNKNOWN, ret);
}

FilePath file_path(const char *format, ...) {
        va_list arguments;
        FilePath path;

        va_start(arguments, format);
        (void) vsnprintf(path.text, sizeof(path.text), format, arguments);
        va_end(arguments);
        return path;
}

bool mount_exists(const char *path) {
        struct statx stx;

        if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0, &stx) < 0)
                return errno == ESTALE || errno == ENOTCONN || errno == EIO || errno == EHOSTDOWN ||
                       errno == ENODEV;
        return stx.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static bool is_mount_root(int fd) {
        struct statx stx;

        return statx(fd, "", AT_EMPTY_PATH, 0, &stx) == 0 && (stx.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static int open_subdirectory(int parent_fd, const char *name, DIR **ret) {
        _cleanup_close_ int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        if (fd < 0)
                return negative_errno();
        if (is_mount_root(fd))
                return -EXDEV;

        *ret = fdopendir(fd);
        if (!*ret)
                return negative_errno();
        (void) TAKE_FD(fd);
        return 0;
}

/* Deletes a file or an empty directory; -ENOTEMPTY for any other directory. */
static int remove_leaf(int parent_fd, const char *name) {
        if (unlinkat(parent_fd, name, 0) == 0 ||
            (errno == EISDIR && unlinkat(parent_fd, name, AT_REMOVEDIR) == 0))
                return 0;
        return errno == ENOENT ? 0 : errno == EBUSY ? -EXDEV : negative_errno();
}

static const char *next_entry(DIR *directory) {
        for (const struct dirent *entry; (entry = readdir(directory));)
                if (!TEXT_IN(entry->d_name, ".", ".."))
                        return entry->d_name;
        return NULL;
}

/* Empties one child of top: its leaves are deleted, and its subtrees move up to become children of top. */
static int hoist_children(DIR *top, const char *child_name, uint64_t *serial) {
        _cleanup_(closedirp) DIR *child = NULL;
        int r = open_subdirectory(dirfd(top), child_name, &child);

        for (const char *name; r >= 0 && (name = next_entry(child));) {
                r = remove_leaf(dirfd(child), name);
                while (r == -ENOTEMPTY || r == -EEXIST) {
                        char hoisted[32];

                        (void) TEXT_FORMAT(hoisted, "deleting-%ju", (uintmax_t) (*serial)++);
                        r = renameat2(dirfd(child), name, dirfd(top), hoisted, RENAME_NOREPLACE) < 0
                                    ? negative_errno()
                                    : 0;
                }
        }
        return r;
}

/* A workload chooses how deep its volume goes, so this flattens the tree rather than descend into it: it
 * needs two descriptors, no recursion, and no ".." that could have been moved. */
int directory_remove(const char *path) {
        uint64_t serial = 0;
        int r;

        while ((r = remove_leaf(AT_FDCWD, path)) == -ENOTEMPTY) {
                _cleanup_(closedirp) DIR *top = NULL;
                bool found = false;

                r = open_subdirectory(AT_FDCWD, path, &top);
                for (const char *name; r >= 0 && (name = next_entry(top)); found = true) {
                        r = remove_leaf(dirfd(top), name);
                        if (r == -ENOTEMPTY)
                                r = hoist_children(top, name, &serial);
                }
                if (r < 0 || !found)
                        return r < 0 ? r : -ENOTEMPTY;
        }
        return r;
}
