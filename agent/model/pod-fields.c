/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every field of a v1 Pod in Kubernetes 1.34, and what keelet does with it. A field that it does not
 * honour is refused if it concerns isolation, limits or storage, and otherwise gets a warning. */
#include "base/text.h"
#include "model/pod-internal.h"

#define ID_RANGE .min = 0, .max = INT32_MAX

const char *const restart_policy_names[] = { "Always", "OnFailure", "Never", NULL };
const char *const pull_policy_names[] = { "", "Always", "IfNotPresent", "Never", NULL };
const char *const host_path_type_names[] = {
        "",       "DirectoryOrCreate", "Directory",   "FileOrCreate", "File",
        "Socket", "CharDevice",        "BlockDevice", NULL,
};
static const char *const protocol_names[] = { "TCP", "UDP", "SCTP", NULL };
static const char *const propagation_names[] = { "None", "HostToContainer", "Bidirectional", NULL };
static const char *const seccomp_names[] = { "", "RuntimeDefault", "Unconfined", "Localhost", NULL };

static const Field resources_fields[] = {
        FIELD("requests", parse_resource_list, Resources, bounds[BOUND_REQUEST]),
        FIELD("limits", parse_resource_list, Resources, bounds[BOUND_LIMIT]),
        FIELD_REFUSED("claims"),
        {},
};

static const Field port_fields[] = {
        FIELD("containerPort", parse_int, Port, container_port, .min = 1, .max = UINT16_MAX),
        FIELD("hostPort", parse_int, Port, host_port, .min = 0, .max = UINT16_MAX),
        FIELD("hostIP", parse_string, Port, host_ip),
        FIELD("protocol", parse_enum, Port, protocol, .detail = protocol_names),
        FIELD_IGNORED("name"),
        {},
};

static const Field mount_fields[] = {
        FIELD("name", parse_string, VolumeMount, name),
        FIELD("mountPath", parse_string, VolumeMount, path),
        FIELD("readOnly", parse_bool, VolumeMount, read_only),
        FIELD("mountPropagation", parse_enum, VolumeMount, propagation, .detail = propagation_names),
        FIELD_REFUSED("recursiveReadOnly", .detail = "Disabled"),
        FIELD_REFUSED("subPath"),
        FIELD_REFUSED("subPathExpr"),
        {},
};

static const Field seccomp_fields[] = {
        FIELD("type", parse_enum, Profile, type, .detail = seccomp_names),
        FIELD("localhostProfile", parse_string, Profile, localhost_profile),
        {},
};

/* Without a type, a container that was meant to have a profile would run unconfined. */
static void parse_seccomp(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const json_t *type = json_object_get(value, "type");

        schema_decode(decoder, seccomp_fields, value, target);
        if (json_is_object(value) && (!type || json_is_null(type) || streq(json_string_value(type), "")))
                problem_error(decoder->problems, AT("%s.type", decoder->path.text),
                              "required; use RuntimeDefault, Unconfined or Localhost");
}

static const Field capabilities_fields[] = {
        FIELD_ARRAY("add", ContainerSpec, add_capabilities, parse_text),
        FIELD_ARRAY("drop", ContainerSpec, drop_capabilities, parse_text),
        {},
};

static const Field container_security_fields[] = {
        FIELD("runAsUser", parse_optional_int, ContainerSpec, security.run_as_user, ID_RANGE),
        FIELD("runAsGroup", parse_optional_int, ContainerSpec, security.run_as_group, ID_RANGE),
        FIELD("runAsNonRoot", parse_optional_bool, ContainerSpec, security.run_as_non_root),
        FIELD("seccompProfile", parse_seccomp, ContainerSpec, security.seccomp),
        FIELD("allowPrivilegeEscalation", parse_optional_bool, ContainerSpec, allow_privilege_escalation),
        FIELD("privileged", parse_bool, ContainerSpec, privileged),
        FIELD("readOnlyRootFilesystem", parse_bool, ContainerSpec, read_only_root),
        FIELD_INLINE("capabilities", capabilities_fields),
        FIELD_REFUSED("appArmorProfile"),
        FIELD_REFUSED("procMount", .detail = "Default"),
        FIELD_REFUSED("seLinuxOptions"),
        FIELD_IGNORED("windowsOptions"),
        {},
};

