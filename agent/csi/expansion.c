/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Grows a mounted volume after the control plane has grown its PersistentVolume, and reports that in the
 * claim's status. A node may not watch these objects, so it gets them each minute. */
#include "csi/plan.h"
#include "csi/requests.h"
#include "csi/tasks.h"

#define RESIZE_IN_PROGRESS "NodeResizeInProgress"
#define RESIZE_ERROR "NodeResizeError"

static const GrpcMethod expand = CSI_METHOD("NodeExpandVolume", node_expand_volume_request, empty);

/* object.part.list.storage */
static const char *storage_of(const json_t *object, const char *part, const char *list) {
        return json_get_string(json_object_get(json_object_get(object, part), list), "storage");
}

static int64_t bytes_of(const json_t *object, const char *part, const char *list) {
        Quantity quantity = {};

        (void) quantity_parse(strempty(storage_of(object, part, list)), &quantity);
        return quantity_to_units(quantity);
}

/* An older external-resizer sets neither of these fields. */
static bool has_resize_status(const json_t *claim) {
        return storage_of(claim, "status", "allocatedResourceStatuses") ||
               storage_of(claim, "status", "allocatedResources");
}

/* The size to which the first node must grow the volume, or 0. */
static int64_t pending_bytes(const json_t *claim, const json_t *volume) {
        const char *status = strempty(storage_of(claim, "status", "allocatedResourceStatuses"));

        if (bytes_of(claim, "status", "capacity") >= bytes_of(volume, "spec", "capacity"))
                return 0;
        if (!has_resize_status(claim))
                return bytes_of(volume, "spec", "capacity");
        return TEXT_IN(status, "NodeResizePending", RESIZE_IN_PROGRESS)
                       ? bytes_of(claim, "status", "allocatedResources")
                       : 0;
}

/* Whether another node has grown a shared volume that this node has yet to grow. */
static bool grew_elsewhere(const json_t *claim, const CsiVolume *volume, const Storage *storage) {
        const json_t *annotations = json_object_get(json_object_get(claim, "metadata"), "annotations");

        return volume->expanded_bytes > 0 &&
               volume->expanded_bytes < bytes_of(claim, "status", "capacity") &&
               storage_has_access_mode(storage, ACCESS_READ_WRITE_MANY) &&
               !json_object_get(annotations, "volume.kubernetes.io/node-expansion-not-required");
}

static FieldPath claim_path(const CsiOperation *operation, const char *subresource) {
        const VolumeToMount *use = operation->publication->use;

        return field_path("/api/v1/namespaces/%s/persistentvolumeclaims/%s%s", use->spec->metadata.namespace,
                          use->claim_name, subresource);
}

static int on_claim(CsiOperation *operation, json_t *object, Error *error) {
        json_replace(&operation->claim, json_incref(object));
        return 0;
}

/* Takes over the status. The patch fails if the claim has changed since it was read. */
static int patch_claim(CsiOperation *operation, json_t *status, Error *error) {
        return csi_operation_request(
                operation, "updating the claim's status", API_PATCH, claim_path(operation, "/status").text,
                json_pack("{s:o, s:o}", "metadata",
                          JSON_PICK(json_object_get(operation->claim, "metadata"), "resourceVersion"),
                          "status", status),
                on_claim, error);
}

static int get_claim(CsiOperation *operation, Error *error) {
        return csi_operation_request(operation, "getting the claim", API_GET, claim_path(operation, "").text,
                                     NULL, on_claim, error);
}

static void release_pods(CsiOperation *operation) {
        FOREACH_PUBLICATION(publication, operation->volume)
                publication->is_expanding = false;
}

/* Lets the volume's pods start, and sets the time of the next check. */
static int finish(CsiOperation *operation, usec_t next) {
        release_pods(operation);
        operation->volume->expansion_due = next;
        return csi_operation_succeed(operation);
}

static int mark_checked(CsiOperation *operation, Error *error) {
        operation->volume->expanded_bytes = bytes_of(operation->claim, "status", "capacity");
        return finish(operation, clock_monotonic() + CSI_PERIOD_USEC);
}

static int on_volume(CsiOperation *operation, json_t *object, Error *error) {
        operation->new_bytes = pending_bytes(operation->claim, object);
        operation->updates_claim = operation->new_bytes > 0;
        if (!operation->updates_claim &&
            grew_elsewhere(operation->claim, operation->volume, &operation->publication->use->storage)) {
                operation->new_bytes = bytes_of(operation->claim, "status", "capacity");
                release_pods(operation);
        }
        return operation->new_bytes > 0 ? 0 : mark_checked(operation, error);
}

