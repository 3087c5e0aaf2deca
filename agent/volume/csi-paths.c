/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/csi-paths.h"

#include "volume/hung-mount.h"
#include "volume/mount.h"

bool csi_driver_name_is_valid(const char *name) {
        return !isempty(name) && label_value_is_valid(name);
}

FilePath csi_volume_directory(const char *root_dir, const char *driver, const char *handle,
                              const char *block_name) {
        return block_name
                       ? file_path("%s" CSI_DEVICES_DIR "/%s", root_dir, block_name)
                       : file_path("%s" CSI_PLUGIN_DIR "/%s/%s", root_dir, driver, text_sha256(handle).hex);
}

static int check(const VolumeLocation *location, Error *error) {
        return path_check_responsive(location->path, error);
}

const VolumeOps csi_ops = { .selinux_relabel = true, .check = check };

int csi_directory_remove(const char *directory, const char *mount_point, Error *error) {
        const FilePath path = file_path("%s%s", directory, strempty(mount_point));

        if (mount_point && mount_exists(path.text))
                return error_set(error, -EBUSY, "%s is still mounted; unmount it", path.text);

        /* file_replace() leaves the ".new" file if it is interrupted. */
        return (mount_point ? entry_remove(path.text, error) : 0)
                ?: entry_remove(FILE_PATH("%s" CSI_DATA_FILE ".new", directory), error)
                ?: entry_remove(FILE_PATH("%s" CSI_DATA_FILE, directory), error)
                ?: entry_remove(directory, error);
}
