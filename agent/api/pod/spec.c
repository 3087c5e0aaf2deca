/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/spec.h"

PodSpec *pod_spec_new(void) {
        return NEW(PodSpec, .n_ref = 1, .grace_seconds = 30);
}

PodSpec *pod_spec_ref(PodSpec *spec) {
        spec->n_ref++;
        return spec;
}

PodSpec *pod_spec_unref(PodSpec *spec) {
        if (spec && --spec->n_ref == 0) {
                arena_done(&spec->arena);
                free(spec);
        }
        return NULL;
}

int pod_spec_list_add(PodSpecList *list, PodSpec *spec) {
        if (!ARRAY_PUSH(*list, spec))
                return -ENOMEM;
        (void) pod_spec_ref(spec);
        return 0;
}

void pod_spec_list_done(PodSpecList *list) {
        FOREACH_ITEM(spec, *list)
                pod_spec_unref(*spec);
        free(list->items);
        *list = (PodSpecList){};
}

void pod_spec_add_problems(PodSpec *spec, const Problems *problems) {
        _cleanup_free_ char *refusal = problems_join(problems, SEVERITY_REFUSAL);
        StringList warnings = {
                .items = arena_new(&spec->arena, const char *, spec->warnings.count + problems->count),
        };

        if (problems->seen[SEVERITY_REFUSAL] > 0)
                spec->refusal = arena_printf(&spec->arena, "%s%s%s", strempty(spec->refusal),
                                             spec->refusal ? "; " : "", strempty(refusal));
        if (!warnings.items)
                return;

        FOREACH_ITEM(warning, spec->warnings)
                warnings.items[warnings.count++] = *warning;
        FOREACH_ITEM(problem, *problems)
                if (problem->severity == SEVERITY_WARNING)
                        warnings.items[warnings.count++] =
                                arena_printf(&spec->arena, "%s: %s", problem->path, problem->message);
        spec->warnings = warnings;
}

/* A UID has no slash, a name one and static_pod_key() two, so one map can hold them all. */
int pod_index_add(TextMap *index, const PodSpec *spec, const void *value) {
        int r = text_map_add(index, metadata_key(&spec->metadata).text, value);

        if (r >= 0 && spec->origin.file)
                r = text_map_add(index, static_pod_key(spec).text, value);
        return r < 0 || !spec->metadata.uid ? r : text_map_add(index, spec->metadata.uid, value);
}

void *pod_index_find(const TextMap *index, const PodSpec *spec) {
        void *value;

        if (text_map_is_empty(index))
                return NULL;

        value = text_map_get(index, metadata_key(&spec->metadata).text);
        if (!value && spec->origin.file)
                value = text_map_get(index, static_pod_key(spec).text);
        return value ?: text_map_get(index, strempty(spec->metadata.uid));
}

const char *container_list_field(ContainerKind kind) {
        return kind == CONTAINER_REGULAR     ? "containers"
               : kind == CONTAINER_EPHEMERAL ? "ephemeralContainers"
                                             : "initContainers";
}

size_t container_list_index(const PodSpec *spec, const ContainerSpec *container) {
        const ContainerList *list = container->kind == CONTAINER_REGULAR     ? &spec->regular_containers
                                    : container->kind == CONTAINER_EPHEMERAL ? &spec->ephemeral_containers
                                                                             : &spec->init_containers;

        return (size_t) (container - list->items);
}

FieldPath pod_container_path(const PodSpec *spec, const ContainerSpec *container) {
        return field_path("spec.%s[%zu]", container_list_field(container->kind),
                          container_list_index(spec, container));
}

const ContainerSpec *pod_spec_find_container(const PodSpec *spec, const char *name) {
        FOREACH_ITEM(container, spec->all_containers)
                if (streq(container->name, name))
                        return container;
        return NULL;
}

const Volume *pod_find_volume(const PodSpec *spec, const char *name) {
        FOREACH_ITEM(volume, spec->volumes)
                if (streq(volume->name, name))
                        return volume;
        return NULL;
}

bool pod_has_empty_dir(const PodSpec *spec) {
        FOREACH_ITEM(volume, spec->volumes)
                if (volume->type == VOLUME_EMPTY_DIR)
                        return true;
        return false;
}

FieldPath container_event_path(const ContainerSpec *container) {
        return field_path("spec.%s{%s}", container_list_field(container->kind), container->name);
}
