/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "volume/removal.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "volume/mount.h"
#include "volume/storage.h"
#include "volume/volumes.h"

typedef int Unmounter(const char *path, Error *error);

/* Unmounts what is exactly this many levels down. Only agents make those levels, so none is a link. */
static int unmount_below(const char *parent, const char *name, unsigned levels, Unmounter *unmount,
                         Error *error) {
        _cleanup_free_ char *path = text_printf("%s/%s", parent, name);
        _cleanup_(names_done) Names names = {};
        int r;

        if (!path)
                return error_set(error, -ENOMEM, "%m");
        if (levels == 0)
                return unmount(path, error);

        r = directory_list(path, &names);
        if (r < 0)
                return error_set(error, r, "cannot list %s: %m", path);

        for (size_t i = 0; i < names.count && r >= 0; i++)
                r = unmount_below(path, names.items[i], levels - 1, unmount, error);
        return r;
}

static int unmount_in_memory(const char *path, Error *error) {
        const char *name = strrchr(path, '/') + 1;
        _cleanup_free_ char *subpaths = NULL;

        if (!mount_exists(path))
                return 0;
        subpaths = text_printf("%.*s../../volume-subpaths", (int) (name - path), path);
        if (!subpaths)
                return error_set(error, -ENOMEM, "%m");
        return unmount_below(subpaths, name, 2, mount_detach, error) ?: mount_detach(path, error);
}

/* Goes by what is on disk, because a pod that the kubelet started may have mounts that its spec here lacks.
 */
int volumes_unmount(const PodRecord *record, Error *error) {
        _cleanup_free_ char *volumes = text_printf("%s/volumes", record->directory);
        int r = volumes ? 0 : error_set(error, -ENOMEM, "%m");

        for (size_t i = 0; i < ELEMENTSOF(volume_plugin_names) && r >= 0; i++)
                if (volume_plugin_names[i])
                        r = unmount_below(volumes, volume_plugin_names[i], 1, unmount_in_memory, error);
        return r;
}

/* A kubelet mounts a block device once for the node, and binds that. Without the bind, nothing would tell of
 * the device. */
static int unmount_local(const char *path, Error *error) {
        const char *name = strrchr(path, '/') + 1;
        _cleanup_free_ char *device =
                text_printf("%.*s../../../../plugins/kubernetes.io/local-volume/mounts/%s",
                            (int) (name - path), path, name);

        if (!device)
                return error_set(error, -ENOMEM, "%m");
        return mount_exists(device) ? 0 : mount_detach(path, error);
}

/* Only the kinds that keelet mounts: any other has more to it than a mount. The subpaths go first, so that
 * none is the last mount of an NFS volume. A removal stops at a mount too, but only after it has deleted
 * what a CSI driver needs to undo that. */
static int unmount_all(const PodRecord *record, Error *error) {
        _cleanup_free_ char *foreign = NULL;
        int r;

        r = unmount_below(record->directory, "volume-subpaths", 3, mount_detach, error)
                    ?: volumes_unmount(record, error)
                    ?: unmount_below(record->directory, "volumes/" PLUGIN_LOCAL, 1, unmount_local, error)
                    ?: unmount_below(record->directory, "volumes/" PLUGIN_NFS, 1, nfs_unmount, error);
        if (r < 0)
                return r;

        r = mount_find_below(record->directory, &foreign);
        if (r > 0)
                return error_set(error, -EXDEV,
                                 "cannot remove the pod's volumes while %s is mounted; unmount it", foreign);
        return r < 0 ? error_set(error, r, "cannot look for mounts below %s: %m", record->directory) : 0;
}

static int remove_tree(const char *path, Error *error) {
        int r = directory_remove(path);

        if (r == -EXDEV)
                return error_set(error, r,
                                 "cannot remove %s: something is still mounted below it; unmount that",
                                 path);
        return r < 0 ? error_set(error, r, "cannot remove %s: %m", path) : 0;
}

int volumes_remove(const PodRecord *record, Error *error) {
        _cleanup_(names_done) Names names = {};
        int r;

        r = unmount_all(record, error);
        if (r < 0)
                return r;

        r = directory_list(record->directory, &names);
        if (r < 0)
                return error_set(error, r, "cannot list %s: %m", record->directory);

        for (size_t i = 0; i < names.count && r >= 0; i++) {
                _cleanup_free_ char *path = text_printf("%s/%s", record->directory, names.items[i]);

                if (!streq(names.items[i], "containers"))
                        r = path ? remove_tree(path, error) : error_set(error, -ENOMEM, "%m");
        }
        return r;
}

int pod_directory_remove(const PodRecord *record, Error *error) {
        return unmount_all(record, error) ?: remove_tree(record->directory, error);
}
