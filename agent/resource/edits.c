/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/edits.h"

static int add_unless_there(json_t *array, json_t *value) {
        FOREACH_JSON(item, array)
                if (json_equal(item, value))
                        return 0;
        return json_array_append(array, value);
}

int edits_merge(json_t *edits, const json_t *more) {
        const char *key;
        json_t *part;
        int r = 0;

        json_object_foreach((json_t *) more, key, part) {
                if (json_is_object(part))
                        r |= json_object_update(json_ensure_object(edits, key), part);
                FOREACH_JSON(item, part)
                        r |= add_unless_there(json_ensure_array(edits, key), item);
        }
        return r < 0 ? -ENOMEM : 0;
}

bool cdi_id_is_valid(const char *id) {
        const char *slash = strchr(id, '/'), *equals = strchr(id, '=');

        return slash && equals && slash > id && equals > slash + 1 && equals[1] != '\0';
}

static int add_pairs(json_t *edits, const char *key, Plugin__Pair *const *pairs, size_t count) {
        for (size_t i = 0; i < count; i++)
                if (isempty(pairs[i]->key) ||
                    json_object_set_new(json_ensure_object(edits, key), pairs[i]->key,
                                        json_string(pairs[i]->value)) < 0)
                        return -EINVAL;
        return 0;
}

/* Takes over the rest of the item. */
static int add_paths(json_t *edits, const char *key, const char *container_path, const char *host_path,
                     json_t *rest) {
        _cleanup_json_ json_t *item = rest;

        if (isempty(container_path) || host_path[0] != '/' ||
            json_object_update_new(item, json_pack("{s:s, s:s}", "containerPath", container_path, "hostPath",
                                                   host_path)) < 0)
                return -EINVAL;
        return json_array_append(json_ensure_array(edits, key), item);
}

int edits_from_allocation(const Plugin__Allocation *allocation, json_t **ret, Error *error) {
        _cleanup_json_ json_t *edits = json_object();

        if (add_pairs(edits, "env", allocation->envs, allocation->n_envs) < 0 ||
            add_pairs(edits, "annotations", allocation->annotations, allocation->n_annotations) < 0)
                return error_set(error, -EBADMSG,
                                 "a variable or an annotation has no name, or is not UTF-8");

        for (size_t i = 0; i < allocation->n_mounts; i++) {
                const Plugin__Mount *mount = allocation->mounts[i];

                if (add_paths(edits, "mounts", mount->container_path, mount->host_path,
                              json_pack("{s:b}", "readOnly", mount->readonly)) < 0)
                        return error_set(
                                error, -EBADMSG,
                                "the mount of \"%s\" needs an absolute host path and a container path",
                                mount->host_path);
        }
        for (size_t i = 0; i < allocation->n_nodes; i++) {
                const Plugin__DeviceNode *node = allocation->nodes[i];

                if (add_paths(edits, "nodes", node->container_path, node->host_path,
                              json_pack("{s:s}", "permissions", node->permissions)) < 0)
                        return error_set(
                                error, -EBADMSG,
                                "the device node \"%s\" needs an absolute host path and a container path",
                                node->host_path);
        }
        for (size_t i = 0; i < allocation->n_cdi_devices; i++) {
                const char *id = allocation->cdi_devices[i]->id;

                if (!cdi_id_is_valid(id) ||
                    json_array_append_new(json_ensure_array(edits, "cdi"), json_string(id)) < 0)
                        return error_set(error, -EBADMSG, "\"%s\" is no CDI device id", id);
        }

        *ret = TAKE_PTR(edits);
        return *ret ? 0 : error_set(error, -ENOMEM, "%m");
}
