/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Undoes what an API server did to a pod that "kubectl get -o yaml" printed. */
#include "api/pod/internal.h"

#define TOKEN_VOLUME_PREFIX "kube-api-access-"

/* The name of the injected token volume or mount, or NULL. An API server appends it to the list, so removing
 * it keeps the other entries' field paths. */
static const char *injected_name(const json_t *owner, const char *list_key) {
        const json_t *list = json_object_get(owner, list_key);
        const char *name = json_get_string(json_array_get(list, json_array_size(list) - 1), "name");

        return name && startswith(name, TOKEN_VOLUME_PREFIX) ? name : NULL;
}

static void drop_last(json_t *owner, const char *list_key) {
        json_t *list = json_object_get(owner, list_key);

        (void) json_array_remove(list, json_array_size(list) - 1);
        if (json_array_size(list) == 0)
                (void) json_object_del(owner, list_key);
}

static void drop_mounts(json_t *containers, const char *volume) {
        FOREACH_JSON(container, containers)
                if (streq(injected_name(container, "volumeMounts"), volume))
                        drop_last(container, "volumeMounts");
}

static int drop_token(json_t *pod, Problems *problems) {
        const json_t *written = json_object_get(pod, "spec"), *volumes = json_object_get(written, "volumes");
        const char *volume = injected_name(written, "volumes");
        size_t index = json_array_size(volumes) - 1;
        json_t *body;

        if (!volume || !json_object_get(json_array_get(volumes, index), "projected"))
                return 0;

        problem_warning(problems, AT("spec.volumes[%zu]", index),
                        "only an API server can issue this token, so the pod runs without it");
        body = json_deep_copy(written);
        drop_mounts(json_object_get(body, "initContainers"), volume);
        drop_mounts(json_object_get(body, "containers"), volume);
        drop_last(body, "volumes");
        return json_object_set_new(pod, "spec", body);
}

json_t *pod_without_server_parts(const json_t *object, Problems *problems) {
        _cleanup_json_ json_t *pod = object_without_server_fields(object);

        return pod && drop_token(pod, problems) >= 0 ? TAKE_PTR(pod) : NULL;
}
