/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PodSpec back to JSON. */
#include "model/pod.h"

/* A NULL value means that there is nothing to fill in. */
static int fill(json_t *object, const char *key, json_t *value) {
        return value ? json_object_set_new(object, key, value) : 0;
}

static int fill_resources(json_t *owner, const Resources *resources) {
        int r = 0;

        for (Bound bound = 0; bound < BOUND_COUNT; bound++)
                if (resources->bounds[bound].count > 0)
                        r |= json_object_set_new(json_ensure_object(owner, "resources"),
                                                 bound_to_field(bound),
                                                 resource_list_to_json(&resources->bounds[bound]));
        return r;
}

static int fill_containers(json_t *array, const ContainerList *containers) {
        int r = 0;

        for (size_t i = 0; i < containers->count; i++) {
                json_t *container = json_array_get(array, i);

                r |= fill_resources(container, &containers->items[i].resources);
                r |= json_object_set_new(container, "imagePullPolicy",
                                         json_string(pull_policy_names[containers->items[i].pull_policy]));
        }
        return r;
}

static int fill_metadata(json_t *metadata, const PodSpec *spec) {
        int r = 0;

        r |= json_object_set_new(metadata, "name", json_string(spec->metadata.name));
        r |= json_object_set_new(metadata, "namespace", json_string(spec->metadata.namespace));
        r |= fill(metadata, "uid", json_string(spec->metadata.uid));
        (void) json_object_del(metadata, "deletionTimestamp");
        (void) json_object_del(metadata, "deletionGracePeriodSeconds");

        if (spec->origin.file) {
                json_t *annotations = json_ensure_object(metadata, "annotations");

                r |= json_object_set_new(annotations, ANNOTATION_SOURCE, json_string("file"));
                r |= json_object_set_new(annotations, ANNOTATION_HASH, json_string(spec->metadata.uid));
                r |= json_object_set_new(annotations, ANNOTATION_FILE, json_text(spec->origin.file));
        }
        return r;
}

json_t *pod_spec_to_json(const PodSpec *spec) {
        _cleanup_json_ json_t *pod = json_loads(spec->json, JSON_ALLOW_NUL, NULL);
        json_t *body = json_ensure_object(pod, "spec");
        int r = 0;

        if (!spec->assigned)
                (void) json_object_del(pod, "status");
        r |= fill_metadata(json_ensure_object(pod, "metadata"), spec);
        r |= fill_containers(json_object_get(body, "initContainers"), &spec->init_containers);
        r |= fill_containers(json_object_get(body, "containers"), &spec->regular_containers);
        r |= fill_resources(body, &spec->resources);
        r |= json_object_set_new(body, "restartPolicy",
                                 json_string(restart_policy_names[spec->restart_policy]));
        r |= json_object_set_new(body, "terminationGracePeriodSeconds", json_integer(spec->grace_seconds));
        r |= fill(body, "nodeName", json_string(spec->node_name));
        r |= fill(body, "priorityClassName", json_string(spec->priority_class_name));
        if (spec->priority.set)
                r |= json_object_set_new(body, "priority", json_integer(spec->priority.value));
        if (spec->overhead.count > 0)
                r |= json_object_set_new(body, "overhead", resource_list_to_json(&spec->overhead));

        return r < 0 ? NULL : TAKE_PTR(pod);
}
