/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/mount.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/text.h"

#define ATIME_FLAGS (MS_NOATIME | MS_RELATIME | MS_STRICTATIME)

int mount_bind(int source_fd, const char *target) {
        return mount(AT("/proc/self/fd/%i", source_fd), target, NULL, MS_BIND, NULL) < 0 ? negative_errno()
                                                                                         : 0;
}

static int identify(const char *path, struct statx *ret) {
        return statx(AT_FDCWD, path, AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_INO, ret);
}

bool mount_is_bind_of(const char *source, const char *target) {
        struct statx a, b;

        return mount_exists(target) && identify(source, &a) == 0 && identify(target, &b) == 0 &&
               a.stx_dev_major == b.stx_dev_major && a.stx_dev_minor == b.stx_dev_minor &&
               a.stx_ino == b.stx_ino;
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

static int bind_directory(const char *source, const char *target) {
        _cleanup_close_ int fd = open(source, O_PATH | O_DIRECTORY | O_CLOEXEC);

        if (fd < 0)
                return negative_errno();
        return directory_make(target, 0750) ?: mount_bind(fd, target);
}

int mount_bind_directory(const char *source, const char *target, const StringList *options, bool read_only,
                         Error *error) {
        int r = mount_exists(target) ? 0 : bind_directory(source, target);

        /* A bind mount takes no options, so they need a second call. An earlier try may have ended between
         * the two. */
        if (r >= 0)
                r = mount_restrict(target, options, read_only);
        return r < 0 ? error_set(error, r, "cannot bind %s on %s: %m", source, target) : 0;
}

static int detach_top(const char *path) {
        if (umount2(path, UMOUNT_NOFOLLOW) == 0)
                return 0;
        if (errno != EBUSY)
                return negative_errno();

        /* A bind mount shares propagation with its source. Unless it is made a slave first, the source would
         * lose its own submounts too. */
        if (mount(NULL, path, NULL, MS_SLAVE | MS_REC, NULL) < 0 && errno != ESTALE && errno != ENOTCONN)
                return negative_errno();
        return umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 ? negative_errno() : 0;
}

int mount_detach(const char *path, Error *error) {
        while (mount_exists(path)) {
                int r = detach_top(path);

                /* Another thread may have unmounted it meanwhile. */
                if (r < 0 && mount_exists(path))
                        return error_set(error, r, "cannot unmount %s: %m", path);
        }
        return 0;
}

int entry_remove(const char *path, Error *error) {
        if (remove(path) < 0 && errno != ENOENT)
                return error_set(error, negative_errno(), "cannot remove %s: %m", path);
        return 0;
}

int parent_make(const char *path, Error *error) {
        const FilePath parent = file_path("%.*s", (int) (strrchr(path, '/') - path), path);
        int r = directory_make(parent.text, 0750);

        return r < 0 ? error_set(error, r, "cannot create %s: %m", parent.text) : 0;
}

int unmount_at_depth(const char *path, unsigned depth, int (*unmount)(const char *path, Error *error),
                     Error *error) {
        _cleanup_(names_done) Names names = {};
        int r;

        if (depth == 0)
                return unmount(path, error);

        r = directory_list(path, &names);
        if (r < 0)
                return error_set(error, r, "cannot list %s: %m", path);
        for (size_t i = 0; i < names.count && r >= 0; i++)
                r = unmount_at_depth(FILE_PATH("%s/%s", path, names.items[i]), depth - 1, unmount, error);
        return r;
}

int mount_table_next(MountTable *table) {
        if (!table->file && !(table->file = setmntent("/proc/self/mounts", "re")))
                return negative_errno();
        return getmntent_r(table->file, &table->entry, table->line, sizeof(table->line)) != NULL;
}

void mount_table_done(MountTable *table) {
        if (table->file)
                (void) endmntent(table->file);
}

int mount_find_below(const char *directory, const char *except, char **ret) {
        _cleanup_(mount_table_done) MountTable table = {};
        _cleanup_free_ char *top = realpath(directory, NULL);
        int r;

        if (!top)
                return errno == ENOENT ? 0 : negative_errno();
        while ((r = mount_table_next(&table)) > 0) {
                const char *rest = startswith(table.entry.mnt_dir, top);

                if (rest && rest[0] == '/' && !(except && startswith(rest, except)))
                        return text_replace(ret, table.entry.mnt_dir) ?: 1;
        }
        return r;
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
