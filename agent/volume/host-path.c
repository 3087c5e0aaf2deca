/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/host-path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "volume/hung-mount.h"

static int create_host_path(const char *path, HostPathType type) {
        _cleanup_close_ int fd = -EBADF;

        if (type == HOST_PATH_DIRECTORY_OR_CREATE)
                return directory_make(path, 0755);
        if (type != HOST_PATH_FILE_OR_CREATE)
                return -ENOENT;

        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        return fd < 0 ? negative_errno() : 0;
}

int host_path_prepare(const char *path, HostPathType type, Error *error) {
        static const mode_t formats[] = {
                [HOST_PATH_DIRECTORY_OR_CREATE] = S_IFDIR,
                [HOST_PATH_DIRECTORY] = S_IFDIR,
                [HOST_PATH_FILE_OR_CREATE] = S_IFREG,
                [HOST_PATH_FILE] = S_IFREG,
                [HOST_PATH_SOCKET] = S_IFSOCK,
                [HOST_PATH_CHAR_DEVICE] = S_IFCHR,
                [HOST_PATH_BLOCK_DEVICE] = S_IFBLK,
        };
        const char *type_name = host_path_type_names[type];
        struct stat st;
        int r = path_check_responsive(path, error);

        if (r < 0 || type == HOST_PATH_UNCHECKED)
                return r;

        if (stat(path, &st) < 0)
                r = errno == ENOENT ? create_host_path(path, type) : negative_errno();
        else if ((st.st_mode & S_IFMT) != formats[type])
                return error_set(error, -EINVAL, "hostPath %s is not of type %s", path, type_name);

        return r < 0 ? error_set(error, r, "hostPath %s of type %s: %m", path, type_name) : 0;
}

/* Running containers keep what they mounted, whatever is at the path by now. */
static int set_up(const PodRecord *record, const VolumeSetup *setup, Error *error) {
        const VolumeLocation *location = &setup->location;

        return setup->is_in_use ? 0
                                : host_path_prepare(location->path, location->storage.host_path_type, error);
}

/* The runtime creates a directory at a path that is missing. So for a path without a type, a marker file
 * records that the path was not a directory, and no container is created while such a path is missing. */
static int check(const VolumeLocation *location, Error *error) {
        const FilePath marker = file_path("%s/not-a-directory", location->state_directory);
        int r = host_path_prepare(location->path, location->storage.host_path_type, error);
        struct stat st;

        if (r < 0 || location->storage.host_path_type != HOST_PATH_UNCHECKED)
                return r;

        if (stat(location->path, &st) == 0) {
                if (S_ISDIR(st.st_mode))
                        (void) unlink(marker.text);
                else if (directory_make(location->state_directory, 0750) >= 0)
                        (void) file_create(marker.text, "", 0, 0644, /* durable= */ false);
        } else if (errno == ENOENT && access(marker.text, F_OK) == 0)
                return error_set(error, -ENOENT,
                                 "hostPath %s is gone, and was not a directory; bring it back",
                                 location->path);
        return 0;
}

const VolumeOps host_path_ops = { .uses_storage_path = true, .set_up = set_up, .check = check };
