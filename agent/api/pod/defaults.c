/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The defaults that an API server would fill in. Those that are a struct's zero value need no code. */
#include "api/pod/internal.h"
#include "api/pod/resources.h"

static bool image_means_latest(const char *image) {
        const char *digest = strchrnul(image, '@'), *tag = NULL;

        /* A colon before the last slash introduces a registry's port. */
        for (const char *p = image; p < digest; p++)
                if (*p == ':' || *p == '/')
                        tag = *p == ':' ? p + 1 : NULL;

        return tag ? startswith(tag, "latest") == digest : *digest == '\0';
}

static void default_pull_policy(PullPolicy *policy, const char *image) {
        if (*policy == PULL_UNSET)
                *policy = image_means_latest(strempty(image)) ? PULL_ALWAYS : PULL_IF_NOT_PRESENT;
}

static void default_container(PodSpec *spec, ContainerSpec *container) {
        ResourceList *bounds = container->resources.bounds;

        default_pull_policy(&container->pull_policy, container->image);

        resources_add_missing(&spec->arena, &bounds[BOUND_REQUEST], &bounds[BOUND_LIMIT]);

        FOREACH_ITEM(port, container->ports)
                if (spec->host_network && port->host_port == 0)
                        port->host_port = port->container_port;

        container->message_path = container->message_path ?: "/dev/termination-log";
        container_default_handlers(container);
}

static void default_content_volume(Volume *volume) {
        if (!volume->default_mode.set)
                volume->default_mode = (OptionalInt){ .set = true, .value = 0644 };
        FOREACH_ITEM(projection, volume->projections)
                if (projection->type == PROJECTION_TOKEN && projection->token.seconds == 0)
                        projection->token.seconds = 3600;
}

void pod_default_resources(PodSpec *spec) {
        static const char *const overcommittable[] = { RESOURCE_CPU, RESOURCE_MEMORY };
        ResourceList *requests = &spec->resources.bounds[BOUND_REQUEST],
                     *limits = &spec->resources.bounds[BOUND_LIMIT];

        if (requests->count + limits->count == 0)
                return;

        FOREACH_ITEM(container, spec->containers)
                FOREACH_ITEM(limit, container->resources.bounds[BOUND_LIMIT])
                        if (resource_hugepage_bytes(limit->name) > 0 &&
                            !resource_find(requests, limit->name))
                                (void) resource_add_missing(
                                        &spec->arena, limits, limit->name,
                                        pod_aggregate(spec, BOUND_LIMIT, limit->name).total);

        for (size_t i = 0; i < ELEMENTSOF(overcommittable) && limits->count > 0; i++) {
                Aggregate aggregate = pod_aggregate(spec, BOUND_REQUEST, overcommittable[i]);

                if (aggregate.named)
                        (void) resource_add_missing(&spec->arena, requests, overcommittable[i],
                                                    aggregate.total);
        }
        resources_add_missing(&spec->arena, requests, limits);
}

void pod_apply_defaults(PodSpec *spec) {
        spec->metadata.namespace = spec->metadata.namespace ?: "default";
        FOREACH_ITEM(container, spec->all_containers)
                default_container(spec, container);
        FOREACH_ITEM(volume, spec->volumes)
                if (volume_has_content(volume))
                        default_content_volume(volume);
                else if (volume->type == VOLUME_IMAGE)
                        default_pull_policy(&volume->pull_policy, volume->image);
                else if (volume->is_ephemeral)
                        volume->claim_name =
                                arena_printf(&spec->arena, "%s-%s", strempty(spec->metadata.name),
                                             strempty(volume->name));
        pod_default_resources(spec);
        pod_default_security(spec);
}
