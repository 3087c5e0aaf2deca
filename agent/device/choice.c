/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "device/choice.h"

json_t *allocation_find(const json_t *pod, const char *container, const char *resource) {
        FOREACH_JSON(allocation, json_object_get(pod, "allocations"))
                if (streq(json_get_string(allocation, "container"), container) &&
                    streq(json_get_string(allocation, "resource"), resource))
                        return allocation;
        return NULL;
}

static json_t *true_keys(json_t *object) {
        json_t *keys = object ? json_array() : NULL, *value;
        const char *key;

        json_object_foreach(object, key, value)
                if (json_is_true(value))
                        json_append(&keys, json_string(key));
        return keys;
}

static int mark(json_t *set, const json_t *allocation, bool value) {
        int r = 0;

        FOREACH_JSON(id, json_object_get(allocation, "ids"))
                r |= json_object_set_new(set, strempty(json_string_value(id)), json_boolean(value));
        return r;
}

json_t *choice_free(const json_t *pods, const char *resource, const json_t *health) {
        _cleanup_json_ json_t *is_free = json_copy((json_t *) health);
        const char *uid;
        json_t *pod;

        json_object_foreach((json_t *) pods, uid, pod)
                FOREACH_JSON(allocation, json_object_get(pod, "allocations"))
                        if (streq(json_get_string(allocation, "resource"), resource) &&
                            mark(is_free, allocation, false) < 0)
                                return NULL;
        return true_keys(is_free);
}

json_t *choice_reusable(const json_t *pod, const PodSpec *spec, const ContainerSpec *container,
                        const char *resource) {
        _cleanup_json_ json_t *is_reusable = json_object();

        /* Later containers count too: after a reboot, they may have kept what this one lost. */
        FOREACH_ITEM(other, spec->containers) {
                bool is_done = other->kind == CONTAINER_INIT && other < container;

                if ((other < container || other->kind != CONTAINER_INIT) &&
                    mark(is_reusable, allocation_find(pod, other->name, resource), is_done) < 0)
                        return NULL;
        }
        return true_keys(is_reusable);
}

json_t *choice_make(size_t count, const json_t *reusable, const json_t *preferred, const json_t *free_ids) {
        const json_t *const sources[] = { reusable, preferred, free_ids };
        json_t *ids = json_array();

        for (size_t i = 0; i < ELEMENTSOF(sources); i++)
                FOREACH_JSON(id, sources[i])
                        if (json_array_size(ids) < count && !json_has_string(ids, json_string_value(id)) &&
                            (sources[i] != preferred || json_has_string(free_ids, json_string_value(id))))
                                json_append(&ids, json_incref(id));
        return ids;
}
