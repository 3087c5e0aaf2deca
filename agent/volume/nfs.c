/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/nfs.h"

#include <inttypes.h>

#include "base/file.h"
#include "volume/host-command.h"
#include "volume/hung-mount.h"

#define NFS_MOUNT_USEC (60 * USEC_PER_SEC)
#define NFS_UNMOUNT_USEC (30 * USEC_PER_SEC)

char **nfs_mount_arguments(Arena *arena, const Storage *storage, const char *target, bool read_only) {
        bool is_ipv6 = strchr(storage->server, ':') && text_is_ip_address(storage->server);
        const char *source =
                arena_printf(arena, is_ipv6 ? "[%s]:%s" : "%s:%s", storage->server, storage->path);
        /* Without retry=0, mount.nfs tries for two minutes before it reports a failure. A later option
         * overrides this one. */
        const char *options = "retry=0";
        char **arguments = arena_new(arena, char *, 9);

        FOREACH_ITEM(option, storage->mount_options)
                options = arena_printf(arena, "%s,%s", strempty(options), *option);
        if (read_only)
                options = arena_printf(arena, "%s,ro", strempty(options));
        if (arena->exhausted)
                return NULL;

        return memcpy(arguments,
                      (const char *[8]){ "/bin/mount", "-t", "nfs", "-o", options, "--", source, target },
                      8 * sizeof(char *));
}

static int set_up(const PodRecord *record, const VolumeSetup *setup, Error *error) {
        const Storage *storage = &setup->location.storage;
        const char *target = setup->location.path;
        _cleanup_(arena_done) Arena arena = {};
        HostCommand command = { .description = "Mount a pod's NFS volume", .timeout = NFS_MOUNT_USEC };
        Digest digest = {};
        Error cause;
        int r;

        if (mount_exists(target))
                return 0;
        r = directory_make(target, 0750);
        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", target);

        /* The unit's name depends only on the target, so that two tries never overlap. */
        r = text_digest(target, strlen(target), &digest);
        command.unit = arena_printf(&arena, "keelet-mount-%s.service", digest.hex);
        command.arguments = nfs_mount_arguments(&arena, storage, target, setup->location.read_only);
        if (r < 0 || arena.exhausted)
                return error_set(error, -ENOMEM, "%m");

        r = host_command_run(&command, &cause);
        if (mount_exists(target))
                return 0;
        if (r >= 0)
                r = error_set(&cause, -EIO, "mount succeeded without mounting anything");
        return error_set(
                error, r,
                "cannot mount %s:%s: %s; check the server, its exports, and that the node has mount.nfs",
                storage->server, storage->path, cause.message);
}

/* Even a lazy unmount flushes data and contacts the server before it returns, though only after the mount
 * has left the tree. So another process makes that call, and keelet waits only until the mount is gone. */
static int tear_down(const char *target, Error *error) {
        const char *arguments[] = { "/bin/umount", "--lazy", "--no-canonicalize", "--internal-only", "--",
                                    target,        NULL };
        char unit[96];
        const HostCommand command = {
                .unit = unit,
                .description = "Unmount a pod's NFS volume",
                .arguments = (char **) arguments,
                .timeout = NFS_UNMOUNT_USEC,
                .unmounts = target,
        };

        while (mount_exists(target)) {
                Error cause;
                int r;

                (void) TEXT_FORMAT(unit, "keelet-unmount-%i-%" PRIi64 ".service", gettid(),
                                   clock_monotonic());
                r = host_command_run(&command, &cause);
                if (r < 0)
                        return error_set(error, r, "cannot unmount %s: %s", target, cause.message);
        }

        /* A mount command that timed out may still run. Without its mount point, it cannot succeed later. */
        if (rmdir(target) < 0 && errno == EBUSY)
                return error_set(error, -EBUSY, "%s was mounted again", target);
        return 0;
}

const VolumeOps nfs_ops = { .set_up = set_up, .check = volume_check_responsive, .tear_down = tear_down };
