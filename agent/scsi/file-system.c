/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/file-system.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "scsi/command.h"

/* Ending mkfs, fsck or the replay of a journal only means that it must start again. */
#define LONG_COMMAND_USEC (USEC_PER_MINUTE * 60 * 24)

/* All the signatures that blkid knows lie this close to one end of a device. */
#define SIGNATURE_BYTES (5 * MIB)

#define BLKID_NOTHING_FOUND 2
#define FSCK_UNCORRECTED 4 /* one of the bits of its exit status */

/* The value of a line "KEY=VALUE", or empty. */
static FieldPath exported_value(const char *lines, const char *key) {
        for (const char *line = lines; *line; line = strchrnul(line, '\n'), line += *line == '\n') {
                const char *value = startswith(line, key);

                if (value && value[0] == '=')
                        return field_path("%.*s", (int) strcspn(value + 1, "\n"), value + 1);
        }
        return (FieldPath){};
}

/* One driver mounts ext2, ext3 and ext4, and ntfs has drivers such as ntfs3. Any other mismatch fails, or
 * else mounts something that is not on the device, such as proc. */
static bool can_mount(const char *fs_type, const char *found) {
        return startswith(fs_type, found) || (startswith(fs_type, "ext") && startswith(found, "ext"));
}

int device_choose_preparation(const DeviceMount *mount, const CommandOutput *blkid, Preparation *ret,
                              Error *error) {
        const FieldPath type = exported_value(blkid->text, "TYPE"),
                        table = exported_value(blkid->text, "PTTYPE");

        /* blkid also exits so if it cannot open the device, but then says why. */
        if (blkid->status == BLKID_NOTHING_FOUND && isempty(blkid->text)) {
                if (mount->read_only)
                        return error_set(
                                error, -EROFS,
                                "%s has no file system, and keelet formats no read-only volume; format it, or mount it once without readOnly",
                                mount->device);
                *ret = PREPARE_FORMAT;
                return 0;
        }

        if (blkid->status != 0 || (isempty(type.text) && isempty(table.text)))
                return error_set(
                        error, -EIO,
                        "cannot tell what is on %s, since blkid exited with %i; look at it with wipefs",
                        mount->device, blkid->status);
        if (isempty(type.text))
                return error_set(
                        error, -EMEDIUMTYPE,
                        "%s has a %s partition table, which keelet does not overwrite; check that it is the right disk",
                        mount->device, table.text);
        if (!can_mount(mount->fs_type, type.text))
                return error_set(
                        error, -EMEDIUMTYPE,
                        "%s has %s and not %s, and keelet does not overwrite it; correct the fsType, or name another disk",
                        mount->device, type.text, mount->fs_type);

        *ret = mount->read_only ? PREPARE_NOTHING : PREPARE_CHECK;
        return 0;
}

static int read_range(int fd, off_t start, off_t end) {
        char buffer[16 * KIB];

        while (start < end) {
                ssize_t n = pread(fd, buffer, sizeof(buffer), start);

                if (n <= 0)
                        return n < 0 ? negative_errno() : -EIO;
                start += n;
        }
        return 0;
}

/* Reads both ends of the device anew, and returns a descriptor that keeps them in the page cache. */
static int read_signatures(const char *device) {
        _cleanup_close_ int fd = open(device, O_RDONLY | O_CLOEXEC);
        off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
        int r;

        if (size <= 0)
                return size < 0 ? negative_errno() : -ENOMEDIUM;

        r = -posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        r = r ?: read_range(fd, 0, MIN(size, SIGNATURE_BYTES));
        r = r ?: read_range(fd, MAX(size - SIGNATURE_BYTES, 0), size);
        return r < 0 ? r : TAKE_FD(fd);
}

/* blkid gives the same answer for a device that it cannot read as for a blank one. So keelet reads the
 * device first, and blkid gets from the page cache what was read without an error. Returns a descriptor of
 * the device. While that is open, the kernel gives its name to no other disk. */
