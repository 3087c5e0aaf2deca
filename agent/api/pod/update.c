/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Later versions of an assigned pod's spec. */
#include "api/pod/internal.h"

static int set_resources(json_t *owner, const Resources *resources) {
        for (Bound bound = 0; bound < BOUND_COUNT; bound++)
                (void) json_object_del(json_object_get(owner, "resources"), bound_to_field(bound));
        return resources_fill_json(owner, resources);
}

static int restore_resources(json_t *body, const PodSpec *latest, const PodSpec *admitted) {
        int r = set_resources(body, &admitted->resources);

        FOREACH_ITEM(container, latest->containers) {
                const ContainerSpec *before = pod_spec_find_container(admitted, container->name);

                if (before)
                        r |= set_resources(container_in_json(body, latest, container), &before->resources);
        }
        return r;
}

PodSpec *pod_spec_revise(const PodSpec *latest, const PodSpec *admitted, bool keep_resources) {
        _cleanup_json_ json_t *object = pod_spec_to_json(latest);
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL;

        if (!object ||
            (keep_resources && restore_resources(json_object_get(object, "spec"), latest, admitted) < 0))
                return NULL;
        spec = pod_spec_from_json(object, FORM_ASSIGNED, &problems);
        if (!spec)
                return NULL;

        spec->runtime_handler = arena_strdup(&spec->arena, admitted->runtime_handler);
        /* The refusal of a pod that failed to decode cannot be derived from its JSON again. */
        if (latest->refusal)
                spec->refusal = arena_strdup(&spec->arena, latest->refusal);
        return spec->arena.exhausted ? NULL : TAKE_PTR(spec);
}

static bool same_resources(const Resources *a, const Resources *b) {
        return resource_lists_equal(&a->bounds[BOUND_REQUEST], &b->bounds[BOUND_REQUEST]) &&
               resource_lists_equal(&a->bounds[BOUND_LIMIT], &b->bounds[BOUND_LIMIT]);
}

bool pod_specs_same_resources(const PodSpec *a, const PodSpec *b) {
        FOREACH_ITEM(container, a->containers) {
                const ContainerSpec *other = pod_spec_find_container(b, container->name);

                if (!other || !same_resources(&container->resources, &other->resources))
                        return false;
        }
        return a->containers.count == b->containers.count && same_resources(&a->resources, &b->resources);
}
