/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/files.h"

#include "volume/block-device.h"
#include "volume/csi-paths.h"
#include "volume/directories.h"
#include "volume/mount.h"

#define STAGING "/globalmount"

/* A raw block volume's directory is DEVICES/NAME. This gives DEVICES/KIND/NAME. */
static FilePath block_path(const CsiVolume *volume, const char *kind) {
        return file_path("%.*s%s/%s", (int) (strlen(volume->directory) - strlen(volume->block_name)),
                         volume->directory, kind, volume->block_name);
}

FilePath csi_path_in_pod(const Publication *publication) {
        const CsiVolume *volume = publication->volume;

        return file_path("%s/%s/" PLUGIN_PREFIX "%s/%s", publication->pod_directory,
                         volume->block_name ? "volumeDevices" : "volumes",
                         volume->is_in_tree ? scsi_kind_names[volume->scsi_kind] : "csi", publication->name);
}

FilePath csi_staging_path(const CsiVolume *volume) {
        return volume->block_name ? block_path(volume, "staging")
                                  : file_path("%s" STAGING, volume->directory);
}

FilePath csi_block_targets_directory(const CsiVolume *volume) {
        return block_path(volume, "publish");
}

FilePath csi_device_mounts_directory(const CsiVolume *volume) {
        return file_path("%s%s", volume->directory, volume->is_in_tree ? "" : "/dev");
}

FilePath csi_target_path(const Publication *publication) {
        if (publication->volume->is_in_tree)
                return publication->volume->block_name ? csi_device_mount_path(publication)
                                                       : csi_path_in_pod(publication);
        if (publication->volume->block_name)
                return file_path("%s/%s", csi_block_targets_directory(publication->volume).text,
                                 publication->pod_uid);
        return file_path("%s" CSI_TARGET, csi_path_in_pod(publication).text);
}

FilePath csi_device_mount_path(const Publication *publication) {
        return file_path("%s/%s", csi_device_mounts_directory(publication->volume).text,
                         publication->pod_uid);
}

static FieldPath digest_name(const char *first, const char *second, const char *third) {
        _cleanup_free_ char *text = text_printf("%s%s%s", first, second, third);

        return field_path("csi-%s", text ? text_sha256(text).hex : "");
}

FieldPath csi_attachment_name(const CsiVolume *volume, const char *node_name) {
        return digest_name(volume->handle, volume->driver, node_name);
}

FieldPath csi_inline_handle(const char *pod_uid, const char *volume_name) {
        return digest_name(pod_uid, volume_name, "");
}

static bool describes(const json_t *data, const CsiVolume *volume) {
        return streq(json_get_string(data, "driverName"), volume->driver) &&
               streq(json_get_string(data, "volumeHandle"), volume->handle);
}

/* Without a name, the file has only the driver and the handle. The lifecycle mode may be NULL. */
static int save_data(const char *directory, const CsiVolume *volume, const char *name, const char *node_name,
                     const char *lifecycle_mode, Error *error) {
        const FilePath path = file_path("%s" CSI_DATA_FILE, directory);
        _cleanup_json_ json_t *data = json_build((JsonMembers){
                { "attachmentID", name ? json_string(csi_attachment_name(volume, node_name).text) : NULL },
                { "driverName", json_string(volume->driver) },
                { "nodeName", name ? json_string(node_name) : NULL },
                { "specVolID", json_string(name) },
                { "volumeHandle", json_string(volume->handle) },
                { "volumeLifecycleMode", json_string(lifecycle_mode) },
        });
        _cleanup_free_ char *text = json_dumps(data, JSON_COMPACT);
        _cleanup_json_ json_t *present = NULL;
        int r;

        /* A kubelet's file may say more, which a kubelet will want back. */
        if (csi_data_read(directory, &present) >= 0 && describes(present, volume))
                return 0;

        r = parent_make(path.text, error);
        if (r < 0)
                return r;
        r = text ? file_replace(path.text, text) : -ENOMEM;
        return r < 0 ? error_set(error, r, "cannot write %s: %m", path.text) : 0;
}

