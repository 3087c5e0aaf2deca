/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files and directories. */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/macro.h"

DEFINE_CLEANUP(DIR *, closedir)

/* A path that is returned by value, for use within an argument list. A path that does not fit is cut to a
 * length that the kernel still rejects with ENAMETOOLONG. */
typedef struct FilePath {
        char text[PATH_MAX + 1];
} FilePath;
FilePath file_path(const char *format, ...) _printf_(1, 2);
#define FILE_PATH(...) (file_path(__VA_ARGS__).text)

/* Reads a regular file whole and adds a NUL. -EFBIG above max_bytes, -EISDIR for a directory, -EBADFD
 * for anything else that is not a regular file. ret_size may be NULL. */
int file_read(const char *path, size_t max_bytes, char **ret, size_t *ret_size);

/* Like file_read(), but returns -ETXTBSY while any process has the file open for writing, and keeps writers
 * out during the read. On a file system without leases, it is the same as file_read(). */
int file_read_finished(const char *path, size_t max_bytes, char **ret, size_t *ret_size);

/* What shows, without reading it, that a file has not changed. A zeroed FileVersion equals no other. */
typedef struct FileVersion {
        dev_t device;
        ino_t inode;
        off_t size;
        struct timespec changed;
} FileVersion;

/* Zeroed if the file changed so recently that another write could leave the same timestamp. Call stat()
 * before reading the file. "now" is the wall-clock time before that call. */
FileVersion file_version(const struct stat *st, time_t now);
bool file_versions_equal(const FileVersion *a, const FileVersion *b);

/* Like file_read(), for an open descriptor of any type. */
int stream_read(int fd, size_t max_bytes, char **ret, size_t *ret_size);

/* Reads a small kernel file from its start and adds a NUL. Allocates nothing. */
int file_reread(int fd, char *buffer, size_t size);
int file_read_int64(const char *path, int64_t *ret);

/* Finds a key's value in lines of "KEY VALUE", as in memory.stat. Returns -ENODATA if the key is missing. */
int keyed_int64(const char *lines, const char *key, int64_t *ret);

/* Writes all the data, or fails. */
int stream_write(int fd, const void *data, size_t size);

/* Writes to an existing file, such as one in /proc or the cgroup tree. */
int file_write(const char *path, const char *text);

/* Atomically replaces a file with one of mode 0600. A crash leaves the old text or the new, and always the
 * new once the call has returned. Allocates nothing. */
int file_replace(const char *path, const char *text);

/* Creates a file with exactly this mode, or returns -EEXIST. A failure leaves no new file. Unless "durable"
 * is set, a crash of the machine may truncate the file. */
int file_create(const char *path, const void *data, size_t size, mode_t mode, bool durable);

/* Creates a directory with exactly this mode, and its parents with 0755. Existing ones stay as they are. */
int directory_make(const char *path, mode_t mode);

typedef struct Names {
        char **items;
        size_t count;
} Names;
void names_done(Names *names);

/* Lists the entries that do not start with a dot, in byte order. A missing directory counts as empty. */
int directory_list(const char *path, Names *ret);
/* Likewise, on a file system that gives its entries' types, as the kernel's own do. */
int directory_list_subdirectories(const char *path, Names *ret);
/* Lists the symbolic links, and any entries whose type the file system does not give. */
int directory_list_links(const char *path, Names *ret);

/* Whether the path is a mount point. A mount that is stale or whose file system has shut down counts, and
 * its server is not asked. */
bool mount_exists(const char *path);

/* Deletes a tree of any depth, following no symbolic link. -EXDEV at a mount point, whose content is not
 * ours to delete. A missing path is a success. */
int directory_remove(const char *path);
