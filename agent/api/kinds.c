/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/kinds.h"

const KindNames kind_names[KIND_COUNT] = {
        [KIND_RUNTIME_CLASS] = { "RuntimeClass", "node.k8s.io/v1", "runtimeclasses" },
        [KIND_PRIORITY_CLASS] = { "PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", "pc" },
        [KIND_LIMIT_RANGE] = { "LimitRange", "v1", "limitranges", "limits", true },
        [KIND_RESOURCE_QUOTA] = { "ResourceQuota", "v1", "resourcequotas", "quota", true },
        [KIND_CONFIG_MAP] = { "ConfigMap", "v1", "configmaps", "cm", true },
        [KIND_SECRET] = { "Secret", "v1", "secrets", NULL, true },
        [KIND_NODE] = { "Node", "v1", "nodes", "no" },
        [KIND_POD] = { "Pod", "v1", "pods", "po", true },
        [KIND_KUBELET_CONFIGURATION] = { "KubeletConfiguration", "kubelet.config.k8s.io/v1beta1" },
};

static const struct {
        const char *api_version, *release;
} removed_versions[] = {
        { "v1beta1", "1.0" },
        { "v1beta2", "1.0" },
        { "v1beta3", "1.1" },
        { "apps/v1beta1", "1.16" },
        { "apps/v1beta2", "1.16" },
        { "batch/v1beta1", "1.25" },
        { "extensions/v1beta1", "1.22" },
        { "node.k8s.io/v1alpha1", "1.24" },
        { "node.k8s.io/v1beta1", "1.25" },
        { "policy/v1beta1", "1.25" },
        { "scheduling.k8s.io/v1beta1", "1.22" },
};

Kind kind_of(const json_t *object) {
        Kind kind = 0;

        while (kind < KIND_COUNT && !streq(json_get_string(object, "kind"), kind_names[kind].kind))
                kind++;
        return kind;
}

Kind kind_from_word(const char *word) {
        for (Kind kind = 0; kind < KIND_COUNT; kind++) {
                const KindNames *names = &kind_names[kind];

                if (strcasecmp(word, names->kind) == 0 ||
                    (names->plural && strcasecmp(word, names->plural) == 0) ||
                    streq(word, names->abbreviation))
                        return kind;
        }
        return KIND_COUNT;
}

/* The Kubernetes release that removed the object's apiVersion, or NULL. */
static const char *removal_release(const json_t *object) {
        for (size_t i = 0; i < ELEMENTSOF(removed_versions); i++)
                if (streq(json_get_string(object, "apiVersion"), removed_versions[i].api_version))
                        return removed_versions[i].release;
        return NULL;
}

bool kind_expect(const json_t *object, Kind kind, Problems *problems) {
        const char *found_kind = json_get_string(object, "kind"),
                   *found_version = json_get_string(object, "apiVersion");
        const KindNames *names = &kind_names[kind];

        if (!found_kind) {
                problem_error(problems, "kind", "missing; write \"kind: %s\"", names->kind);
                return false;
        }
        if (strcmp(found_kind, names->kind) != 0)
                problem_error(problems, "kind", "expected %s here, found %s", names->kind, found_kind);
        else if (removal_release(object))
                problem_error(problems, "apiVersion",
                              "%s is gone since Kubernetes %s; write \"apiVersion: %s\"", found_version,
                              removal_release(object), names->api_version);
        else if (!streq(found_version, names->api_version))
                problem_error(problems, "apiVersion", "a %s needs \"apiVersion: %s\"", names->kind,
                              names->api_version);
        return streq(found_kind, names->kind);
}

static const char *nearest_kind(const char *written) {
        for (Kind kind = 0; kind < KIND_COUNT; kind++)
                if (text_distance(written, kind_names[kind].kind) <= strlen(kind_names[kind].kind) / 3)
                        return kind_names[kind].kind;
        return NULL;
}

void kind_report_unsupported(const json_t *object, Problems *problems) {
        const char *kind = json_get_string(object, "kind");

        if (TEXT_IN(kind, "Namespace", "ServiceAccount", "Service", "Ingress", "Role", "RoleBinding",
                    "ClusterRole", "ClusterRoleBinding", "PodDisruptionBudget", "HorizontalPodAutoscaler",
                    "ServiceMonitor", "PodMonitor")) {
                problem_warning(problems, "kind",
                                "a %s has no effect without a control plane, so it is skipped", kind);
                return;
        }

        if (!kind)
                problem_error(problems, "kind",
                              "missing; write \"kind: Pod\", or the kind of policy that this is");
        else if (TEXT_IN(kind, "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet",
                         "DaemonSet", "Job", "CronJob"))
                problem_error(
                        problems, "kind",
                        "a %s needs a control plane, and a node runs only Pods; write \"apiVersion: v1\" and \"kind: Pod\", and move the metadata and spec of %s.template to the top level",
                        kind, streq(kind, "CronJob") ? "spec.jobTemplate.spec" : "spec");
        else if (streq(kind, "ResourceClass"))
                problem_error(
                        problems, "kind",
                        "gone since Kubernetes 1.31; today it is a DeviceClass with \"apiVersion: resource.k8s.io/v1\", which belongs in a cluster");
        else if (TEXT_IN(kind, "DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"))
                problem_error(
                        problems, "kind",
                        "a %s needs a control plane; give it to kubectl, with \"apiVersion: resource.k8s.io/v1\"",
                        kind);
        else if (nearest_kind(kind))
                problem_error(problems, "kind", "unknown kind \"%s\"; did you mean \"%s\"?", kind,
                              nearest_kind(kind));
        else
                problem_error(
                        problems, "kind",
                        "keelet does not know \"%s\"; use Pod, RuntimeClass, PriorityClass, LimitRange, ResourceQuota, ConfigMap, Secret or Node",
                        kind);

        if (removal_release(object))
                problem_error(problems, "apiVersion",
                              "%s is gone since Kubernetes %s; a Pod has \"apiVersion: v1\"",
                              json_get_string(object, "apiVersion"), removal_release(object));
}
