/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/choice.h"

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

static int mark_ids(json_t *set, const json_t *ids, bool value) {
        int r = 0;

        FOREACH_JSON(id, ids)
                r |= json_object_set_new(set, strempty(json_string_value(id)), json_boolean(value));
        return r;
}

static int mark(json_t *set, const json_t *allocation, bool value) {
        return mark_ids(set, json_object_get(allocation, "ids"), value);
}

void allocation_remove(json_t *pod, const char *container, const char *resource) {
        json_t *all = json_object_get(pod, "allocations"), *own = allocation_find(pod, container, resource);

        for (size_t i = 0; own && i < json_array_size(all); i++)
                if (json_array_get(all, i) == own) {
                        (void) json_array_remove(all, i);
                        return;
                }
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
                        const char *resource, const json_t *health) {
        _cleanup_json_ json_t *is_reusable = json_object();
        const char *id;
        json_t *value;

        /* Later containers count too: after a reboot, they may have kept what this one lost. */
        FOREACH_ITEM(other, spec->containers) {
                bool is_done = other->kind == CONTAINER_INIT && other < container;

                if ((other < container || other->kind != CONTAINER_INIT) &&
                    mark(is_reusable, allocation_find(pod, other->name, resource), is_done) < 0)
                        return NULL;
        }
        json_object_foreach(is_reusable, id, value)
                if (!json_is_true(json_object_get(health, id)))
                        (void) json_object_set_new(is_reusable, id, json_false());
        return true_keys(is_reusable);
}

/* Sets, since a plugin that hands out memory may list tens of thousands of devices. */
json_t *choice_make(size_t count, const json_t *reusable, const json_t *preferred, const json_t *free_ids) {
        const json_t *const sources[] = { reusable, preferred, free_ids };
        _cleanup_json_ json_t *available = json_object();
        json_t *ids;

        if (mark_ids(available, reusable, true) < 0 || mark_ids(available, free_ids, true) < 0)
                return NULL;
        ids = json_array();
        for (size_t i = 0; i < ELEMENTSOF(sources); i++)
                FOREACH_JSON(id, sources[i])
                        if (json_array_size(ids) < count &&
                            json_object_del(available, json_string_value(id)) == 0)
                                json_append(&ids, json_incref(id));
        return ids;
}
