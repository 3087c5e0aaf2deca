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
        [KIND_SERVICE] = { "Service", "v1", "services", "svc", true },
        [KIND_CLAIM] = { "PersistentVolumeClaim", "v1", "persistentvolumeclaims", "pvc", true },
        [KIND_DEPLOYMENT] = { "Deployment", "apps/v1", "deployments", "deploy", true },
        [KIND_REPLICA_SET] = { "ReplicaSet", "apps/v1", "replicasets", "rs", true },
        [KIND_STATEFUL_SET] = { "StatefulSet", "apps/v1", "statefulsets", "sts", true },
        [KIND_DAEMON_SET] = { "DaemonSet", "apps/v1", "daemonsets", "ds", true },
        [KIND_JOB] = { "Job", "batch/v1", "jobs", NULL, true },
        [KIND_CRON_JOB] = { "CronJob", "batch/v1", "cronjobs", "cj", true },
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

/* Whether the object's API group is a domain name. Only the oldest of the built-in groups are not. */
static bool has_domain_as_group(const json_t *object) {
        const char *version = strempty(json_get_string(object, "apiVersion"));

        return strchr(version, '/') && strcspn(version, ".") < strcspn(version, "/");
}

/* Whether Helm would create the object only for "helm test", a rollback or a deletion. */
static bool is_other_helm_hook(const json_t *object) {
        const char *hooks = json_get_string(
                json_object_get(json_object_get(object, "metadata"), "annotations"), "helm.sh/hook");

        return !isempty(hooks) && !strstr(hooks, "install") && !strstr(hooks, "upgrade");
}

Kind kind_of(const json_t *object) {
        Kind kind = 0;

        while (kind < KIND_COUNT && !streq(json_get_string(object, "kind"), kind_names[kind].kind))
                kind++;

        /* Custom resources reuse names such as Service and Job. */
        if (kind >= KIND_SERVICE && kind < KIND_POD && has_domain_as_group(object))
                return KIND_COUNT;
        return is_other_helm_hook(object) ? KIND_COUNT : kind;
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

bool kind_isolates(const json_t *object) {
        const char *kind = strempty(json_get_string(object, "kind"));

        return !is_other_helm_hook(object) &&
               (endswith(kind, "NetworkPolicy") ||
                TEXT_IN(kind, "PodSecurityPolicy", "ValidatingAdmissionPolicyBinding", "AuthorizationPolicy",
                        "PeerAuthentication"));
}

static bool has_no_effect(const json_t *object) {
        const char *kind = json_get_string(object, "kind");

        return TEXT_IN(kind, "Namespace", "ServiceAccount", "Endpoints", "Ingress", "Role", "RoleBinding",
                       "ClusterRole", "ClusterRoleBinding", "PodDisruptionBudget", "HorizontalPodAutoscaler",
                       "ServiceMonitor", "PodMonitor") ||
               (kind && has_domain_as_group(object) &&
                /* In the group of a kind that keelet reads, an unknown kind is a typing error. */
                !TEXT_IN(json_get_string(object, "apiVersion"), kind_names[KIND_RUNTIME_CLASS].api_version,
                         kind_names[KIND_PRIORITY_CLASS].api_version,
                         kind_names[KIND_KUBELET_CONFIGURATION].api_version));
}

void kind_report_unsupported(const json_t *object, Problems *problems) {
        const char *kind = json_get_string(object, "kind");

        if (!kind)
                problem_error(problems, "kind", "missing; write \"kind: Pod\", or the kind that this is");
        else if (is_other_helm_hook(object))
                problem_warning(
                        problems, "kind",
                        "this %s is a Helm hook for a test, a rollback or a deletion, so it is skipped",
                        kind);
        else if (kind_isolates(object))
                problem_error(
                        problems, "kind",
                        "keelet does not enforce a %s; to run the pods without it, remove it or use \"keelctl apply --skip %s\"",
                        kind, kind);
        else if (streq(kind, "ReplicationController"))
                problem_error(
                        problems, "kind",
                        "write \"kind: Deployment\" with \"apiVersion: apps/v1\", and move the selector under matchLabels");
        else if (streq(kind, "PersistentVolume"))
                problem_error(
                        problems, "kind",
                        "without a cluster, each claim gets a directory of its own; remove this, and give the pod a hostPath or nfs volume if it needs these files");
        else if (streq(kind, "ResourceClass"))
                problem_error(
                        problems, "kind",
                        "gone since Kubernetes 1.31; today it is a DeviceClass with \"apiVersion: resource.k8s.io/v1\", which belongs in a cluster");
        else if (TEXT_IN(kind, "DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"))
                problem_error(
                        problems, "kind",
                        "a %s needs a control plane; give it to kubectl, with \"apiVersion: resource.k8s.io/v1\"",
                        kind);
        else if (has_no_effect(object))
                problem_warning(problems, "kind",
                                "this %s has no effect without a control plane, so it is skipped", kind);
        else if (nearest_kind(kind))
                problem_error(problems, "kind", "unknown kind \"%s\"; did you mean \"%s\"?", kind,
                              nearest_kind(kind));
        else
                problem_error(problems, "kind",
                              "keelet does not know \"%s\"; check its spelling and its apiVersion", kind);
}
