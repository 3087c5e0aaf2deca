/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns JSON into a PodSpec in three stages: decode, default and validate. */
#include "api/kinds.h"
#include "api/pod/internal.h"

#define CONTAINERS_MAX 256U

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
                schema_add_validation(problems, &validated);
        }
        if (problems_have_errors(problems))
                return;
        pod_spec_add_problems(spec, problems);
        if (spec->assigned)
                pod_add_extended_resource_claim(spec, json_object_get(json_object_get(object, "status"),
                                                                      "extendedResourceClaimStatus"));

        json = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
        spec->json = arena_strdup(&spec->arena, json);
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
        if (spec->assigned)
                spec->status_qos_class = arena_strdup(&spec->arena, qos_class);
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

PodSpec *pod_spec_decode_controlled(const json_t *object, Problems *problems) {
        return pod_spec_from_json(object, FORM_STORED, problems);
}

PodSpec *pod_spec_copy(const PodSpec *spec) {
        _cleanup_json_ json_t *object = pod_spec_to_json(spec);
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *copy =
                object ? pod_spec_from_json(object, spec->assigned ? FORM_ASSIGNED : FORM_STORED, &problems)
                       : NULL;

        if (!copy || pod_spec_set_origin(copy, &spec->origin) < 0)
                return NULL;
        return TAKE_PTR(copy);
}