static const Field container_fields[] = {
        FIELD("name", parse_string, ContainerSpec, name),
        FIELD("image", parse_string, ContainerSpec, image),
        FIELD("imagePullPolicy", parse_enum, ContainerSpec, pull_policy, .detail = pull_policy_names),
        FIELD_ARRAY("command", ContainerSpec, command, parse_text),
        FIELD_ARRAY("args", ContainerSpec, args, parse_text),
        FIELD("workingDir", parse_string, ContainerSpec, working_dir),
        FIELD_ARRAY("env", ContainerSpec, env, parse_object, .detail = env_fields),
        FIELD_ARRAY("envFrom", ContainerSpec, env_sources, parse_env_source),
        FIELD_ARRAY("ports", ContainerSpec, ports, parse_object, .detail = port_fields),
        FIELD_ARRAY("volumeMounts", ContainerSpec, mounts, parse_object, .detail = mount_fields),
        FIELD("resources", parse_object, ContainerSpec, resources, .detail = resources_fields),
        FIELD("restartPolicy", parse_string, ContainerSpec, restart_policy),
        FIELD("stdin", parse_bool, ContainerSpec, has_stdin),
        FIELD("stdinOnce", parse_bool, ContainerSpec, stdin_once),
        FIELD("tty", parse_bool, ContainerSpec, tty),
        FIELD_INLINE("securityContext", container_security_fields),
        FIELD_REFUSED("restartPolicyRules"),
        FIELD_REFUSED("volumeDevices"),
        FIELD_WARNED("lifecycle"),
        FIELD_WARNED("livenessProbe"),
        FIELD_WARNED("readinessProbe"),
        FIELD_WARNED("startupProbe"),
        FIELD_WARNED("terminationMessagePath", .detail = "/dev/termination-log"),
        FIELD_WARNED("terminationMessagePolicy", .detail = "File"),
        FIELD_IGNORED("resizePolicy"),
        {},
};

static const Field empty_dir_fields[] = {
        FIELD("medium", parse_string, Volume, medium),
        FIELD("sizeLimit", parse_quantity, Volume, size_limit),
        {},
};

static const Field host_path_fields[] = {
        FIELD("path", parse_string, Volume, host_path),
        FIELD("type", parse_enum, Volume, host_path_type, .detail = host_path_type_names),
        {},
};

static void parse_volume_source(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Volume *volume = target;

        volume->n_sources++;
        volume->type = !field->detail                      ? VOLUME_UNSUPPORTED
                       : field->detail == host_path_fields ? VOLUME_HOST_PATH
                                                           : VOLUME_EMPTY_DIR;
        if (field->detail)
                parse_object(decoder, field, value, volume);
        else
                problem_refusal(
                        decoder->problems, decoder->path.text,
                        "keelet cannot mount this kind of volume yet; use emptyDir, hostPath, configMap, secret, downwardAPI or projected");
}

#define SOURCE(name_, table) \
        { .name = (name_), .parse = parse_volume_source, .detail = (table) }

static const Field volume_fields[] = {
        FIELD("name", parse_string, Volume, name),
        SOURCE("emptyDir", empty_dir_fields),
        SOURCE("hostPath", host_path_fields),
        { .name = "configMap", .parse = parse_content_volume },
        { .name = "secret", .parse = parse_content_volume },
        { .name = "downwardAPI", .parse = parse_content_volume },
        { .name = "projected", .parse = parse_content_volume },
        SOURCE("awsElasticBlockStore", NULL),
        SOURCE("azureDisk", NULL),
        SOURCE("azureFile", NULL),
        SOURCE("cephfs", NULL),
        SOURCE("cinder", NULL),
        SOURCE("csi", NULL),
        SOURCE("ephemeral", NULL),
        SOURCE("fc", NULL),
        SOURCE("flexVolume", NULL),
        SOURCE("flocker", NULL),
        SOURCE("gcePersistentDisk", NULL),
        SOURCE("gitRepo", NULL),
        SOURCE("glusterfs", NULL),
        SOURCE("image", NULL),
        SOURCE("iscsi", NULL),
        SOURCE("nfs", NULL),
        SOURCE("persistentVolumeClaim", NULL),
        SOURCE("photonPersistentDisk", NULL),
        SOURCE("portworxVolume", NULL),
        SOURCE("quobyte", NULL),
        SOURCE("rbd", NULL),
        SOURCE("scaleIO", NULL),
        SOURCE("storageos", NULL),
        SOURCE("vsphereVolume", NULL),
        {},
};

static const Field pod_security_fields[] = {
        FIELD("runAsUser", parse_optional_int, PodSpec, security.run_as_user, ID_RANGE),
        FIELD("runAsGroup", parse_optional_int, PodSpec, security.run_as_group, ID_RANGE),
        FIELD("runAsNonRoot", parse_optional_bool, PodSpec, security.run_as_non_root),
        FIELD("seccompProfile", parse_seccomp, PodSpec, security.seccomp),
        FIELD_ARRAY("supplementalGroups", PodSpec, supplemental_groups, parse_int, ID_RANGE),
        FIELD("fsGroup", parse_optional_int, PodSpec, fs_group, ID_RANGE),
        FIELD_IGNORED("fsGroupChangePolicy"), /* concerns persistent volumes only */
        FIELD_REFUSED("appArmorProfile"),
        FIELD_REFUSED("seLinuxChangePolicy"),
        FIELD_REFUSED("seLinuxOptions"),
        FIELD_REFUSED("supplementalGroupsPolicy", .detail = "Merge"),
        FIELD_REFUSED("sysctls"),
        FIELD_IGNORED("windowsOptions"),
        {},
};

