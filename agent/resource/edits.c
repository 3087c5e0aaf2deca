/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/edits.h"

int edits_add(json_t *edits, const char *list, json_t *item) {
        _cleanup_json_ json_t *taken = item;

        FOREACH_JSON(other, json_object_get(edits, list))
                if (json_equal(other, taken))
                        return 0;
        return json_array_append(json_ensure_array(edits, list), taken) < 0 ? -ENOMEM : 0;
}

void edits_merge(json_t *edits, const json_t *more) {
        FOREACH_JSON_MEMBER(key, part, more) {
                if (json_is_object(part))
                        (void) json_object_update(json_ensure_object(edits, key), part);
                FOREACH_JSON(item, part)
                        (void) edits_add(edits, key, json_incref(item));
        }
}

bool cdi_id_is_valid(const char *id) {
        const char *slash = strchr(id, '/'), *equals = strchr(id, '=');

        return slash && equals && slash > id && equals > slash + 1 && equals[1] != '\0';
}

static int add_pairs(json_t *edits, const char *key, Plugin__KeyValue *const *pairs, size_t count) {
        for (size_t i = 0; i < count; i++)
                if (isempty(pairs[i]->key) ||
                    json_object_set_new(json_ensure_object(edits, key), pairs[i]->key,
                                        json_string(pairs[i]->value)) < 0)
                        return -EINVAL;
        return 0;
}

static bool paths_are_valid(const char *container_path, const char *host_path) {
        return !isempty(container_path) && host_path[0] == '/';
}

int edits_from_allocate_response(const Plugin__ContainerAllocateResponse *response, json_t **ret,
                                 Error *error) {
        _cleanup_json_ json_t *edits = json_object();

        if (add_pairs(edits, "env", response->envs, response->n_envs) < 0 ||
            add_pairs(edits, "annotations", response->annotations, response->n_annotations) < 0)
                return error_set(error, -EBADMSG,
                                 "a variable or an annotation has no name, or is not UTF-8");

        for (size_t i = 0; i < response->n_mounts; i++) {
                const Plugin__Mount *mount = response->mounts[i];

                if (!paths_are_valid(mount->container_path, mount->host_path) ||
                    edits_add(edits, "mounts",
                              json_pack("{s:b, s:s, s:s}", "readOnly", mount->read_only, "containerPath",
                                        mount->container_path, "hostPath", mount->host_path)) < 0)
                        return error_set(
                                error, -EBADMSG,
                                "the mount of \"%s\" needs an absolute host path and a container path",
                                mount->host_path);
        }
        for (size_t i = 0; i < response->n_devices; i++) {
                const Plugin__DeviceSpec *node = response->devices[i];

                if (!paths_are_valid(node->container_path, node->host_path) ||
                    edits_add(edits, "nodes",
                              json_pack("{s:s, s:s, s:s}", "permissions", node->permissions, "containerPath",
                                        node->container_path, "hostPath", node->host_path)) < 0)
                        return error_set(
                                error, -EBADMSG,
                                "the device node \"%s\" needs an absolute host path and a container path",
                                node->host_path);
        }
        for (size_t i = 0; i < response->n_cdi_devices; i++) {
                const char *id = response->cdi_devices[i]->name;

                if (!cdi_id_is_valid(id) || edits_add(edits, "cdi", json_string(id)) < 0)
                        return error_set(error, -EBADMSG, "\"%s\" is no CDI device id", id);
        }

        *ret = TAKE_PTR(edits);
        return 0;
}
