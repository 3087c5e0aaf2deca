/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/requests.h"

#include <inttypes.h>

#include "csi/driver-spec.h"
#include "csi/files.h"
#include "grpc/protobuf.h"

#define CONTEXT_PREFIX "csi.storage.k8s.io/"
/* The most that keelet adds to a map: the pod's information and its tokens. */
#define ADDED_PAIRS_MAX 6

/* VolumeCapability.AccessMode.Mode */
enum {
        SINGLE_NODE_WRITER = 1,
        MULTI_NODE_READER_ONLY = 3,
        MULTI_NODE_MULTI_WRITER = 5,
        SINGLE_NODE_SINGLE_WRITER = 6,
        SINGLE_NODE_MULTI_WRITER = 7,
};

typedef struct KeyValues {
        Arena *arena;
        Csi__KeyValue **items;
        size_t count;
} KeyValues;

static KeyValues pairs_new(Arena *arena, size_t count) {
        return (KeyValues){ arena, arena_new(arena, Csi__KeyValue *, count + ADDED_PAIRS_MAX) };
}

/* Replaces a pair with the same key, so that a volume's attributes cannot pose as the pod's information. */
static void pairs_set_bytes(KeyValues *pairs, const char *key, const char *data, size_t size) {
        Csi__KeyValue pair = CSI__KEY_VALUE__INIT;
        size_t index = 0;

        if (pairs->arena->exhausted)
                return;
        while (index < pairs->count && !streq(pairs->items[index]->key, key))
                index++;

        pair.key = protobuf_string(key);
        pair.value = (ProtobufCBinaryData){ size, (uint8_t *) protobuf_string(data) };
        pairs->items[index] = protobuf_copy(pairs->arena, &pair);
        pairs->count = MAX(pairs->count, index + 1);
}

static void pairs_set(KeyValues *pairs, const char *key, const char *value) {
        pairs_set_bytes(pairs, key, value, strlen(strempty(value)));
}

static KeyValues publish_context(Arena *arena, const CsiOperation *operation) {
        KeyValues pairs = pairs_new(arena, json_object_size(operation->publish_context));

        FOREACH_JSON_MEMBER(key, value, operation->publish_context)
                pairs_set(&pairs, key, json_string_value(value));
        return pairs;
}

static KeyValues secrets(Arena *arena, const CsiOperation *operation) {
        KeyValues pairs = pairs_new(arena, operation->secret ? operation->secret->items.count : 0);

        if (operation->secret)
                FOREACH_ITEM(item, operation->secret->items)
                        pairs_set_bytes(&pairs, item->key, item->data, item->size);
        return pairs;
}

static KeyValues volume_context(Arena *arena, const CsiOperation *operation) {
        const StringMap *attributes = &operation->publication->use->storage.csi.attributes;
        KeyValues pairs = pairs_new(arena, attributes->count);

        FOREACH_ITEM(pair, *attributes)
                pairs_set(&pairs, pair->key, pair->value);
        return pairs;
}

/* The kubelet goes by the first of the PersistentVolume's access modes. */
static int32_t access_mode(const Storage *storage, bool has_single_node_modes) {
        switch (storage->access_modes.count > 0 ? storage->access_modes.items[0] : ACCESS_READ_WRITE_ONCE) {
        case ACCESS_READ_ONLY_MANY:
                return MULTI_NODE_READER_ONLY;
        case ACCESS_READ_WRITE_MANY:
                return MULTI_NODE_MULTI_WRITER;
        case ACCESS_READ_WRITE_ONCE_POD:
                return has_single_node_modes ? SINGLE_NODE_SINGLE_WRITER : SINGLE_NODE_WRITER;
        default:
                return has_single_node_modes ? SINGLE_NODE_MULTI_WRITER : SINGLE_NODE_WRITER;
        }
}

static Csi__VolumeCapability *capability(Arena *arena, const CsiOperation *operation) {
        const VolumeToMount *use = operation->publication->use;
        Csi__VolumeCapability result = CSI__VOLUME_CAPABILITY__INIT;
        Csi__MountVolume mount = CSI__MOUNT_VOLUME__INIT;
        Csi__AccessMode mode = CSI__ACCESS_MODE__INIT;

        mode.mode = access_mode(&use->storage,
                                csi_operation_driver_has(operation, CSI_SINGLE_NODE_MULTI_WRITER));
        result.access_mode = protobuf_copy(arena, &mode);

        mount.fs_type = protobuf_string(use->storage.csi.fs_type);
        mount.mount_flags = (char **) use->storage.mount_options.items;
        mount.n_mount_flags = use->storage.mount_options.count;
        if (use->spec->fs_group.set && csi_operation_driver_has(operation, CSI_VOLUME_MOUNT_GROUP) &&
            operation->action != CSI_EXPAND)
                mount.volume_mount_group = arena_printf(arena, "%" PRIi64, use->spec->fs_group.value);

        if (use->storage.is_block)
                result.block = protobuf_copy(arena, &(Csi__Empty) CSI__EMPTY__INIT);
        else
                result.mount = protobuf_copy(arena, &mount);
        return protobuf_copy(arena, &result);
}

