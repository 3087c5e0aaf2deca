/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri-config/devices.h"

/* Moves a repeated field into the arena, with space for more items. False when out of memory. */
#define GROW(arena, array, count, more)                                                                \
        ({                                                                                             \
                typeof(array) _grown = arena_alloc(arena, (count) + (more), sizeof(typeof(*(array)))); \
                for (size_t _i = 0; _grown && _i < (count); _i++)                                      \
                        _grown[_i] = (array)[_i];                                                      \
                (array) = _grown ?: (array);                                                           \
                _grown != NULL;                                                                        \
        })

static void add_missing_pairs(Arena *arena, json_t *more, Cri__KeyValue ***pairs, size_t *count) {
        if (!GROW(arena, *pairs, *count, json_object_size(more)))
                return;
        FOREACH_JSON_MEMBER(key, value, more) {
                Cri__KeyValue pair = CRI__KEY_VALUE__INIT;

                pair.key = protobuf_string(key);
                pair.value = protobuf_string(json_string_value(value));
                if (!arena->exhausted && !cri_map_get(*pairs, *count, key))
                        (*pairs)[(*count)++] = protobuf_copy(arena, &pair);
        }
}

static bool has_mount(const Cri__ContainerConfig *config, const char *path) {
        for (size_t i = 0; i < config->n_mounts; i++)
                if (streq(config->mounts[i]->container_path, path))
                        return true;
        return false;
}

static void drop_overridden(const json_t *overrides, Cri__ContainerConfig *config) {
        size_t n_envs = 0, n_mounts = 0;

        for (size_t i = 0; i < config->n_envs; i++)
                if (!json_has_string(overrides, config->envs[i]->key))
                        config->envs[n_envs++] = config->envs[i];
        for (size_t i = 0; i < config->n_mounts; i++)
                if (!json_has_string(overrides, config->mounts[i]->container_path))
                        config->mounts[n_mounts++] = config->mounts[i];
        config->n_envs = n_envs;
        config->n_mounts = n_mounts;
}

void cri_add_devices(Arena *arena, const json_t *edits, Cri__ContainerConfig *config) {
        const json_t *mounts = json_object_get(edits, "mounts"), *nodes = json_object_get(edits, "nodes");
        const json_t *ids = json_object_get(edits, "cdi"), *groups = json_object_get(edits, "groups");
        Cri__LinuxContainerSecurityContext *security = config->linux->security_context;

        if (!edits || !GROW(arena, config->mounts, config->n_mounts, json_array_size(mounts)) ||
            !GROW(arena, config->devices, config->n_devices, json_array_size(nodes)) ||
            !GROW(arena, config->cdi_devices, config->n_cdi_devices, json_array_size(ids)) ||
            !GROW(arena, security->supplemental_groups, security->n_supplemental_groups,
                  json_array_size(groups)))
                return;
        drop_overridden(json_object_get(edits, "overrides"), config);
        add_missing_pairs(arena, json_object_get(edits, "env"), &config->envs, &config->n_envs);
        add_missing_pairs(arena, json_object_get(edits, "annotations"), &config->annotations,
                          &config->n_annotations);

        FOREACH_JSON(item, mounts) {
                Cri__Mount mount = CRI__MOUNT__INIT;

                mount.container_path = protobuf_string(json_get_string(item, "containerPath"));
                mount.host_path = protobuf_string(json_get_string(item, "hostPath"));
                mount.readonly = json_is_true(json_object_get(item, "readOnly"));
                mount.propagation = (Cri__MountPropagation) json_get_integer(item, "propagation");
                if (!arena->exhausted && !has_mount(config, mount.container_path))
                        config->mounts[config->n_mounts++] = protobuf_copy(arena, &mount);
        }
        FOREACH_JSON(item, nodes) {
                Cri__Device device = CRI__DEVICE__INIT;

                device.container_path = protobuf_string(json_get_string(item, "containerPath"));
                device.host_path = protobuf_string(json_get_string(item, "hostPath"));
                device.permissions = protobuf_string(json_get_string(item, "permissions"));
                config->devices[config->n_devices++] = protobuf_copy(arena, &device);
        }
        FOREACH_JSON(item, ids) {
                Cri__CDIDevice id = CRI__CDIDEVICE__INIT;

                id.name = protobuf_string(json_string_value(item));
                config->cdi_devices[config->n_cdi_devices++] = protobuf_copy(arena, &id);
        }
        FOREACH_JSON(item, groups)
                security->supplemental_groups[security->n_supplemental_groups++] = json_integer_value(item);
}
