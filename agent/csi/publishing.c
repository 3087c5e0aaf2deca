/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Publishing and unpublishing: what a driver and keelet do with a volume for each pod. */
#include "api/pod/referenced-objects.h"
#include "csi/driver-spec.h"
#include "csi/files.h"
#include "csi/plan.h"
#include "csi/requests.h"
#include "csi/tasks.h"
#include "volume/block-device.h"
#include "volume/ownership.h"

/* The API server's default. */
#define TOKEN_SECONDS 3600
#define TOKEN_RENEWAL_SECONDS_MAX (INT64_C(24) * 60 * 60)

static const GrpcMethod publish = CSI_METHOD("NodePublishVolume", node_publish_volume_request, empty);
static const GrpcMethod unpublish = CSI_METHOD("NodeUnpublishVolume", volume_path_request, empty);

static int get_secret(CsiOperation *operation, Error *error) {
        return csi_operation_get_secret(operation, &operation->publication->use->storage.csi.publish_secret,
                                        error);
}

/* The first of the driver's tokenRequests whose audience has no token here, or NULL. */
static const json_t *missing_token(const CsiOperation *operation, const json_t *tokens) {
        FOREACH_JSON(wanted, json_object_get(csi_operation_driver_spec(operation), "tokenRequests"))
                if (!json_object_get(tokens, strempty(json_get_string(wanted, "audience"))))
                        return wanted;
        return NULL;
}

static int get_next_token(CsiOperation *operation, Error *error);

static int on_token(CsiOperation *operation, json_t *object, Error *error) {
        json_t *status = json_object_get(object, "status");
        int64_t seconds = json_get_integer(json_object_get(object, "spec"), "expirationSeconds");
        usec_t due = clock_monotonic() + CLAMP(seconds / 5 * 4, 0, TOKEN_RENEWAL_SECONDS_MAX) * USEC_PER_SEC;

        if (!json_get_string(status, "token"))
                return error_set(error, -EBADMSG, "the API server's answer has no token");

        operation->new_tokens_due = MIN(operation->new_tokens_due, due);
        (void) json_object_set(operation->new_tokens, operation->audience, status);
        return get_next_token(operation, error);
}

static int get_next_token(CsiOperation *operation, Error *error) {
        const json_t *wanted = missing_token(operation, operation->new_tokens);
        Publication *publication = operation->publication;
        const PodSpec *spec = publication->use->spec;
        const char *audience = json_get_string(wanted, "audience"),
                   *account = spec->service_account ?: "default";

        if (!wanted) {
                json_replace(&publication->tokens, TAKE_PTR(operation->new_tokens));
                publication->tokens_due = operation->new_tokens_due;
                return 0;
        }
        if (!name_is_dns_subdomain(account))
                return error_set(error, -EINVAL, "no ServiceAccount can be named \"%s\"", account);
        if (text_replace(&operation->audience, strempty(audience)) < 0)
                return error_set(error, -ENOMEM, "%m");

        return csi_operation_request(
                operation, "getting a token for the driver", API_POST,
                AT("/api/v1/namespaces/%s/serviceaccounts/%s/token", spec->metadata.namespace, account),
                token_request_new(spec->metadata.name, spec->metadata.uid,
                                  isempty(audience) ? NULL : audience,
                                  json_get_integer(wanted, "expirationSeconds") ?: TOKEN_SECONDS),
                on_token, error);
}

/* As with the kubelet, a raw block volume gets no tokens, and a token serves for 80% of its life. */
static int get_tokens(CsiOperation *operation, Error *error) {
        const Publication *publication = operation->publication;

        if (operation->volume->block_name ||
            (clock_monotonic() < publication->tokens_due && !missing_token(operation, publication->tokens)))
                return 0;

        operation->new_tokens = json_object();
        operation->new_tokens_due = USEC_INFINITY;
        return get_next_token(operation, error);
}

static int write_files(void *userdata, Error *error) {
        const CsiOperation *operation = userdata;

        return csi_target_prepare(operation->publication, operation->context->node->name, error);
}

static int prepare_target(CsiOperation *operation, Error *error) {
        Publication *publication = operation->publication;

        operation->was_absent = publication->state == MOUNT_ABSENT;
        publication->state = MAX(publication->state, MOUNT_UNCERTAIN);
        return csi_operation_work(operation, "creating the target's directory", write_files, error);
}

static int remove_files(void *userdata, Error *error) {
        return csi_target_remove(((const CsiOperation *) userdata)->publication, error);
}

static int remove_target(CsiOperation *operation, Error *error) {
        return csi_operation_work(operation, "removing the target", remove_files, error);
}

