/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/policy-object.h"

PolicyObject *policy_object_ref(PolicyObject *object) {
        object->n_ref++;
        return object;
}

PolicyObject *policy_object_unref(PolicyObject *object) {
        if (object && --object->n_ref == 0) {
                if (kind_is_workload(object->kind))
                        pod_spec_unref(object->workload.pod);
                data_object_free(object->data);
                arena_done(&object->arena);
                free(object);
        }
        return NULL;
}

int policy_object_list_add(PolicyObjectList *list, PolicyObject *object) {
        if (!ARRAY_PUSH(*list, object))
                return -ENOMEM;
        object->n_ref++;
        return 0;
}

void policy_object_list_done(PolicyObjectList *list) {
        FOREACH_ITEM(object, *list)
                policy_object_unref(*object);
        free(list->items);
        *list = (PolicyObjectList){};
}

json_t *policy_object_to_json(const PolicyObject *object) {
        _cleanup_json_ json_t *json = json_loads(object->json, JSON_ALLOW_NUL, NULL);
        json_t *metadata = json_ensure_object(json, "metadata");
        int r = 0;

        (void) json_object_del(metadata, "namespace");
        if (object->metadata.namespace)
                r |= json_object_set_new(metadata, "namespace", json_string(object->metadata.namespace));
        if (object->file)
                r |= json_object_set_new(json_ensure_object(metadata, "annotations"), ANNOTATION_FILE,
                                         json_text(object->file));
        return r < 0 ? NULL : TAKE_PTR(json);
}
