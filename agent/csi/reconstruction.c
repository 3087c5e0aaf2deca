/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/reconstruction.h"

#include "base/log.h"
#include "csi/files.h"
#include "scsi/directory.h"
#include "scsi/names.h"
#include "volume/csi-paths.h"
#include "volume/directories.h"
#include "volume/mount.h"

typedef struct Reconstruction {
        CsiTable *table;
        const char *root_dir, *pod_uid;
        bool lacks_memory;
} Reconstruction;

/* Adds the volume of the data file in the directory. */
static CsiVolume *recover_volume(Reconstruction *reconstruction, const char *directory,
                                 const char *block_name) {
        _cleanup_json_ json_t *data = NULL;
        int r = csi_data_read(directory, &data);
        const CsiVolumeId id = { json_get_string(data, "driverName"), json_get_string(data, "volumeHandle"),
                                 block_name,
                                 streq(json_get_string(data, "volumeLifecycleMode"), "Ephemeral") };
        CsiVolume *volume;

        if (r < 0) {
                if (r != -ENOENT)
                        log_warning_errno(
                                r,
                                "Cannot tell which CSI volume %s is for, so it stays as it is unless a pod asks for it: %m",
                                directory);
                return NULL;
        }

        volume = csi_table_ensure(reconstruction->table, reconstruction->root_dir, &id);
        if (!volume)
                reconstruction->lacks_memory = true;
        else if (access(volume->directory, F_OK) == 0)
                volume->state = MOUNT_UNCERTAIN;
        return volume;
}

static CsiVolume *recover_block_volume(Reconstruction *reconstruction, const char *name) {
        return recover_volume(
                reconstruction,
                FILE_PATH("%s" CSI_DEVICES_DIR "/%s" CSI_BLOCK_DATA, reconstruction->root_dir, name), name);
}

static Names list(const char *directory) {
        Names names = {};
        int r = directory_list(directory, &names);

        if (r < 0 && r != -ENOTDIR)
                log_warning_errno(r, "Cannot look for CSI volumes in %s: %m", directory);
        return names;
}

/* The volume may be NULL. */
static void add_publication(Reconstruction *reconstruction, CsiVolume *volume, const char *pod_uid,
                            const char *name) {
        Publication *publication;

        if (!volume || publication_find(reconstruction->table, pod_uid, name))
                return;

        publication = publication_add(volume, FILE_PATH("%s/pods/%s", reconstruction->root_dir, pod_uid),
                                      pod_uid, name);
        if (!publication) {
                reconstruction->lacks_memory = true;
                return;
        }
        publication->state = MOUNT_UNCERTAIN;
        publication->was_mounted = mount_exists(csi_target_path(publication).text);
}

/* Only its mount tells which in-tree volume a pod's directory has. */
static CsiVolume *find_mounted_volume(const CsiTable *table, const VolumeDirectory *directory) {
        const char *kind = startswith(directory->plugin, PLUGIN_PREFIX);

        FOREACH_TAILQ(volume, table, volumes)
                if (volume->is_in_tree && streq(kind, scsi_kind_names[volume->scsi_kind]) &&
                    mount_is_bind_of(volume->directory, directory->path))
                        return volume;
        return NULL;
}

static void recover_publication(void *userdata, const VolumeDirectory *directory) {
        Reconstruction *reconstruction = userdata;
        CsiVolume *volume;

        if (!streq(directory->plugin, PLUGIN_CSI))
                volume = find_mounted_volume(reconstruction->table, directory);
        else if (directory->is_device)
                volume = recover_block_volume(reconstruction, directory->name);
        else
                volume = recover_volume(reconstruction, directory->path, NULL);
        add_publication(reconstruction, volume, reconstruction->pod_uid, directory->name);
}

static void recover_in_tree_volumes(Reconstruction *reconstruction, ScsiKind kind) {
        const FilePath directory =
                file_path("%s/plugins/%s", reconstruction->root_dir, scsi_plugin_names[kind]);
        _cleanup_(arena_done) Arena arena = {};
        StringList handles;
        int r = scsi_list_handles(&arena, kind, directory.text, &handles);

        if (r < 0)
                log_warning_errno(r, "Cannot look for volumes in %s: %m", directory.text);
        FOREACH_ITEM(handle, handles) {
                const CsiVolumeId id = in_tree_volume_id(kind, *handle);
                CsiVolume *volume;

                if (!scsi_handle_parse(&arena, kind, *handle, &(ScsiSource){}))
                        continue;
                volume = csi_table_ensure(reconstruction->table, reconstruction->root_dir, &id);
                if (volume)
                        volume->state = MOUNT_UNCERTAIN;
                else
                        reconstruction->lacks_memory = true;
        }
        reconstruction->lacks_memory = reconstruction->lacks_memory || arena.exhausted;
}

/* A kubelet links a raw block volume into a pod's directory only after NodePublishVolume, and removes the
 * link before NodeUnpublishVolume. So the volume's own directories can show pods that have no link. */
static void recover_block_publications(Reconstruction *reconstruction, CsiVolume *volume) {
        _cleanup_(names_done) Names targets = volume->is_in_tree
                                                      ? (Names){}
                                                      : list(csi_block_targets_directory(volume).text),
                                    mounts = list(csi_device_mounts_directory(volume).text);

        FOREACH_ITEM(uid, targets)
                add_publication(reconstruction, volume, *uid, volume->block_name);
        FOREACH_ITEM(uid, mounts)
                if (!startswith(*uid, ISCSI_DATA_FILE))
                        add_publication(reconstruction, volume, *uid, volume->block_name);
}

int csi_table_reconstruct(CsiTable *table, const char *root_dir) {
        _cleanup_(names_done) Names uids = list(FILE_PATH("%s/pods", root_dir)),
                                    drivers = list(FILE_PATH("%s" CSI_PLUGIN_DIR, root_dir));
        Reconstruction reconstruction = { table, root_dir };

        for (ScsiKind kind = 0; kind < SCSI_KIND_COUNT; kind++)
                recover_in_tree_volumes(&reconstruction, kind);

        FOREACH_ITEM(uid, uids) {
                int r;

                reconstruction.pod_uid = *uid;
                r = volume_directories_visit(root_dir, *uid, recover_publication, &reconstruction);
                if (r < 0)
                        log_warning_errno(r, "Cannot look for CSI volumes in %s/pods/%s: %m", root_dir,
                                          *uid);
        }

        /* A volume may be staged although no pod has it. */
        FOREACH_ITEM(driver, drivers) {
                const FilePath directory = file_path("%s" CSI_PLUGIN_DIR "/%s", root_dir, *driver);
                _cleanup_(names_done) Names names = list(directory.text);

                FOREACH_ITEM(name, names)
                        (void) (streq(*driver, "volumeDevices")
                                        ? recover_block_volume(&reconstruction, *name)
                                        : recover_volume(&reconstruction,
                                                         FILE_PATH("%s/%s", directory.text, *name), NULL));
        }

        FOREACH_TAILQ(volume, table, volumes)
                if (volume->block_name)
                        recover_block_publications(&reconstruction, volume);
        return reconstruction.lacks_memory ? -ENOMEM : 0;
}
