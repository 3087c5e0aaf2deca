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

const VolumeOps csi_ops = { .selinux_relabel = true, .check = volume_check_responsive };

int csi_data_read(const char *directory, json_t **ret) {
        _cleanup_free_ char *text = NULL;
        int r = file_read(FILE_PATH("%s" CSI_DATA_FILE, directory), MIB, &text, NULL);
        _cleanup_json_ json_t *data = r < 0 ? NULL : json_loads(text, 0, NULL);

        if (!csi_driver_name_is_valid(json_get_string(data, "driverName")) ||
            isempty(json_get_string(data, "volumeHandle")))
                return r < 0 ? r : -EBADMSG;
        *ret = TAKE_PTR(data);
        return 0;
}

int csi_directory_remove(const char *directory, const char *mount_point, Error *error) {
        const FilePath path = file_path("%s%s", directory, strempty(mount_point));
        int r;

        if (mount_point && mount_exists(path.text))
                return error_set(error, -EBUSY, "%s is still mounted; unmount it", path.text);

        r = mount_point ? entry_remove(path.text, error) : 0;
        /* file_replace() leaves this file if it is interrupted. */
        r = r ?: entry_remove(FILE_PATH("%s" CSI_DATA_FILE ".new", directory), error);
        r = r ?: entry_remove(FILE_PATH("%s" CSI_DATA_FILE, directory), error);
        return r ?: entry_remove(directory, error);
}