static int get_volume(CsiOperation *operation, Error *error) {
        return csi_operation_request(operation, "getting the PersistentVolume", API_GET,
                                     AT("/api/v1/persistentvolumes/%s", operation->publication->name), NULL,
                                     on_volume, error);
}

static int report_start(CsiOperation *operation, Error *error) {
        if (!operation->updates_claim || !has_resize_status(operation->claim))
                return 0;
        return patch_claim(
                operation,
                json_pack("{s:{s:s}}", "allocatedResourceStatuses", "storage", RESIZE_IN_PROGRESS), error);
}

static int get_secret(CsiOperation *operation, Error *error) {
        return csi_operation_get_secret(operation, &operation->publication->use->storage.csi.expand_secret,
                                        error);
}

/* Takes over the new allocatedResourceStatuses, which may be NULL. */
static int patch_failure(CsiOperation *operation, json_t *statuses, Error *error) {
        return patch_claim(operation,
                           json_pack("{s:o*, s:[{s:s, s:s, s:o, s:o}]}", "allocatedResourceStatuses",
                                     statuses, "conditions", "type", RESIZE_ERROR, "status", "True",
                                     "lastTransitionTime", json_timestamp(clock_realtime()), "message",
                                     json_text(AT("failed to expand pvc with %s", operation->failure))),
                           error);
}

static int report_failure(CsiOperation *operation, Error *error) {
        return patch_failure(operation, NULL, error);
}

static int report_infeasible(CsiOperation *operation, Error *error) {
        return patch_failure(operation, json_pack("{s:s}", "storage", "NodeResizeInfeasible"), error);
}

static int on_expanded(CsiOperation *operation, const GrpcReply *reply, Error *error) {
        static CsiTask *const after_failure[] = { report_failure, NULL }, *const after_refusal[] = {
                report_infeasible, NULL
        };
        bool is_infeasible = reply->code == GRPC_INVALID_ARGUMENT || reply->code == GRPC_NOT_FOUND ||
                             reply->code == GRPC_OUT_OF_RANGE;

        /* From here on, an outage of the API server must not hold up an unmount. */
        operation->must_finish = false;

        if (reply->response) {
                csi_operation_event(operation, EVENT_NORMAL, "FileSystemResizeSuccessful",
                                    "MountVolume.NodeExpandVolume succeeded for volume \"%s\" %s",
                                    operation->publication->name, operation->context->node->name);
                operation->volume->stats_due = 0;
                return 0;
        }
        /* The driver cannot grow a volume that is in use, so the next try comes with the next pod. */
        if (reply->code == GRPC_FAILED_PRECONDITION)
                return finish(operation, USEC_INFINITY);
        if (csi_code_is_final(reply->code) && operation->updates_claim &&
            has_resize_status(operation->claim))
                return csi_operation_fail_after(operation, reply,
                                                is_infeasible ? after_refusal : after_failure, error);
        return csi_operation_describe_failure(operation, reply, error);
}

static int call_expand(CsiOperation *operation, Error *error) {
        _cleanup_(arena_done) Arena arena = {};

        operation->must_finish = true;
        return csi_operation_call(operation, &expand, csi_expand_request(&arena, operation), on_expanded,
                                  error);
}

static int report_success(CsiOperation *operation, Error *error) {
        json_t *status;

        if (!operation->updates_claim)
                return 0;

        status = json_pack("{s:{s:s}}", "capacity", "storage",
                           quantity_format(quantity_from_bytes(operation->new_bytes)).text);
        if (has_resize_status(operation->claim))
                (void) json_object_set_new(status, "allocatedResourceStatuses",
                                           json_pack("{s:n}", "storage"));
        FOREACH_JSON(condition, json_object_get(json_object_get(operation->claim, "status"), "conditions")) {
                const char *type = strempty(json_get_string(condition, "type"));

                if (TEXT_IN(type, "Resizing", "FileSystemResizePending", "ControllerResizeError",
                            RESIZE_ERROR))
                        (void) json_array_append_new(
                                json_ensure_array(status, "conditions"),
                                json_pack("{s:s, s:s}", "type", type, "$patch", "delete"));
        }
        return patch_claim(operation, status, error);
}

CsiTask *const csi_expand_tasks[] = {
        get_claim,      get_volume,   csi_task_get_capabilities,
        report_start,   get_secret,   call_expand,
        report_success, mark_checked, NULL,
};
