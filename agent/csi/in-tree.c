/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations on an iSCSI or Fibre Channel volume, in which agent/scsi takes the place of a driver. */
#include "csi/files.h"
#include "csi/tasks.h"
#include "scsi/volume.h"
#include "volume/block-device.h"
#include "volume/mount.h"
#include "volume/ownership.h"

static ScsiVolume scsi_volume(const CsiOperation *operation) {
        const CsiVolume *volume = operation->volume;

        return (ScsiVolume){ volume->scsi_kind, volume->handle, volume->directory };
}

static int copy_static_secret(CsiOperation *operation, const char *name, Error *error) {
        const CsiHandlers *handlers = &operation->context->handlers;
        _cleanup_json_ json_t *json = NULL;
        const DataObject *secret = NULL;
        int r = handlers->find_secret(handlers->userdata, operation->publication->pod_uid, name, &secret,
                                      error);

        operation->activity = "getting the volume's Secret";
        if (r < 0)
                return r;
        json = data_object_to_json(OBJECT_SECRET, secret);
        operation->secret = data_object_decode(OBJECT_SECRET, json);
        return operation->secret ? 0 : error_set(error, -ENOMEM, "%m");
}

static int get_secret(CsiOperation *operation, Error *error) {
        const VolumeToMount *use = operation->publication->use;
        const SecretReference *secret = &use->storage.chap_secret;

        if (!secret->name || mount_exists(operation->volume->directory))
                return 0;
        if (!use->spec->assigned || !operation->context->api)
                return copy_static_secret(operation, secret->name, error);
        return csi_operation_get_secret(
                operation,
                &(SecretReference){ secret->namespace ?: use->spec->metadata.namespace, secret->name },
                error);
}

static int stage_on_thread(void *userdata, Error *error) {
        const CsiOperation *operation = userdata;
        const Publication *publication = operation->publication;
        const ScsiVolume volume = scsi_volume(operation);

        return scsi_volume_stage(&volume, &publication->use->storage, publication->name,
                                 publication->use->read_only, operation->secret, error);
}

static int stage(CsiOperation *operation, Error *error) {
        operation->volume->state = MOUNT_UNCERTAIN;
        return csi_operation_work(operation, "setting up the device", stage_on_thread, error);
}

CsiTask *const in_tree_stage_tasks[] = { get_secret, stage, csi_task_mark_staged, NULL };

static int unstage_on_thread(void *userdata, Error *error) {
        const ScsiVolume volume = scsi_volume(userdata);

        return scsi_volume_unstage(&volume, error);
}

static int unstage(CsiOperation *operation, Error *error) {
        operation->volume->state = MOUNT_UNCERTAIN;
        return csi_operation_work(operation, "taking down the device", unstage_on_thread, error);
}

CsiTask *const in_tree_unstage_tasks[] = { unstage, csi_task_mark_unstaged, NULL };

static int map_device(const CsiOperation *operation, Error *error) {
        const Publication *publication = operation->publication;
        const FilePath link = csi_path_in_pod(publication), target = csi_target_path(publication);
        const ScsiVolume volume = scsi_volume(operation);
        FilePath device;

        /* A pod keeps the device that it has, even if a multipath map has appeared since. */
        if (mount_exists(target.text) && access(link.text, F_OK) == 0)
                return block_device_hold(link.text, target.text, error);

        return scsi_volume_find_device(&volume, publication->use->storage.scsi, &device, error)
                       ?: block_device_link(device.text, link.text, error)
                       ?: block_device_hold(device.text, target.text, error);
}

/* The fsGroup is applied before the bind mount, so a mount that exists shows that both were done. */
static int mount_in_pod(const Publication *publication, Error *error) {
        const char *directory = publication->volume->directory;
        const FilePath target = csi_target_path(publication);
        const VolumeToMount *use = publication->use;
        int r = 0;

        if (!mount_exists(directory))
                return error_set(error, -ENODEV, "%s is no longer mounted", directory);
        if (use->spec->fs_group.set && !use->read_only && !mount_exists(target.text))
                r = ownership_apply_fs_group(use->spec, directory, error);
        return r
                       ?: mount_bind_directory(directory, target.text, &use->storage.mount_options,
                                               use->read_only, error);
}

static int publish_on_thread(void *userdata, Error *error) {
        const CsiOperation *operation = userdata;
        const ScsiSource *source = operation->publication->use->storage.scsi;
        const ScsiVolume volume = scsi_volume(operation);

        if (operation->volume->block_name)
                return map_device(operation, error);

        /* Another pod's initiator may have staged the volume, and then this one finds no device. */
        return (source->initiator_name ? scsi_volume_find_device(&volume, source, &(FilePath){}, error) : 0)
                       ?: mount_in_pod(operation->publication, error);
}

static int publish(CsiOperation *operation, Error *error) {
        operation->publication->state = MOUNT_UNCERTAIN;
        operation->has_mount = true;
        return csi_operation_work(operation, "mounting it for the pod", publish_on_thread, error);
}

CsiTask *const in_tree_publish_tasks[] = { publish, csi_task_mark_published, NULL };

static int remove_from_pod(void *userdata, Error *error) {
        const Publication *publication = ((const CsiOperation *) userdata)->publication;
        const FilePath path = csi_path_in_pod(publication);

        return (publication->volume->block_name ? 0 : mount_detach(path.text, error))
                       ?: entry_remove(path.text, error);
}

static int unpublish(CsiOperation *operation, Error *error) {
        return csi_operation_work(operation, "unmounting it from the pod", remove_from_pod, error);
}

CsiTask *const in_tree_unpublish_tasks[] = { csi_task_release_target, unpublish, csi_task_mark_unpublished,
                                             NULL };
