/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/file-system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/text.h"

/* Some file systems report -1 for what has no bound. */
static Availability availability(uint64_t capacity, uint64_t available) {
        return capacity > INT64_MAX
                       ? (Availability){}
                       : (Availability){ (int64_t) capacity, (int64_t) MIN(available, capacity) };
}

FileSystem file_system_read(const char *path) {
        char existing[PATH_MAX];
        struct statvfs vfs;
        struct stat st;

        (void) TEXT_FORMAT(existing, "/.%s", path);
        while (stat(existing, &st) < 0) {
                if (errno != ENOENT || strrchr(existing, '/') == existing)
                        return (FileSystem){};
                *strrchr(existing, '/') = '\0';
        }
        if (statvfs(existing, &vfs) < 0)
                return (FileSystem){};

        return (FileSystem){
                .device = st.st_dev,
                .bytes = availability(vfs.f_blocks * vfs.f_frsize, vfs.f_bavail * vfs.f_frsize),
                .inodes = availability(vfs.f_files, vfs.f_ffree),
                .used_bytes = (int64_t) ((vfs.f_blocks - vfs.f_bfree) * vfs.f_frsize),
        };
}

int pids_read_capacity(int64_t *ret) {
        int64_t pid_max, threads_max;
        int r = file_read_int64("/proc/sys/kernel/pid_max", &pid_max);

        if (r >= 0)
                r = file_read_int64("/proc/sys/kernel/threads-max", &threads_max);
        if (r >= 0)
                *ret = MIN(pid_max, threads_max);
        return r;
}

Availability pids_read(void) {
        _cleanup_close_ int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
        int64_t capacity;
        const char *slash;
        char line[128];

        /* "0.20 0.18 0.12 1/80 11206": the number of tasks follows the slash. */
        if (fd < 0 || file_reread(fd, line, sizeof(line)) < 0 || !(slash = strchr(line, '/')) ||
            pids_read_capacity(&capacity) < 0)
                return (Availability){};

        return (Availability){ capacity, MAX(capacity - strtoll(slash + 1, NULL, 10), 0) };
}