int csi_staging_prepare(const CsiVolume *volume, const char *node_name, bool is_staged, Error *error) {
        const FilePath staging = csi_staging_path(volume);
        int r = 0;

        if (volume->block_name || is_staged)
                r = save_data(FILE_PATH("%s%s", volume->directory, volume->block_name ? CSI_BLOCK_DATA : ""),
                              volume, volume->block_name, node_name, NULL, error);
        if (r < 0 || !is_staged || mount_exists(staging.text))
                return r;

        r = directory_make(staging.text, 0750);
        return r < 0 ? error_set(error, r, "cannot create %s: %m", staging.text) : 0;
}

int csi_staging_check_unused(const CsiVolume *volume, Error *error) {
        _cleanup_(mount_table_done) MountTable table = {};
        const FilePath staging = csi_staging_path(volume);
        int r;

        while ((r = mount_table_next(&table)) > 0) {
                const char *path = table.entry.mnt_dir;
                _cleanup_json_ json_t *data = NULL;

                if (!strstr(path, "/volumes/" PLUGIN_CSI "/") || !endswith(path, CSI_TARGET))
                        continue;
                /* Two volumes can show the same directory of a server. */
                if (csi_data_read(FILE_PATH("%.*s", (int) (strlen(path) - strlen(CSI_TARGET)), path),
                                  &data) >= 0
                            ? describes(data, volume)
                            : mount_is_bind_of(staging.text, path))
                        return error_set(error, -EBUSY,
                                         "it is still mounted on %s; unmount that once its pod has gone",
                                         path);
        }
        return r < 0 ? error_set(error, r, "cannot read the mount table: %m") : 0;
}

int csi_staging_remove(const CsiVolume *volume, Error *error) {
        const FilePath staging = csi_staging_path(volume);
        int r;

        if (!volume->block_name)
                return csi_directory_remove(volume->directory, STAGING, error);

        /* No volume is ever mounted on this directory, and drivers leave files of their own in it. */
        r = mount_exists(staging.text) ? -EXDEV : directory_remove(staging.text);
        if (r < 0)
                return error_set(error, r, "cannot remove %s: %s", staging.text,
                                 r == -EXDEV ? "something is still mounted there" : strerror(-r));

        r = entry_remove(csi_block_targets_directory(volume).text, error);
        r = r ?: entry_remove(csi_device_mounts_directory(volume).text, error);
        r = r ?: csi_directory_remove(FILE_PATH("%s" CSI_BLOCK_DATA, volume->directory), NULL, error);
        return r ?: entry_remove(volume->directory, error);
}

int csi_target_prepare(const Publication *publication, const char *node_name, Error *error) {
        const CsiVolume *volume = publication->volume;
        const FilePath target = csi_target_path(publication), in_pod = csi_path_in_pod(publication);

        if (volume->block_name)
                return block_device_link(target.text, in_pod.text, error) ?: parent_make(target.text, error);
        return save_data(in_pod.text, volume, publication->name, node_name,
                         volume->is_inline ? "Ephemeral" : "Persistent", error);
}

int csi_target_release(const Publication *publication, Error *error) {
        if (publication->volume->block_name)
                return block_device_release(csi_device_mount_path(publication).text, error);
        return unmount_at_depth(
                FILE_PATH("%s/volume-subpaths/%s", publication->pod_directory, publication->name), 2,
                mount_detach, error);
}

int csi_target_remove(const Publication *publication, Error *error) {
        if (publication->volume->block_name)
                return entry_remove(csi_target_path(publication).text, error)
                               ?: entry_remove(csi_path_in_pod(publication).text, error);
        return csi_directory_remove(csi_path_in_pod(publication).text, CSI_TARGET, error);
}
