/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/support.h"

#define REASON_FEATURE_UNSUPPORTED "PodFeatureUnsupported"

/* The kubelet's safe sysctls, with which a pod can harm neither the node nor another pod. */
static const char *const safe_sysctls[] = {
        "kernel.shm_rmid_forced",
        "net.ipv4.ip_local_port_range",
        "net.ipv4.ip_local_reserved_ports",
        "net.ipv4.ip_unprivileged_port_start",
        "net.ipv4.ping_group_range",
        "net.ipv4.tcp_fin_timeout",
        "net.ipv4.tcp_keepalive_intvl",
        "net.ipv4.tcp_keepalive_probes",
        "net.ipv4.tcp_keepalive_time",
        "net.ipv4.tcp_rmem",
        "net.ipv4.tcp_syncookies",
        "net.ipv4.tcp_wmem",
        NULL,
};

static bool sysctl_matches(const char *name, const char *pattern) {
        return endswith(pattern, "*") ? strncmp(name, pattern, strlen(pattern) - 1) == 0
                                      : strcmp(name, pattern) == 0;
}

static bool sysctl_is_allowed(const char *name, const Config *config) {
        FOREACH_ITEM(pattern, config->allowed_sysctls)
                if (sysctl_matches(name, *pattern))
                        return true;
        return text_index(safe_sysctls, name) >= 0;
}

/* Why the pod may not set the sysctl, or NULL if it may. */
static const char *sysctl_problem(const PodSpec *spec, const char *name, const Config *config) {
        bool is_net = startswith(name, "net.");
        bool is_ipc = startswith(name, "kernel.shm") || startswith(name, "kernel.msg") ||
                      streq(name, "kernel.sem") || startswith(name, "fs.mqueue.");

        if (!(is_net || is_ipc) || !sysctl_is_allowed(name, config))
                return "not allowlisted";
        if (is_net && spec->host_network)
                return "not allowed with host net enabled";
        return is_ipc && spec->host_ipc ? "not allowed with host ipc enabled" : NULL;
}

static bool confines(const Profile *profile) {
        return profile->type == PROFILE_RUNTIME_DEFAULT || profile->type == PROFILE_LOCALHOST;
}

static bool needs_apparmor(const PodSpec *spec) {
        FOREACH_ITEM(container, spec->all_containers)
                if (confines(&container->security.apparmor))
                        return true;
        return confines(&spec->security.apparmor);
}

static const char *container_runtime_problem(const PodSpec *spec, const ContainerSpec *container,
                                             const RuntimeFeatures *features) {
        if (container->stop_signal != 0 && !features->stop_signals)
                return "The container runtime does not support lifecycle.stopSignal; it needs containerd 2.3 or CRI-O 1.33";

        FOREACH_ITEM(mount, container->mounts) {
                const Volume *volume = pod_find_volume(spec, mount->name);

                if (!volume || volume->type != VOLUME_IMAGE)
                        continue;
                if (!features->image_volumes)
                        return "The container runtime does not support image volumes; they need containerd 2.1 or CRI-O 1.31";
                if ((mount->sub_path || mount->sub_path_expression) && !features->image_sub_paths)
                        return "The container runtime does not support a subPath of an image volume; it needs containerd 2.2 or CRI-O 1.33";
        }
        return NULL;
}

RuntimeProblem pod_find_runtime_problem(const PodSpec *spec, const RuntimeFeatures *features) {
        if (spec->strict_groups && !features->strict_groups)
                return (RuntimeProblem){ "SupplementalGroupsPolicyNotSupported",
                                         "SupplementalGroupsPolicy=Strict is not supported in this node" };
        if (pod_has_user_namespace(spec) && !features->user_namespaces)
                return (RuntimeProblem){
                        REASON_FEATURE_UNSUPPORTED,
                        "The runtime handler does not support user namespaces (hostUsers: false); they need containerd 2 or CRI-O, with runc 1.2 or crun 1.9"
                };
        if (pod_has_user_namespace(spec) && (spec->host_network || spec->host_pid || spec->host_ipc))
                return (RuntimeProblem){
                        REASON_FEATURE_UNSUPPORTED,
                        "User namespaces (hostUsers: false) are not supported together with the host's namespaces"
                };

        /* An ephemeral container is added later, and must not hold up the others. */
        FOREACH_ITEM(container, spec->containers) {
                const char *message = container_runtime_problem(spec, container, features);

                if (message)
                        return (RuntimeProblem){ REASON_FEATURE_UNSUPPORTED, message };
        }
        return (RuntimeProblem){};
}

bool pod_is_supported(const PodSpec *spec, const Config *config, const Machine *machine,
                      const RuntimeFeatures *features, PodAdmitResult *result) {
        const RuntimeProblem of_runtime = pod_find_runtime_problem(spec, features);

        FOREACH_ITEM(sysctl, spec->sysctls) {
                const char *problem = sysctl_problem(spec, sysctl->key, config);

                if (problem)
                        return pod_admit_reject(result, "SysctlForbidden",
                                                AT("forbidden sysctl: \"%s\" %s", sysctl->key, problem));
        }
        if (needs_apparmor(spec) && !machine->has_apparmor)
                return pod_admit_reject(result, "AppArmor",
                                        "Cannot enforce AppArmor: AppArmor is not enabled on the host");
        return !of_runtime.reason || pod_admit_reject(result, of_runtime.reason, of_runtime.message);
}
