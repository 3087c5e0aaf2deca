/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "controller/pod.h"

#include <inttypes.h>

#define LABEL_REVISION_HASH "controller-revision-hash"
#define COMPLETION_INDEX_VARIABLE "JOB_COMPLETION_INDEX"

static void set_text(json_t *object, const char *key, const char *text) {
        (void) json_object_set_new(object, key, json_string(text));
}

static json_t *metadata_part(json_t *pod, const char *key) {
        return json_ensure_object(json_object_get(pod, "metadata"), key);
}

static void set_generated_name(json_t *pod, const char *prefix, const char *uid) {
        set_text(json_object_get(pod, "metadata"), "generateName", prefix);
        set_text(json_object_get(pod, "metadata"), "name", name_generate(prefix, uid).text);
}

static void set_owner(json_t *pod, Kind kind, const char *name, const Workload *workload) {
        (void) json_object_set_new(json_object_get(pod, "metadata"), "ownerReferences",
                                   json_pack("[{s:s, s:s, s:s, s:s, s:b, s:b}]", "apiVersion",
                                             kind_names[kind].api_version, "kind", kind_names[kind].kind,
                                             "name", name, "uid", workload->uid.text, "controller", true,
                                             "blockOwnerDeletion", true));
}

static void adapt_for_deployment(json_t *pod, const Workload *workload, const Revision *revision,
                                 const char *uid) {
        const FieldPath replica_set =
                field_path("%s-%s", workload_metadata(workload)->name, revision->hash.text);

        set_text(metadata_part(pod, "labels"), "pod-template-hash", revision->hash.text);
        set_generated_name(pod, AT("%s-", replica_set.text), uid);
        set_owner(pod, KIND_REPLICA_SET, replica_set.text, workload);
}

static void adapt_for_stateful_set(json_t *pod, const Workload *workload, const NewPod *request) {
        const char *set_name = workload_metadata(workload)->name;
        const FieldPath name = field_path("%s-%" PRIi64, set_name, request->index);
        json_t *labels = metadata_part(pod, "labels"), *spec = json_object_get(pod, "spec");

        set_text(json_object_get(pod, "metadata"), "name", name.text);
        set_text(labels, "statefulset.kubernetes.io/pod-name", name.text);
        set_text(labels, LABEL_POD_INDEX, AT("%" PRIi64, request->index));
        set_text(labels, LABEL_REVISION_HASH, AT("%s-%s", set_name, request->revision->hash.text));
        set_text(spec, "hostname", name.text);
        set_text(spec, "subdomain", strempty(workload_spec(workload)->service_name));
        pod_add_template_claims(pod, workload_spec(workload), name.text);
}

/* With these tolerations, the pod runs on through a cordon and a drain. */
static void adapt_for_daemon_set(json_t *pod, const Revision *revision) {
        static const char *const taints[][2] = {
                { "not-ready", "NoExecute" },      { "unreachable", "NoExecute" },
                { "disk-pressure", "NoSchedule" }, { "memory-pressure", "NoSchedule" },
                { "pid-pressure", "NoSchedule" },  { "unschedulable", "NoSchedule" },
        };

        set_text(metadata_part(pod, "labels"), LABEL_REVISION_HASH, revision->hash.text);
        set_text(metadata_part(pod, "labels"), "pod-template-generation", AT("%" PRIi64, revision->number));
        for (size_t i = 0; i < ELEMENTSOF(taints); i++)
                (void) json_array_append_new(json_ensure_array(json_object_get(pod, "spec"), "tolerations"),
                                             json_pack("{s:s+, s:s, s:s}", "key", "node.kubernetes.io/",
                                                       taints[i][0], "operator", "Exists", "effect",
                                                       taints[i][1]));
}

static void add_index_variable(json_t *containers) {
        FOREACH_JSON(container, containers) {
                json_t *variables = json_ensure_array(container, "env");
                bool is_written = false;

                FOREACH_JSON(variable, variables)
                        is_written = is_written ||
                                     streq(json_get_string(variable, "name"), COMPLETION_INDEX_VARIABLE);
                if (!is_written)
                        (void) json_array_append_new(
                                variables, json_pack("{s:s, s:{s:{s:s}}}", "name", COMPLETION_INDEX_VARIABLE,
                                                     "valueFrom", "fieldRef", "fieldPath",
                                                     "metadata.labels['" LABEL_COMPLETION_INDEX "']"));
        }
}