int csi_task_mark_unpublished(CsiOperation *operation, Error *error) {
        operation->publication->state = MOUNT_ABSENT;
        return 0;
}

static int on_published(CsiOperation *operation, const GrpcReply *reply, Error *error) {
        static CsiTask *const clean_up[] = { remove_target, csi_task_mark_unpublished, NULL };

        return csi_operation_handle_set_up(operation, reply, clean_up, error);
}

static int call_publish(CsiOperation *operation, Error *error) {
        _cleanup_(arena_done) Arena arena = {};

        return csi_operation_call(operation, &publish, csi_publish_request(&arena, operation), on_published,
                                  error);
}

static int hold_device(void *userdata, Error *error) {
        const Publication *publication = ((const CsiOperation *) userdata)->publication;

        return block_device_hold(csi_target_path(publication).text, csi_device_mount_path(publication).text,
                                 error);
}

static int apply_fs_group(void *userdata, Error *error) {
        const Publication *publication = ((const CsiOperation *) userdata)->publication;

        return ownership_apply_fs_group(publication->use->spec, csi_target_path(publication).text, error);
}

static bool needs_fs_group(const CsiOperation *operation) {
        const Publication *publication = operation->publication;
        const VolumeToMount *use = publication->use;

        /* The files of a pod that runs on through a restart of keelet are as the pod wants them. */
        if (publication->state != MOUNT_READY && publication_is_usable(publication))
                return false;
        return use->spec->fs_group.set && !use->read_only &&
               !csi_operation_driver_has(operation, CSI_VOLUME_MOUNT_GROUP) &&
               csi_spec_allows_fs_group(csi_operation_driver_spec(operation), &use->storage);
}

static int give_to_pod(CsiOperation *operation, Error *error) {
        if (operation->publication->intent != PUBLICATION_WANTED)
                return csi_operation_succeed(operation);

        operation->has_mount = mount_exists(csi_target_path(operation->publication).text);
        if (!operation->has_mount &&
            (operation->publication->lost_mount || operation->publication->was_mounted))
                return error_set(
                        error, -ENODEV,
                        "the driver reports success, but has not mounted the volume again; delete the pod");
        operation->publication->lost_mount = false;

        if (operation->volume->block_name)
                return csi_operation_work(operation, "mapping the device", hold_device, error);
        return needs_fs_group(operation)
                       ? csi_operation_work(operation, "applying the fsGroup", apply_fs_group, error)
                       : 0;
}

int csi_task_mark_published(CsiOperation *operation, Error *error) {
        Publication *publication = operation->publication;
        CsiVolume *volume = operation->volume;

        /* Some file systems can grow only before they are used. */
        if (publication->state != MOUNT_READY && !volume->is_inline && !publication->use->read_only &&
            csi_operation_driver_has(operation, CSI_EXPAND_VOLUME)) {
                publication->is_expanding = !publication_is_usable(publication);
                volume->expansion_due = 0;
                volume->expansion_failure.retry = (Backoff){};
        }
        if (publication->state != MOUNT_READY && volume->block_name)
                csi_operation_event(
                        operation, EVENT_NORMAL, "SuccessfulMountVolume",
                        "MapVolume.MapPodDevice succeeded for volume \"%s\" globalMapPath \"%s\"",
                        publication->name, csi_device_mounts_directory(volume).text);

        publication->state = MOUNT_READY;
        publication->was_mounted = operation->has_mount;
        publication->published_at = clock_monotonic();
        return 0;
}

CsiTask *const csi_publish_tasks[] = {
        csi_task_get_capabilities,
        csi_task_get_attachment,
        get_secret,
        get_tokens,
        prepare_target,
        call_publish,
        give_to_pod,
        csi_task_mark_published,
        NULL,
};

static int unmount_own(void *userdata, Error *error) {
        return csi_target_release(((const CsiOperation *) userdata)->publication, error);
}

int csi_task_release_target(CsiOperation *operation, Error *error) {
        operation->publication->state = MOUNT_UNCERTAIN;
        operation->publication->was_mounted = false;
        operation->volume->unpublished_at = clock_monotonic();
        return csi_operation_work(operation, "unmounting subpaths and devices", unmount_own, error);
}

static int call_unpublish(CsiOperation *operation, Error *error) {
        _cleanup_(arena_done) Arena arena = {};

        return csi_operation_call(
                operation, &unpublish,
                csi_path_request(&arena, operation->volume, csi_target_path(operation->publication).text),
                NULL, error);
}

CsiTask *const csi_unpublish_tasks[] = { csi_task_release_target, call_unpublish, remove_target,
                                         csi_task_mark_unpublished, NULL };
