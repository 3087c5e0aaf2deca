/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fibre Channel volumes. The adapter logs in by itself, so keelet only looks for the disks, by
 * udev's links. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "scsi/command.h"
#include "scsi/disks.h"
#include "scsi/names.h"
#include "scsi/transport.h"
#include "volume/mount.h"

/* udev writes an underscore for each blank. */
static bool is_wwid(const char *text, const char *wwid) {
        for (; *wwid; text++, wwid++)
                if (*text != (*wwid == ' ' ? '_' : *wwid))
                        return false;
        return *text == '\0';
}

bool fc_link_matches(const ScsiSource *source, const char *link) {
        FOREACH_ITEM(wwn, source->target_wwns) {
                const FieldPath end = field_path("fc-0x%s-lun-%" PRIi64, *wwn, source->lun.value);

                if (streq(link, end.text) ||
                    (startswith(link, "pci-") && endswith(link, AT("-%s", end.text))))
                        return true;
        }
        FOREACH_ITEM(wwid, source->wwids)
                if (startswith(link, "scsi-") && is_wwid(link + strlen("scsi-"), *wwid))
                        return true;
        return false;
}

static int list_disks(Arena *arena, const ScsiVolume *volume, const ScsiSource *source, StringList *ret,
                      Error *error) {
        const char *directory = source->target_wwns.count > 0 ? "/dev/disk/by-path" : "/dev/disk/by-id";
        _cleanup_(names_done) Names links = {};
        StringList disks = {};
        int r = directory_list(directory, &links);

        FOREACH_ITEM(link, links) {
                _cleanup_free_ char *device = fc_link_matches(source, *link)
                                                      ? realpath(FILE_PATH("%s/%s", directory, *link), NULL)
                                                      : NULL;

                if (device)
                        string_list_append(arena, &disks, strrchr(device, '/') + 1);
        }
        if (r < 0 || arena->exhausted)
                return error_set(error, r < 0 ? r : -ENOMEM, "cannot list %s: %m", directory);

        *ret = disks;
        return 0;
}

/* A scan of an iSCSI host would add LUNs that are not this node's, and wait for a target that hangs. */
static void scan_hosts(const ScsiVolume *volume) {
        _cleanup_(names_done) Names hosts = {};

        (void) directory_list("/sys/class/scsi_host", &hosts);
        FOREACH_ITEM(host, hosts)
                if (access(FILE_PATH("/sys/class/iscsi_host/%s", *host), F_OK) < 0)
                        (void) sysfs_write(AT("%s %s", *host, volume->handle),
                                           FILE_PATH("/sys/class/scsi_host/%s/scan", *host), "- - -",
                                           &(Error){});
}

/* Without a map, the disk may have paths that the node has not seen yet. */
static int attach(const ScsiVolume *volume, const Storage *storage, const char *name,
                  const DataObject *secret, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        StringList disks = {};
        int r = list_disks(&arena, volume, storage->scsi, &disks, error);

        if (r >= 0 && !multipath_find_map(&arena, &disks))
                scan_hosts(volume);
        return r;
}

static bool is_node_of(const char *path, const char *disk) {
        struct stat a, b;

        return disk && stat(path, &a) == 0 && stat(FILE_PATH("/dev/%s", disk), &b) == 0 &&
               S_ISBLK(a.st_mode) && a.st_rdev == b.st_rdev;
}

/* Returns whether a pod has one of the disks, or their map, as a raw block volume. That makes no claim, and
 * the pod's volume may name the disk in another way than this one does. */
static int is_used_raw(Arena *arena, const ScsiVolume *volume, const StringList *disks, Error *error) {
        const FilePath directory =
                file_path("%.*s" SCSI_BLOCK_PREFIX,
                          (int) (strlen(volume->directory) - strlen(volume->handle)), volume->directory);
        _cleanup_(mount_table_done) MountTable table = {};
        const char *map = multipath_find_map(arena, disks);
        int r;

        while ((r = mount_table_next(&table)) > 0)
                FOREACH_ITEM(disk, *disks)
                        if (startswith(table.entry.mnt_dir, directory.text) &&
                            (is_node_of(table.entry.mnt_dir, *disk) || is_node_of(table.entry.mnt_dir, map)))
                                return true;
        return r < 0 ? error_set(error, r, "cannot read the mount table: %m") : false;
}

static int detach(const ScsiVolume *volume, const ScsiSource *source, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        StringList disks = {};
        int r = list_disks(&arena, volume, source, &disks, error);

        if (r >= 0 && disks.count == 0 && source->wwids.count > 0)
                r = list_disks(&arena, volume,
                               &(ScsiSource){ SCSI_FC, .wwids = scsi_split_at_dashes(
                                                               &arena, source->wwids.items[0]) },
                               &disks, error);
        r = r ?: is_used_raw(&arena, volume, &disks, error) ?: disks_remove(&disks, error);
        return r < 0 ? r : scsi_directory_remove(volume, error);
}

const ScsiTransport fc_transport = {
        attach, list_disks, detach,
        "check its targetWWNs and lun or its wwids against /dev/disk, and that the storage offers it to this node"
};