static void adapt_for_job(json_t *pod, const Workload *workload, int64_t index, const char *uid) {
        const char *job_name = workload_metadata(workload)->name;
        json_t *labels = metadata_part(pod, "labels"), *spec = json_object_get(pod, "spec");
        const FieldPath number = field_path("%" PRIi64, index);
        FieldPath hostname = field_path("%s-%s", job_name, number.text);

        set_text(labels, LABEL_CONTROLLER_UID, workload->uid.text);
        set_text(labels, "controller-uid", workload->uid.text);
        set_text(labels, "batch.kubernetes.io/job-name", job_name);
        set_text(labels, "job-name", job_name);
        if (!workload_spec(workload)->job.is_indexed)
                return;

        set_text(labels, LABEL_COMPLETION_INDEX, number.text);
        set_text(metadata_part(pod, "annotations"), LABEL_COMPLETION_INDEX, number.text);
        set_generated_name(pod, AT("%s-", hostname.text), uid);
        if (name_is_dns_label(hostname.text))
                set_text(spec, "hostname", hostname.text);
        add_index_variable(json_object_get(spec, "initContainers"));
        add_index_variable(json_object_get(spec, "containers"));
}

PodSpec *controlled_pod_new(const Workload *workload, const NewPod *request, const char *uid,
                            const char *node_name, usec_t now, Problems *problems) {
        const PolicyObject *object = workload->object;
        _cleanup_json_ json_t *pod =
                pod_from_template(request->revision->template, object->metadata.namespace, "");
        json_t *metadata = json_object_get(pod, "metadata"), *body = json_object_get(pod, "spec");
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL;

        set_text(metadata, "uid", uid);
        (void) json_object_set_new(metadata, "creationTimestamp", json_timestamp(now));
        set_generated_name(pod, AT("%s-", object->metadata.name), uid);
        set_owner(pod, object->kind, object->metadata.name, workload);
        set_text(body, "nodeName", node_name);
        if (isempty(json_get_string(body, "serviceAccountName")) &&
            isempty(json_get_string(body, "serviceAccount")))
                set_text(body, "serviceAccountName", "default");

        if (object->kind == KIND_DEPLOYMENT)
                adapt_for_deployment(pod, workload, request->revision, uid);
        else if (object->kind == KIND_STATEFUL_SET)
                adapt_for_stateful_set(pod, workload, request);
        else if (object->kind == KIND_DAEMON_SET)
                adapt_for_daemon_set(pod, request->revision);
        else if (object->kind == KIND_JOB)
                adapt_for_job(pod, workload, request->index, uid);

        spec = pod_spec_decode_controlled(pod, problems);
        if (spec && pod_spec_set_origin(spec, &(PodOrigin){
                                                      .file = object->file,
                                                      .written_name = spec->metadata.name,
                                                      .hash = uid,
                                                      .spec_hash = request->revision->hash.text,
                                                      .workload = workload_reference(object).text,
                                              }) < 0) {
                problem_error(problems, "", "out of memory");
                return NULL;
        }
        return TAKE_PTR(spec);
}

json_t *stateful_set_make_claim(const Workload *workload, const ClaimTemplate *template,
                                const char *pod_name) {
        const WorkloadSpec *spec = workload_spec(workload);
        _cleanup_json_ json_t *written = json_loads(workload->object->json, JSON_ALLOW_NUL, NULL);
        const json_t *source =
                json_array_get(json_object_get(json_object_get(written, "spec"), "volumeClaimTemplates"),
                               (size_t) (template - spec->claim_templates.items));
        json_t *labels = string_map_to_json(&template->metadata.labels);

        (void) json_object_update_new(labels, string_map_to_json(&spec->match_labels));
        return json_pack("{s:s, s:s, s:{s:s, s:s, s:o}, s:O}", "apiVersion", "v1", "kind",
                         kind_names[KIND_CLAIM].kind, "metadata", "namespace",
                         workload_metadata(workload)->namespace, "name",
                         template_claim_name(template, pod_name).text, "labels", labels, "spec",
                         json_object_get(source, "spec"));
}