static const Field os_fields[] = {
        FIELD("name", parse_string, PodSpec, os_name),
        {},
};

/* serviceAccount is the old name of serviceAccountName, and yields to it in whichever order they come. */
static void parse_service_account(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **account = target, *name = NULL;

        parse_string(decoder, field, value, &name);
        if (name && (!*account || streq(field->name, "serviceAccountName")))
                *account = name;
}

static const Field spec_fields[] = {
        FIELD_ARRAY("containers", PodSpec, regular_containers, parse_object, .detail = container_fields),
        FIELD_ARRAY("initContainers", PodSpec, init_containers, parse_object, .detail = container_fields),
        FIELD_ARRAY("volumes", PodSpec, volumes, parse_object, .detail = volume_fields),
        FIELD("resources", parse_object, PodSpec, resources, .detail = resources_fields),
        FIELD("overhead", parse_resource_list, PodSpec, overhead),
        FIELD("runtimeClassName", parse_string, PodSpec, runtime_class_name),
        FIELD("priorityClassName", parse_string, PodSpec, priority_class_name),
        FIELD("priority", parse_optional_int, PodSpec, priority, .min = INT32_MIN, .max = INT32_MAX),
        FIELD("restartPolicy", parse_enum, PodSpec, restart_policy, .detail = restart_policy_names),
        FIELD("terminationGracePeriodSeconds", parse_int, PodSpec, grace_seconds, .min = 0,
              .max = INT32_MAX),
        FIELD("nodeName", parse_string, PodSpec, node_name),
        FIELD("hostname", parse_string, PodSpec, dns.hostname),
        FIELD("subdomain", parse_string, PodSpec, dns.subdomain),
        FIELD("setHostnameAsFQDN", parse_bool, PodSpec, dns.hostname_as_fqdn),
        FIELD_ARRAY("hostAliases", PodSpec, dns.host_aliases, parse_object, .detail = host_alias_fields),
        FIELD("dnsPolicy", parse_enum, PodSpec, dns.policy, .detail = dns_policy_names),
        FIELD("dnsConfig", parse_object, PodSpec, dns, .detail = dns_config_fields),
        FIELD("nodeSelector", parse_string_map, PodSpec, placement.node_selector),
        FIELD("affinity", parse_object, PodSpec, placement, .detail = affinity_fields),
        FIELD_ARRAY("tolerations", PodSpec, placement.tolerations, parse_object,
                    .detail = toleration_fields),
        FIELD("serviceAccountName", parse_service_account, PodSpec, service_account),
        FIELD("serviceAccount", parse_service_account, PodSpec, service_account),
        { .name = "imagePullSecrets", .parse = parse_pull_secrets },
        FIELD("enableServiceLinks", parse_optional_bool, PodSpec, service_links),
        FIELD("hostNetwork", parse_bool, PodSpec, host_network),
        FIELD("hostPID", parse_bool, PodSpec, host_pid),
        FIELD("hostIPC", parse_bool, PodSpec, host_ipc),
        FIELD("shareProcessNamespace", parse_bool, PodSpec, share_process_namespace),
        FIELD_INLINE("securityContext", pod_security_fields),
        FIELD_INLINE("os", os_fields),
        FIELD_REFUSED("activeDeadlineSeconds"),
        FIELD_REFUSED("ephemeralContainers"),
        FIELD_REFUSED("hostUsers", .detail = "true"),
        FIELD_REFUSED("resourceClaims"),
        FIELD_WARNED("hostnameOverride"),
        FIELD_WARNED("readinessGates"),
        FIELD_WARNED("schedulingGates"),
        FIELD_IGNORED("automountServiceAccountToken"), /* the API server adds the volume */
        FIELD_IGNORED("preemptionPolicy"),
        FIELD_IGNORED("schedulerName"),
        FIELD_IGNORED("topologySpreadConstraints"),
        {},
};

const Field pod_fields[] = {
        FIELD("metadata", parse_object, PodSpec, metadata, .detail = metadata_fields),
        FIELD_INLINE("spec", spec_fields),
        FIELD_IGNORED("apiVersion"),
        FIELD_IGNORED("kind"),
        FIELD_IGNORED("status"),
        {},
};
