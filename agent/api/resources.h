/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists of named quantities, as in requests, limits and overhead. */
#pragma once

#include "api/quantity.h"
#include "base/arena.h"
#include "base/json.h"

#define RESOURCE_CPU "cpu"
#define RESOURCE_MEMORY "memory"
#define RESOURCE_EPHEMERAL_STORAGE "ephemeral-storage"
#define RESOURCE_HUGEPAGES_PREFIX "hugepages-"

typedef struct Resource {
        const char *name;
        Quantity quantity;
} Resource;

typedef ARRAY(Resource) ResourceList;

/* Selects between requests and limits. */
typedef enum Bound {
        BOUND_REQUEST,
        BOUND_LIMIT,
        BOUND_COUNT,
} Bound;

typedef struct Resources {
        ResourceList bounds[BOUND_COUNT];
} Resources;

/* "requests" or "limits". */
const char *bound_to_field(Bound bound);

const Resource *resource_find(const ResourceList *list, const char *name);

/* Returns zero if the list lacks the resource. */
Quantity resource_get(const ResourceList *list, const char *name);

/* Adds a resource unless the list names it. The name is copied. */
int resource_add_missing(Arena *arena, ResourceList *list, const char *name, Quantity quantity);

/* Calls resource_add_missing() for each of other's resources. A failure shows as arena->exhausted. */
void resources_add_missing(Arena *arena, ResourceList *list, const ResourceList *other);

bool resource_lists_equal(const ResourceList *a, const ResourceList *b);

/* NULL for an empty list. */
json_t *resource_list_to_json(const ResourceList *list);

/* Whether a request may be below its limit. */
bool resource_is_overcommittable(const char *name);

/* Whether the name is that of an extended resource, such as a device plugin's. */
bool resource_is_extended(const char *name);

/* Whether a container's requests or limits may have this name. */
bool resource_name_is_valid(const char *name);
#define RESOURCE_NAME_ADVICE "unknown resource; use cpu, memory, ephemeral-storage or hugepages-SIZE"

/* The page size of a "hugepages-SIZE" resource, else 0. */
int64_t resource_hugepage_bytes(const char *name);

typedef struct ResourceName {
        char text[64];
} ResourceName;
ResourceName resource_hugepage_name(int64_t page_bytes);
