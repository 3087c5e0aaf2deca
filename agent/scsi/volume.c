/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/volume.h"

#include "base/text.h"
#include "base/work.h"
#include "scsi/disks.h"
#include "scsi/file-system.h"
#include "scsi/names.h"
#include "scsi/transport.h"
#include "volume/mount.h"

/* How long the kernel and udev may take to show a disk, and then multipathd to make its map. */
#define DEVICE_WAIT_USEC (10 * USEC_PER_SEC)
#define DEVICE_POLL_USEC (200 * USEC_PER_MSEC)

static const ScsiTransport *const transports[SCSI_KIND_COUNT] = { &iscsi_transport, &fc_transport };

/* Returns 1 for a multipath map, and 0 for a disk. */
static int find_device(const ScsiVolume *volume, const ScsiSource *source, FilePath *ret, Error *error) {
        const ScsiTransport *transport = transports[volume->kind];
        _cleanup_(arena_done) Arena arena = {};
        StringList disks = {};
        const char *map;
        int r = transport->list_disks(&arena, volume, source, &disks, error);

        if (r < 0)
                return r;
        map = multipath_find_map(&arena, &disks);
        if (arena.exhausted)
                return error_set(error, -ENOMEM, "%m");
        if (disks.count == 0)
                return error_set(error, -ENODEV, "the node has no disk for %s; %s",
                                 scsi_base_name(volume->handle), transport->advice);

        *ret = file_path("/dev/%s", map ?: disks.items[0]);
        if (access(ret->text, F_OK) < 0)
                return error_set(error, -ENODEV, "%s is missing; check that /dev is a devtmpfs", ret->text);
        return map != NULL;
}

int scsi_volume_find_device(const ScsiVolume *volume, const ScsiSource *source, FilePath *ret,
                            Error *error) {
        int r = find_device(volume, source, ret, error);

        return MIN(r, 0);
}

/* multipathd cannot make a map of a disk that is mounted already. */
static int await_device(const ScsiVolume *volume, const ScsiSource *source, FilePath *ret, Error *error) {
        bool expects_map = (volume->kind == SCSI_FC || source->portals.count > 0) && multipath_is_loaded(),
             has_disk = false;
        usec_t deadline = clock_monotonic() + DEVICE_WAIT_USEC;

        for (;;) {
                int r = find_device(volume, source, ret, error);

                if (r == 0 && !has_disk)
                        deadline = clock_monotonic() + DEVICE_WAIT_USEC;
                has_disk = has_disk || r == 0;
                if (r > 0 || (r == 0 && !expects_map) || (r < 0 && r != -ENODEV) ||
                    clock_monotonic() > deadline)
                        return MIN(r, 0);
                if (work_is_cancelled())
                        return error_set(error, -ECANCELED, "%m");
                (void) usleep(DEVICE_POLL_USEC);
        }
}

int scsi_volume_stage(const ScsiVolume *volume, const Storage *storage, const char *name, bool read_only,
                      const DataObject *secret, Error *error) {
        _cleanup_close_ int lock_fd = -EBADF;
        FilePath device;
        bool is_new;
        int r;

        if (mount_exists(volume->directory))
                return 0;

        r = transports[volume->kind]->attach(volume, storage, name, secret, error)
                    ?: await_device(volume, storage->scsi, &device, error);
        if (r < 0)
                return r;

        if (!storage->is_block &&
            (lock_fd = disk_lock_against_other_paths(strrchr(device.text, '/') + 1, error)) < 0)
                return lock_fd;

        is_new = access(volume->directory, F_OK) < 0;
        r = scsi_directory_make(volume, error);
        if (r < 0 || storage->is_block)
                return r;

        r = device_mount(&(DeviceMount){ device.text, volume->directory, storage->scsi->fs_type,
                                         storage->mount_options, read_only },
                         error);
        /* A Fibre Channel disk that was never mounted may be the node's own, and is not keelet's
         * to remove. */
        if (is_new && r < 0 && r != -ECANCELED && r != -ETIMEDOUT && r != -EBUSY)
                (void) rmdir(volume->directory);
        return r;
}

/* Nothing claims a device that a container uses raw, so only its pod's mount shows that use. */
static int check_unmapped(const ScsiVolume *volume, Error *error) {
        _cleanup_free_ char *path = NULL;
        int r = mount_find_below(volume->directory, NULL, &path);

        if (r > 0)
                return error_set(error, -EBUSY,
                                 "it is still mounted on %s; unmount that once its pod has gone", path);
        return r < 0 ? error_set(error, r, "cannot read the mount table: %m") : 0;
}

int scsi_volume_unstage(const ScsiVolume *volume, Error *error) {
        const ScsiTransport *transport = transports[volume->kind];
        bool is_block = startswith(volume->handle, SCSI_BLOCK_PREFIX);
        _cleanup_(arena_done) Arena arena = {};
        ScsiSource source;
        int r;

        /* A raw block volume's directory goes with its last pod, unless it has a data file. */
        if (!(is_block && volume->kind == SCSI_FC) && !mount_exists(volume->directory) &&
            access(volume->directory, F_OK) < 0 && errno == ENOENT)
                return 0;
        if (!scsi_handle_parse(&arena, volume->kind, volume->handle, &source))
                return error_set(error, -EINVAL, "cannot tell which disk %s is for; remove it",
                                 volume->directory);

        r = is_block ? check_unmapped(volume, error) : device_unmount(volume->directory, error);
        if (r < 0)
                return r;

        r = transport->detach(volume, &source, error);
        if (r == -EBUSY && !is_block)
                r = scsi_directory_replace(volume, error) ?: transport->detach(volume, &source, error);
        return r;
}
