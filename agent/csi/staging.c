/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Staging and unstaging: what a driver does with a volume once for the whole node. */
#include "csi/files.h"
#include "csi/requests.h"
#include "csi/tasks.h"

static const GrpcMethod stage = CSI_METHOD("NodeStageVolume", node_stage_volume_request, empty);
static const GrpcMethod unstage = CSI_METHOD("NodeUnstageVolume", volume_path_request, empty);

static bool driver_stages(const CsiOperation *operation) {
        return csi_operation_driver_has(operation, CSI_STAGE_UNSTAGE_VOLUME);
}

static int on_attachment(CsiOperation *operation, json_t *object, Error *error) {
        const json_t *metadata = json_object_get(object, "metadata"),
                     *status = json_object_get(object, "status");
        const char *name = strempty(json_get_string(metadata, "name"));
        const char *cause = json_get_string(json_object_get(status, "attachError"), "message");

        if (json_get_string(metadata, "deletionTimestamp"))
                return error_set(error, -ENODEV, "VolumeAttachment %s is being deleted", name);
        if (!json_is_true(json_object_get(status, "attached")))
                return error_set(error, -ENODEV, "VolumeAttachment %s is not attached%s%s", name,
                                 cause ? ": " : "", strempty(cause));

        operation->publish_context = json_incref(json_object_get(status, "attachmentMetadata"));
        return 0;
}

int csi_task_get_attachment(CsiOperation *operation, Error *error) {
        if (!operation->volume->is_attachable)
                return 0;
        return csi_operation_request(
                operation, "getting the VolumeAttachment", API_GET,
                AT("/apis/storage.k8s.io/v1/volumeattachments/%s",
                   csi_attachment_name(operation->volume, operation->context->node->name).text),
                NULL, on_attachment, error);
}

static int get_secret(CsiOperation *operation, Error *error) {
        return driver_stages(operation)
                       ? csi_operation_get_secret(
                                 operation, &operation->publication->use->storage.csi.stage_secret, error)
                       : 0;
}

static int write_files(void *userdata, Error *error) {
        const CsiOperation *operation = userdata;

        return csi_staging_prepare(operation->volume, operation->context->node->name,
                                   driver_stages(operation), error);
}

static int prepare_staging(CsiOperation *operation, Error *error) {
        operation->was_absent = operation->volume->state == MOUNT_ABSENT;
        operation->volume->state = MOUNT_UNCERTAIN;
        return csi_operation_work(operation, "creating the staging directory", write_files, error);
}

static int remove_files(void *userdata, Error *error) {
        return csi_staging_remove(((const CsiOperation *) userdata)->volume, error);
}

static int remove_staging(CsiOperation *operation, Error *error) {
        return csi_operation_work(operation, "removing the staging directory", remove_files, error);
}

int csi_task_mark_unstaged(CsiOperation *operation, Error *error) {
        operation->volume->state = MOUNT_ABSENT;
        return 0;
}

static int on_staged(CsiOperation *operation, const GrpcReply *reply, Error *error) {
        static CsiTask *const clean_up[] = { remove_staging, csi_task_mark_unstaged, NULL };

        return csi_operation_handle_set_up(operation, reply, clean_up, error);
}

static int call_stage(CsiOperation *operation, Error *error) {
        _cleanup_(arena_done) Arena arena = {};

        return driver_stages(operation)
                       ? csi_operation_call(operation, &stage, csi_stage_request(&arena, operation),
                                            on_staged, error)
                       : 0;
}

int csi_task_mark_staged(CsiOperation *operation, Error *error) {
        operation->volume->state = MOUNT_READY;
        return 0;
}

CsiTask *const csi_stage_tasks[] = {
        csi_task_get_capabilities,
        csi_task_get_attachment,
        get_secret,
        prepare_staging,
        call_stage,
        csi_task_mark_staged,
        NULL,
};

static int look_for_mounts(void *userdata, Error *error) {
        return csi_staging_check_unused(((const CsiOperation *) userdata)->volume, error);
}

static int check_unused(CsiOperation *operation, Error *error) {
        return csi_operation_work(operation, "looking for other mounts", look_for_mounts, error);
}

static int call_unstage(CsiOperation *operation, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        CsiVolume *volume = operation->volume;

        volume->state = MOUNT_UNCERTAIN;
        if (!driver_stages(operation))
                return 0;
        return csi_operation_call(operation, &unstage,
                                  csi_path_request(&arena, volume, csi_staging_path(volume).text), NULL,
                                  error);
}

CsiTask *const csi_unstage_tasks[] = { csi_task_get_capabilities, check_unused, call_unstage, remove_staging,
                                       csi_task_mark_unstaged,    NULL };
