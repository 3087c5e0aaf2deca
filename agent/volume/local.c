/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/local.h"

#include <sys/stat.h>

#include "keelet/control.h"
#include "volume/block-device.h"
#include "volume/hung-mount.h"
#include "volume/lock.h"
#include "volume/mount.h"
#include "volume/ownership.h"

#define LOCK_FILE KEELET_RUNTIME_DIR "/local-volumes.lock"

int local_check(const Storage *storage, Error *error) {
        int r = path_check_responsive(storage->path, error);
        struct stat st;

        if (r < 0)
                return r;
        if (stat(storage->path, &st) < 0)
                return error_set(error, negative_errno(),
                                 "local PersistentVolume \"%s\": %s: %m; create it on this node",
                                 storage->name, storage->path);
        if (S_ISBLK(st.st_mode))
                return error_set(
                        error, -EOPNOTSUPP,
                        "local PersistentVolume \"%s\" names the block device %s, which keelet does not format or mount; mount it on the node and name that directory, or use volumeMode Block",
                        storage->name, storage->path);
        if (!S_ISDIR(st.st_mode))
                return error_set(error, -ENOTDIR, "local PersistentVolume \"%s\": %s is not a directory",
                                 storage->name, storage->path);
        return 0;
}

/* Locks one byte of the lock file, chosen by the directory's inode. Two directories that share a byte merely
 * take turns. A lock on the directory itself could be held for ever by a container that mounts it. */
int local_lock(const Storage *storage, const char *lock_file) {
        struct stat st;

        if (stat(storage->path, &st) < 0)
                return negative_errno();
        return lock_acquire(lock_file, st.st_ino ^ ((uint64_t) st.st_dev << 32));
}

static int local_mount(const Storage *storage, const char *target, bool read_only, Error *error) {
        return mount_bind_directory(storage->path, target, &storage->mount_options, read_only, error);
}

/* Returns 1 if any pod has the volume's directory mounted, 0 if none has. */
static int is_mounted_by_any_pod(const PodRecord *record, const Storage *storage) {
        _cleanup_(names_done) Names uids = {};
        int r = directory_list(FILE_PATH("%s/..", record->directory), &uids);

        if (r < 0)
                return r;
        FOREACH_ITEM(uid, uids) {
                const FilePath binds = file_path("%s/../%s/volumes/" PLUGIN_LOCAL, record->directory, *uid);
                _cleanup_(names_done) Names names = {};

                r = directory_list(binds.text, &names);
                if (r < 0 && r != -ENOTDIR)
                        return r;
                FOREACH_ITEM(name, names)
                        if (mount_is_bind_of(storage->path, FILE_PATH("%s/%s", binds.text, *name)))
                                return 1;
        }
        return 0;
}

/* Where the kubelet keeps each pod's mount of the device that POD/volumeDevices/PLUGIN/NAME links to. */
static FilePath device_mount_path(const char *link) {
        const char *name = strrchr(link, '/') + 1,
                   *uid_end = name - strlen("/volumeDevices/" PLUGIN_LOCAL "/");
        const char *uid = (const char *) memrchr(link, '/', (size_t) (uid_end - link)) + 1;

        return file_path("%.*splugins/kubernetes.io/local-volume/volumeDevices/%s/%.*s",
                         (int) (uid - strlen("pods/") - link), link, name, (int) (uid_end - uid), uid);
}

static int map(const VolumeLocation *location, Error *error) {
        return block_device_link(location->storage.path, location->path, error)
                       ?: block_device_hold(location->storage.path, device_mount_path(location->path).text,
                                            error);
}

static int unmap(const char *link, Error *error) {
        return block_device_release(device_mount_path(link).text, error) ?: entry_remove(link, error);
}

/* The fsGroup is applied only while no pod has the volume mounted. It is applied before the bind mount, so a
 * mount that exists shows that both were done. A pod without an fsGroup takes the lock too, or it could
 * start while the files' group is being changed for another pod. */
static int set_up(const PodRecord *record, const VolumeSetup *setup, Error *error) {
        const VolumeLocation *location = &setup->location;
        const Storage *storage = &location->storage;
        _cleanup_close_ int lock_fd = -EBADF;
        int r;

        if (storage->is_block)
                return map(location, error);

        if (mount_exists(location->path))
                return local_mount(storage, location->path, location->read_only, error);

        r = local_check(storage, error);
        if (r < 0)
                return r;
        lock_fd = local_lock(storage, LOCK_FILE);
        if (lock_fd < 0)
                return error_set(error, lock_fd, "cannot lock %s in " LOCK_FILE ": %m", storage->path);

        if (record->spec->fs_group.set && !location->read_only && !setup->is_in_use) {
                r = is_mounted_by_any_pod(record, storage);
                if (r < 0)
                        return error_set(error, r, "cannot tell whether another pod uses %s: %m",
                                         storage->path);
                r = r > 0 ? 0 : ownership_apply_fs_group(record->spec, storage->path, error);
                if (r < 0)
                        return r;
        }
        return local_mount(storage, location->path, location->read_only, error);
}

/* A kubelet mounts a block device once for the node, and bind-mounts that into each pod. Such a bind mount
 * stays, since without it nothing would show that the device is still mounted. */
static int tear_down(const char *path, Error *error) {
        const char *name = strrchr(path, '/') + 1;
        const FilePath device = file_path("%.*s../../../../plugins/kubernetes.io/local-volume/mounts/%s",
                                          (int) (name - path), path, name);

        return mount_exists(device.text) ? 0 : mount_detach(path, error);
}

const VolumeOps local_ops = { .selinux_relabel = true,
                              .set_up = set_up,
                              .check = volume_check_responsive,
                              .tear_down = tear_down,
                              .unmap = unmap };
