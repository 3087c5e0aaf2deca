/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a plugin's devices a container gets. No I/O. "pods" is that member of the ledger, and each result
 * is an array of ids, or NULL when out of memory. */
#pragma once

#include "api/pod/spec.h"

/* NULL if the container has none of that resource. */
json_t *allocation_find(const json_t *pod, const char *container, const char *resource);
void allocation_remove(json_t *pod, const char *container, const char *resource);

/* The healthy ones that no pod holds. health has true or false by id. */
json_t *choice_free(const json_t *pods, const char *resource, const json_t *health);

/* The healthy ones that init containers before this one are done with. The scheduler counts on their being
 * used again. */
json_t *choice_reusable(const json_t *pod, const PodSpec *spec, const ContainerSpec *container,
                        const char *resource, const json_t *health);

/* As many as there are, up to count: the reusable first, then the preferred as far as they are free, then
 * other free ones. */
json_t *choice_make(size_t count, const json_t *reusable, const json_t *preferred, const json_t *free_ids);
