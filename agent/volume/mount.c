/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/mount.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/text.h"

#define ATIME_FLAGS (MS_NOATIME | MS_RELATIME | MS_STRICTATIME)

int mount_bind(int source_fd, const char *target) {
        char source[32];

        (void) TEXT_FORMAT(source, "/proc/self/fd/%i", source_fd);
        return mount(source, target, NULL, MS_BIND, NULL) < 0 ? negative_errno() : 0;
}

int mount_restrict(const char *path, const StringList *options, bool read_only) {
        static const struct {
                const char *name;
                unsigned long flag, reported;
        } known[] = {
                { "ro", MS_RDONLY, ST_RDONLY },
                { "nosuid", MS_NOSUID, ST_NOSUID },
                { "nodev", MS_NODEV, ST_NODEV },
                { "noexec", MS_NOEXEC, ST_NOEXEC },
                { "nodiratime", MS_NODIRATIME, ST_NODIRATIME },
                { "noatime", MS_NOATIME, ST_NOATIME },
                { "relatime", MS_RELATIME, ST_RELATIME },
                { "strictatime", MS_STRICTATIME, 0 },
        };
        unsigned long flags = read_only ? MS_RDONLY : 0, inherited = 0;
        struct statvfs now;

        FOREACH_ITEM(option, *options)
                for (size_t i = 0; i < ELEMENTSOF(known); i++)
                        if (streq(*option, known[i].name))
                                flags |= known[i].flag;
        if (flags == 0)
                return 0;

        if (statvfs(path, &now) < 0)
                return negative_errno();
        for (size_t i = 0; i < ELEMENTSOF(known); i++)
                if (now.f_flag & known[i].reported)
                        inherited |= known[i].flag;
        if (flags & ATIME_FLAGS)
                inherited &= ~(unsigned long) ATIME_FLAGS;

        return mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | flags | inherited, NULL) < 0 ? negative_errno()
                                                                                           : 0;
}

static int detach_top(const char *path) {
        if (umount2(path, UMOUNT_NOFOLLOW) == 0)
                return 0;
        if (errno != EBUSY)
                return negative_errno();

        /* A bind is a peer of its source, which would lose the mounts below it too. */
        if (mount(NULL, path, NULL, MS_SLAVE | MS_REC, NULL) < 0 && errno != ESTALE && errno != ENOTCONN)
                return negative_errno();
        return umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 ? negative_errno() : 0;
}

int mount_detach(const char *path, Error *error) {
        while (mount_exists(path)) {
                int r = detach_top(path);

                if (r < 0)
                        return error_set(error, r, "cannot unmount %s: %m", path);
        }
        return 0;
}

DEFINE_CLEANUP(FILE *, endmntent)

int mount_find_below(const char *directory, char **ret) {
        _cleanup_(endmntentp) FILE *table = NULL;
        _cleanup_free_ char *top = realpath(directory, NULL);
        char line[2 * PATH_MAX];
        struct mntent entry;

        if (!top)
                return errno == ENOENT ? 0 : negative_errno();
        table = setmntent("/proc/self/mounts", "re");
        if (!table)
                return negative_errno();

        while (getmntent_r(table, &entry, line, sizeof(line))) {
                const char *rest = startswith(entry.mnt_dir, top);

                if (rest && rest[0] == '/')
                        return text_replace(ret, entry.mnt_dir) ?: 1;
        }
        return 0;
}

bool host_has_selinux(void) {
        _cleanup_close_ int fd = -EBADF;
        char label[16];

        if (access("/sys/fs/selinux/enforce", F_OK) < 0)
                return false;

        /* Every process has this label until a policy is loaded. */
        fd = open("/proc/self/attr/current", O_RDONLY | O_CLOEXEC);
        return fd >= 0 && file_reread(fd, label, sizeof(label)) >= 0 && !streq(label, "kernel");
}
