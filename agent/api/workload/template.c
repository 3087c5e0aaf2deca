/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a workload's pod template to a Pod. */
#include "api/workload/spec.h"

const char *workload_template_path(Kind kind) {
        return kind == KIND_CRON_JOB ? "spec.jobTemplate.spec.template" : "spec.template";
}

json_t *workload_template(Kind kind, const json_t *object) {
        if (kind == KIND_CRON_JOB)
                object = json_object_get(json_object_get(object, "spec"), "jobTemplate");
        return json_object_get(json_object_get(object, "spec"), "template");
}

json_t *pod_from_template(const json_t *template, const char *namespace, const char *name) {
        json_t *pod = json_build((JsonMembers){
                { "apiVersion", json_string("v1") },
                { "kind", json_string("Pod") },
                { "metadata", json_deep_copy(json_object_get(template, "metadata")) },
                { "spec", json_deep_copy(json_object_get(template, "spec")) },
        });
        json_t *metadata = json_ensure_object(pod, "metadata");

        (void) json_object_del(metadata, "uid");
        (void) json_object_set_new(metadata, "namespace", json_string(namespace));
        (void) json_object_set_new(metadata, "name", json_string(name));
        return pod;
}

FieldPath template_claim_name(const ClaimTemplate *template, const char *pod_name) {
        return field_path("%s-%s", template->metadata.name, pod_name);
}

void pod_add_template_claims(json_t *pod, const WorkloadSpec *spec, const char *pod_name) {
        FOREACH_ITEM(template, spec->claim_templates) {
                json_t *volumes, *volume;
                size_t index = 0;

                if (!name_is_dns_label(template->metadata.name))
                        continue;
                volumes = json_ensure_array(json_object_get(pod, "spec"), "volumes");
                volume =
                        json_pack("{s:s, s:{s:s}}", "name", template->metadata.name, "persistentVolumeClaim",
                                  "claimName", template_claim_name(template, pod_name).text);

                while (index < json_array_size(volumes) &&
                       !streq(json_get_string(json_array_get(volumes, index), "name"),
                              template->metadata.name))
                        index++;
                (void) json_array_remove(volumes, index);
                (void) json_array_insert_new(volumes, index, volume);
        }
}
