/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PodSpec back to JSON. */
#include "api/pod/internal.h"

/* A NULL value means that there is nothing to fill in. */
static int fill(json_t *object, const char *key, json_t *value) {
        return value ? json_object_set_new(object, key, value) : 0;
}

int resources_fill_json(json_t *owner, const Resources *resources) {
        int r = 0;

        for (Bound bound = 0; bound < BOUND_COUNT; bound++)
                if (resources->bounds[bound].count > 0)
                        r |= json_object_set_new(json_ensure_object(owner, "resources"),
                                                 bound_to_field(bound),
                                                 resource_list_to_json(&resources->bounds[bound]));
        return r;
}

json_t *container_in_json(const json_t *body, const PodSpec *spec, const ContainerSpec *container) {
        return json_array_get(json_object_get(body, container_list_field(container->kind)),
                              container_list_index(spec, container));
}

static int fill_container(json_t *object, const ContainerSpec *container) {
        return resources_fill_json(object, &container->resources) |
               json_object_set_new(object, "imagePullPolicy",
                                   json_string(pull_policy_names[container->pull_policy]));
}

static int fill_metadata(json_t *metadata, const PodSpec *spec) {
        int r = 0;

        r |= json_object_set_new(metadata, "name", json_string(spec->metadata.name));
        r |= json_object_set_new(metadata, "namespace", json_string(spec->metadata.namespace));
        r |= fill(metadata, "uid", json_string(spec->metadata.uid));

        if (spec->origin.file) {
                json_t *annotations = json_ensure_object(metadata, "annotations");

                r |= json_object_set_new(annotations, ANNOTATION_SOURCE,
                                         json_string(pod_config_source(spec)));
                r |= json_object_set_new(annotations, ANNOTATION_HASH, json_string(spec->metadata.uid));
                r |= json_object_set_new(annotations, ANNOTATION_FILE, json_text(spec->origin.file));
                (void) json_object_del(annotations, ANNOTATION_WORKLOAD);
                r |= fill(annotations, ANNOTATION_WORKLOAD, json_string(spec->origin.workload));
        }
        return r;
}

json_t *pod_spec_to_json(const PodSpec *spec) {
        _cleanup_json_ json_t *pod = json_loads(spec->json, JSON_ALLOW_NUL, NULL);
        json_t *body = json_ensure_object(pod, "spec");
        int r = 0;

        r |= fill_metadata(json_ensure_object(pod, "metadata"), spec);
        FOREACH_ITEM(container, spec->all_containers)
                r |= fill_container(container_in_json(body, spec, container), container);
        r |= resources_fill_json(body, &spec->resources);
        r |= json_object_set_new(body, "restartPolicy",
                                 json_string(restart_policy_names[spec->restart_policy]));
        r |= json_object_set_new(body, "terminationGracePeriodSeconds", json_integer(spec->grace_seconds));
        r |= fill(body, "nodeName", json_string(spec->node_name));
        r |= fill(body, "priorityClassName", json_string(spec->priority_class_name));
        if (spec->priority.set)
                r |= json_object_set_new(body, "priority", json_integer(spec->priority.value));
        if (spec->preemption_policy != PREEMPT_UNSET)
                r |= json_object_set_new(body, "preemptionPolicy",
                                         json_string(preemption_policy_names[spec->preemption_policy]));
        r |= placement_fill_json(body, &spec->placement);
        if (spec->overhead.count > 0)
                r |= json_object_set_new(body, "overhead", resource_list_to_json(&spec->overhead));

        return r < 0 ? NULL : TAKE_PTR(pod);
}

json_t *container_spec_json(const PodSpec *spec, const ContainerSpec *container) {
        _cleanup_json_ json_t *pod = json_loads(spec->json, JSON_ALLOW_NUL, NULL);

        return json_incref(container_in_json(json_object_get(pod, "spec"), spec, container));
}
