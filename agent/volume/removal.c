/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "volume/removal.h"

#include "volume/csi-paths.h"
#include "volume/mount.h"
#include "volume/volumes.h"

/* Goes by what is on disk, because a pod that a kubelet started may have mounts that keelet's spec lacks. */
static int tear_down(const PodRecord *record, bool only_in_memory, Error *error) {
        int r = 0;

        for (const VolumeKind *kind = volume_kinds; kind->ops && r >= 0; kind++)
                if (kind->ops->tear_down && (!only_in_memory || kind->storage_type == STORAGE_NONE))
                        r = unmount_at_depth(FILE_PATH("%s/volumes/%s", record->directory, kind->plugin), 1,
                                             kind->ops->tear_down, error);
        for (const VolumeKind *kind = volume_kinds; kind->ops && r >= 0; kind++)
                if (kind->ops->unmap && !only_in_memory)
                        r = unmount_at_depth(
                                FILE_PATH("%s/volumeDevices/%s", record->directory, kind->plugin), 1,
                                kind->ops->unmap, error);
        return r;
}

int volumes_unmount_in_memory(const PodRecord *record, Error *error) {
        return tear_down(record, /* only_in_memory= */ true, error);
}

/* The subpaths go first, so that none of them is the last mount of an NFS volume. Any mount that remains is
 * of a kind that keelet does not know, and that may need more than an unmount, so it is an error.
 * directory_remove() would stop at that mount too, but only after deleting the files that a kubelet needs
 * to undo it. */
static int unmount_all(const PodRecord *record, Error *error) {
        _cleanup_free_ char *foreign = NULL;
        int r;

        r = unmount_at_depth(FILE_PATH("%s/volume-subpaths", record->directory), 3, mount_detach, error)
                    ?: tear_down(record, /* only_in_memory= */ false, error);
        if (r < 0)
                return r;

        r = mount_find_below(record->directory, "/volumes/" PLUGIN_CSI "/", &foreign);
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

static int remove_entries(const char *directory, const char *const *kept, Error *error) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(directory, &names);

        if (r < 0)
                return error_set(error, r, "cannot list %s: %m", directory);

        for (size_t i = 0; i < names.count && r >= 0; i++)
                if (text_index(kept, names.items[i]) < 0)
                        r = remove_tree(FILE_PATH("%s/%s", directory, names.items[i]), error);
        return r;
}

int volumes_remove(const PodRecord *record, Error *error) {
        static const char *const kept[] = { "containers", "volumes", "volumeDevices", NULL },
                                 *const kept_volumes[] = { PLUGIN_CSI, NULL };
        const FilePath volumes = file_path("%s/volumes", record->directory);
        int r = unmount_all(record, error) ?: remove_entries(volumes.text, kept_volumes, error);

        if (r < 0)
                return r;
        (void) rmdir(volumes.text);
        return remove_entries(record->directory, kept, error);
}

/* agent/csi has removed the volumes that it knows, so this finds only one whose data file is damaged. */
static int remove_csi_directory(const char *directory, Error *error) {
        return csi_directory_remove(directory, CSI_TARGET, error);
}

int pod_directory_remove(const PodRecord *record, Error *error) {
        const FilePath csi = file_path("%s/volumes/" PLUGIN_CSI, record->directory);
        int r = unmount_all(record, error) ?: unmount_at_depth(csi.text, 1, remove_csi_directory, error);

        return r ?: remove_tree(record->directory, error);
}
