/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/spec.h"

#include "api/kinds.h"
#include "api/pod/internal.h"
#include "base/text.h"

#define CONTAINERS_MAX 256U

PodSpec *pod_spec_new(void) {
        PodSpec *spec = malloc(sizeof(PodSpec));

        if (spec)
                *spec = (PodSpec){ .n_ref = 1, .grace_seconds = 30 };
        return spec;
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
        PodSpec **slot = ARRAY_APPEND(*list);

        if (!slot)
                return -ENOMEM;
        *slot = pod_spec_ref(spec);
        return 0;
}

void pod_spec_list_done(PodSpecList *list) {
        FOREACH_ITEM(spec, *list)
                pod_spec_unref(*spec);
        free(list->items);
        *list = (PodSpecList){};
}

/* Moves a list to the end of all_containers, which has room for it. */
static void join_list(PodSpec *spec, ContainerList *list, ContainerKind kind) {
        ContainerSpec *start = spec->all_containers.items + spec->all_containers.count;

        for (size_t i = 0; i < list->count; i++) {
                start[i] = list->items[i];
                start[i].kind = kind == CONTAINER_INIT && streq(start[i].restart_policy, "Always")
                                        ? CONTAINER_SIDECAR
                                        : kind;
        }
        list->items = start;
        spec->all_containers.count += list->count;
}

static void join_containers(PodSpec *spec) {
        spec->all_containers.items = arena_new(&spec->arena, ContainerSpec,
                                               spec->init_containers.count + spec->regular_containers.count +
                                                       spec->ephemeral_containers.count);
        if (!spec->all_containers.items)
                return;

        join_list(spec, &spec->init_containers, CONTAINER_INIT);
        join_list(spec, &spec->regular_containers, CONTAINER_REGULAR);
        spec->containers = spec->all_containers;
        join_list(spec, &spec->ephemeral_containers, CONTAINER_EPHEMERAL);
}

void pod_spec_note_problems(PodSpec *spec, const Problems *problems) {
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

static void decode_stages(PodSpec *spec, const json_t *object, PodForm form, Problems *problems) {
        Decoder decoder = { .arena = &spec->arena,
                            .problems = problems,
                            .is_assigned = spec->assigned,
                            .is_stored = form == FORM_STORED,
                            .unknown_field = spec->assigned ? SEVERITY_WARNING : SEVERITY_ERROR };
        _cleanup_(problems_done) Problems validated = {};
        _cleanup_free_ char *json = NULL;

        if (!kind_expect(object, KIND_POD, problems))
                return;

        schema_decode(&decoder, pod_fields, object, spec);
        if (!spec->assigned &&
            spec->init_containers.count + spec->regular_containers.count + spec->ephemeral_containers.count >
                    CONTAINERS_MAX) {
                problem_error(problems, "spec.containers", "more than %u containers", CONTAINERS_MAX);
                return;
        }

        join_containers(spec);
        if (spec->arena.exhausted)
                return;
        pod_apply_defaults(spec);
        if (spec->assigned)
                pod_check_assigned(spec, problems);
        else {
                pod_validate(spec, &validated);
                placement_warn_of_scheduler_rules(json_object_get(object, "spec"), &validated);
                schema_add_findings(problems, &validated);
        }
        if (problems_have_errors(problems))
                return;
        pod_spec_note_problems(spec, problems);

        json = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
        spec->json = json ? arena_strdup(&spec->arena, json) : NULL;
        if (!json)
                spec->arena.exhausted = true;
}

PodSpec *pod_spec_from_json(const json_t *object, PodForm form, Problems *problems) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_new();
        _cleanup_(problems_done) Problems own = {};
        const char *qos_class = json_get_string(json_object_get(object, "status"), "qosClass");

        if (!spec) {
                problem_error(problems, "", "out of memory");
                return NULL;
        }

        spec->assigned = form == FORM_ASSIGNED;
        if (spec->assigned && qos_class)
                spec->stated_qos_class = arena_strdup(&spec->arena, qos_class);
        decode_stages(spec, object, form, &own);
        schema_check_memory(&spec->arena, &own);
        problems_merge(problems, &own);
        return problems_have_errors(&own) ? NULL : TAKE_PTR(spec);
}

PodSpec *pod_spec_decode(const json_t *object, Problems *problems) {
        _cleanup_json_ json_t *written = pod_without_server_parts(object, problems);

        if (!written) {
                problem_error(problems, "", "out of memory");
                return NULL;
        }
        return pod_spec_from_json(written, FORM_WRITTEN, problems);
}

PodSpec *pod_spec_decode_stored(const json_t *object, Problems *problems) {
        _cleanup_json_ json_t *own = pod_without_server_parts(object, problems);

        return own ? pod_spec_from_json(own, FORM_STORED, problems) : NULL;
}

PodSpec *pod_spec_copy(const PodSpec *spec) {
        _cleanup_json_ json_t *object = pod_spec_to_json(spec);
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *copy =
                object ? pod_spec_from_json(object, spec->assigned ? FORM_ASSIGNED : FORM_STORED, &problems)
                       : NULL;

        if (!copy || (spec->origin.file && pod_spec_set_origin(copy, &spec->origin) < 0))
                return NULL;
        return TAKE_PTR(copy);
}

/* A UID has no slash, a name one and static_pod_key() two, so one map can hold them all. */
int pod_index_add(TextMap *index, const PodSpec *spec, const void *value) {
        int r = text_map_add(index, metadata_key(&spec->metadata).text, value);

        if (r >= 0 && spec->origin.file)
                r = text_map_add(index, static_pod_key(spec).text, value);
        return r < 0 || !spec->metadata.uid ? r : text_map_add(index, spec->metadata.uid, value);
}

void *pod_index_find(const TextMap *index, const PodSpec *spec) {
        void *value = text_map_get(index, metadata_key(&spec->metadata).text);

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