static void *finish(Arena *arena, const void *request) {
        void *copy = protobuf_copy(arena, request);

        return arena->exhausted ? NULL : copy;
}

#define SET_PAIRS(request, field, pairs)            \
        ({                                          \
                const KeyValues _pairs = (pairs);   \
                (request).field = _pairs.items;     \
                (request).n_##field = _pairs.count; \
        })

Csi__NodeStageVolumeRequest *csi_stage_request(Arena *arena, const CsiOperation *operation) {
        Csi__NodeStageVolumeRequest request = CSI__NODE_STAGE_VOLUME_REQUEST__INIT;

        request.volume_id = operation->volume->handle;
        request.staging_target_path = arena_strdup(arena, csi_staging_path(operation->volume).text);
        request.volume_capability = capability(arena, operation);
        SET_PAIRS(request, publish_context, publish_context(arena, operation));
        SET_PAIRS(request, secrets, secrets(arena, operation));
        SET_PAIRS(request, volume_context, volume_context(arena, operation));
        return finish(arena, &request);
}

static void add_pod_information(KeyValues *context, const Publication *publication) {
        const PodSpec *spec = publication->use->spec;

        pairs_set(context, CONTEXT_PREFIX "pod.name", spec->metadata.name);
        pairs_set(context, CONTEXT_PREFIX "pod.namespace", spec->metadata.namespace);
        pairs_set(context, CONTEXT_PREFIX "pod.uid", spec->metadata.uid);
        pairs_set(context, CONTEXT_PREFIX "serviceAccount.name", spec->service_account);
        pairs_set(context, CONTEXT_PREFIX "ephemeral", publication->volume->is_inline ? "true" : "false");
}

static void add_tokens(KeyValues *pairs, const json_t *tokens) {
        _cleanup_free_ char *text = json_dumps(tokens, JSON_COMPACT);

        pairs_set(pairs, CONTEXT_PREFIX "serviceAccount.tokens", arena_strdup(pairs->arena, text));
}

Csi__NodePublishVolumeRequest *csi_publish_request(Arena *arena, const CsiOperation *operation) {
        Csi__NodePublishVolumeRequest request = CSI__NODE_PUBLISH_VOLUME_REQUEST__INIT;
        KeyValues context = volume_context(arena, operation), secret_pairs = secrets(arena, operation);
        const json_t *spec = csi_operation_driver_spec(operation);
        const Publication *publication = operation->publication;
        const CsiVolume *volume = operation->volume;

        if (csi_spec_says(spec, "podInfoOnMount"))
                add_pod_information(&context, publication);
        if (json_object_size(publication->tokens) > 0)
                add_tokens(csi_spec_says(spec, "serviceAccountTokenInSecrets") ? &secret_pairs : &context,
                           publication->tokens);

        request.volume_id = volume->handle;
        if (volume->block_name ||
            (!volume->is_inline && csi_operation_driver_has(operation, CSI_STAGE_UNSTAGE_VOLUME)))
                request.staging_target_path = arena_strdup(arena, csi_staging_path(volume).text);
        request.target_path = arena_strdup(arena, csi_target_path(publication).text);
        request.volume_capability = capability(arena, operation);
        request.readonly = publication->use->read_only;
        SET_PAIRS(request, publish_context, publish_context(arena, operation));
        SET_PAIRS(request, secrets, secret_pairs);
        SET_PAIRS(request, volume_context, context);
        return finish(arena, &request);
}

Csi__NodeExpandVolumeRequest *csi_expand_request(Arena *arena, const CsiOperation *operation) {
        Csi__NodeExpandVolumeRequest request = CSI__NODE_EXPAND_VOLUME_REQUEST__INIT;
        Csi__CapacityRange range = CSI__CAPACITY_RANGE__INIT;

        range.required_bytes = operation->new_bytes;
        request.volume_id = operation->volume->handle;
        request.volume_path = arena_strdup(arena, csi_target_path(operation->publication).text);
        request.capacity_range = protobuf_copy(arena, &range);
        request.staging_target_path = arena_strdup(arena, csi_staging_path(operation->volume).text);
        request.volume_capability = capability(arena, operation);
        SET_PAIRS(request, secrets, secrets(arena, operation));
        return finish(arena, &request);
}

Csi__VolumePathRequest *csi_path_request(Arena *arena, const CsiVolume *volume, const char *path) {
        Csi__VolumePathRequest request = CSI__VOLUME_PATH_REQUEST__INIT;

        request.volume_id = volume->handle;
        request.path = arena_strdup(arena, path);
        return finish(arena, &request);
}