static int probe(const DeviceMount *mount, Preparation *ret, Error *error) {
        const ScsiCommand blkid = { mount->directory, ARGUMENTS("blkid", "--probe", "--no-part-details",
                                                                "--output=export", mount->device) };
        _cleanup_(command_output_done) CommandOutput output = {};
        _cleanup_close_ int fd = read_signatures(mount->device);

        if (fd < 0)
                return error_set(error, -EIO, "cannot read %s: %s; check the target and the paths to it",
                                 mount->device, strerror(-fd));
        return scsi_command_capture(&blkid, &output, error)
                       ?: device_choose_preparation(mount, &output, ret, error) ?: TAKE_FD(fd);
}

/* As with the kubelet, ext3 and ext4 reserve no blocks for root. */
static int format(const DeviceMount *mount, Error *error) {
        const FilePath program = file_path("mkfs.%s", mount->fs_type);
        const char *const *arguments = TEXT_IN(mount->fs_type, "ext3", "ext4")
                                               ? ARGUMENTS(program.text, "-F", "-m0", mount->device)
                                               : ARGUMENTS(program.text, mount->device);
        int r = scsi_command_run(&(ScsiCommand){ mount->directory, arguments, LONG_COMMAND_USEC }, error);

        if (r >= 0)
                log_info("Formatted the blank device %s as %s, for %s.", mount->device, mount->fs_type,
                         mount->directory);
        return r;
}

/* As with the kubelet, only errors that fsck has found and left keep the volume from being mounted. */
static int check(const DeviceMount *mount, Error *error) {
        const ScsiCommand fsck = { mount->directory, ARGUMENTS("fsck", "-a", mount->device),
                                   LONG_COMMAND_USEC };
        _cleanup_(command_output_done) CommandOutput output = {};
        Error cause;
        int r;

        if (program_find("fsck", &(FilePath){}, &cause) >= 0) {
                r = scsi_command_capture(&fsck, &output, error);
                if (r < 0 || output.status == 0)
                        return r;
                (void) scsi_command_failed(&fsck, &output, &cause);
        }
        if (output.status & FSCK_UNCORRECTED)
                return error_set(error, -EUCLEAN, "%s; repair %s by hand", cause.message, mount->device);
        log_warning("Mounting %s after this: %s", mount->device, cause.message);
        return 0;
}

int device_mount(const DeviceMount *mount, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        Preparation preparation = PREPARE_NOTHING;
        _cleanup_close_ int fd = -EBADF;
        const char *options = "defaults";
        int r;

        FOREACH_ITEM(option, mount->options)
                options = arena_printf(&arena, "%s,%s", strempty(options), *option);
        if (mount->read_only)
                options = arena_printf(&arena, "%s,ro", strempty(options));
        if (arena.exhausted)
                return error_set(error, -ENOMEM, "%m");

        r = fd = probe(mount, &preparation, error);
        if (r >= 0 && preparation != PREPARE_NOTHING)
                r = preparation == PREPARE_FORMAT ? format(mount, error) : check(mount, error);
        if (r < 0)
                return r;

        r = scsi_command_run(&(ScsiCommand){ mount->directory,
                                             ARGUMENTS("mount", "-t", mount->fs_type, "-o", options, "--",
                                                       mount->device, mount->directory),
                                             LONG_COMMAND_USEC },
                             error);
        if (r >= 0 && !mount_exists(mount->directory))
                return error_set(error, -EIO, "mount succeeded without mounting %s; check the mountOptions",
                                 mount->device);
        return r;
}

int device_unmount(const char *directory, Error *error) {
        int r = 0;

        while (r >= 0 && mount_exists(directory))
                r = scsi_command_run(
                        &(ScsiCommand){ directory, ARGUMENTS("umount", "--", directory), LONG_COMMAND_USEC },
                        error);
        return r;
}
