/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/resources.h"

const char *bound_to_field(Bound bound) {
        return bound == BOUND_REQUEST ? "requests" : "limits";
}

const Resource *resource_find(const ResourceList *list, const char *name) {
        FOREACH_ITEM(resource, *list)
                if (streq(resource->name, name))
                        return resource;
        return NULL;
}

Quantity resource_get(const ResourceList *list, const char *name) {
        const Resource *resource = resource_find(list, name);

        return resource ? resource->quantity : (Quantity){};
}

int resource_add_missing(Arena *arena, ResourceList *list, const char *name, Quantity quantity) {
        Resource *items;

        if (resource_find(list, name))
                return 0;

        items = arena_new(arena, Resource, list->count + 1);
        name = arena_strdup(arena, name);
        if (!items || !name)
                return -ENOMEM;

        for (size_t i = 0; i < list->count; i++)
                items[i] = list->items[i];
        items[list->count++] = (Resource){ .name = name, .quantity = quantity };
        list->items = items;
        return 0;
}

void resources_add_missing(Arena *arena, ResourceList *list, const ResourceList *other) {
        FOREACH_ITEM(resource, *other)
                (void) resource_add_missing(arena, list, resource->name, resource->quantity);
}

bool resource_lists_equal(const ResourceList *a, const ResourceList *b) {
        FOREACH_ITEM(resource, *a) {
                const Resource *other = resource_find(b, resource->name);

                if (!other || other->quantity.nanos != resource->quantity.nanos)
                        return false;
        }
        return a->count == b->count;
}

json_t *resource_list_to_json(const ResourceList *list) {
        _cleanup_json_ json_t *object = list->count > 0 ? json_object() : NULL;

        FOREACH_ITEM(resource, *list)
                if (json_object_set_new(object, resource->name,
                                        json_string(quantity_format(resource->quantity).text)) < 0)
                        return NULL;
        return TAKE_PTR(object);
}

bool resource_is_overcommittable(const char *name) {
        return resource_hugepage_bytes(name) == 0 && !strchr(name, '/');
}

bool resource_name_is_valid(const char *name) {
        return TEXT_IN(name, RESOURCE_CPU, RESOURCE_MEMORY, RESOURCE_EPHEMERAL_STORAGE) ||
               !resource_is_overcommittable(name);
}

int64_t resource_hugepage_bytes(const char *name) {
        const char *size = startswith(name, RESOURCE_HUGEPAGES_PREFIX);
        Quantity quantity;

        return size && quantity_parse(size, &quantity) >= 0 ? MAX(quantity_to_units(quantity), 0) : 0;
}

ResourceName resource_hugepage_name(int64_t page_bytes) {
        ResourceName name;

        (void) TEXT_FORMAT(name.text, RESOURCE_HUGEPAGES_PREFIX "%s",
                           quantity_format(quantity_from_bytes(page_bytes)).text);
        return name;
}

bool resource_is_extended(const char *name) {
        return strchr(name, '/') && !strstr(name, "kubernetes.io/");
}
