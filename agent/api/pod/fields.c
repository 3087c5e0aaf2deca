/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields of a v1 Pod in Kubernetes 1.34, and what keelet does with each; docs/reference/fields.md lists
 * them all. Those for content, handlers, security and volumes have their own files. */
#include "api/pod/internal.h"

typedef struct ResizeRule {
        bool is_for_memory, restarts;
} ResizeRule;

const char *const restart_policy_names[] = { "Always", "OnFailure", "Never", NULL };
const char *const preemption_policy_names[] = { "", "PreemptLowerPriority", "Never", NULL };
const char *const pull_policy_names[] = { "", "Always", "IfNotPresent", "Never", NULL };
static const char *const message_policy_names[] = { "File", "FallbackToLogsOnError", NULL };

static const Field container_resources_fields[] = {
        FIELD("requests", parse_resource_list, ContainerSpec, resources.bounds[BOUND_REQUEST]),
        FIELD("limits", parse_resource_list, ContainerSpec, resources.bounds[BOUND_LIMIT]),
        FIELD_ARRAY("claims", ContainerSpec, claims, parse_object, .detail = container_claim_fields),
        {},
};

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
        FIELD("name", parse_string, Port, name),
        {},
};

static void parse_resize_rule(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const char *const resources[] = { RESOURCE_CPU, RESOURCE_MEMORY, NULL };
        static const char *const policies[] = { "NotRequired", "RestartContainer", NULL };
        static const Field fields[] = {
                FIELD("resourceName", parse_choice, ResizeRule, is_for_memory, .detail = resources),
                FIELD("restartPolicy", parse_choice, ResizeRule, restarts, .detail = policies),
                {},
        };

        schema_decode(decoder, fields, value, target);
        schema_require(decoder, value, "resourceName", "use cpu or memory");
        schema_require(decoder, value, "restartPolicy", "use NotRequired or RestartContainer");
}

static const Field resize_rules_field = { .item_size = sizeof(ResizeRule),
                                          .detail = &(const Field){ .parse = parse_resize_rule } };

static void parse_resize_policy(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        unsigned errors_before = decoder->problems->seen[SEVERITY_ERROR], seen[2] = {};
        ContainerSpec *container = target;
        ARRAY(ResizeRule) rules = {};

        parse_array(decoder, &resize_rules_field, value, &rules);
        if (decoder->problems->seen[SEVERITY_ERROR] > errors_before)
                return;

        FOREACH_ITEM(rule, rules) {
                if (++seen[rule->is_for_memory] == 2)
                        decoder_error(decoder, "names %s twice; keep one",
                                      rule->is_for_memory ? RESOURCE_MEMORY : RESOURCE_CPU);
                if (rule->is_for_memory)
                        container->restarts_for_memory = rule->restarts;
                else
                        container->restarts_for_cpu = rule->restarts;
        }
}

/* The first row is for ephemeral containers only. Other containers use this table from its second row. */
static const Field ephemeral_fields[] = {
        FIELD("targetContainerName", parse_string, ContainerSpec, target_name),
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
        FIELD_INLINE("resources", container_resources_fields, .is_strict = true),
        FIELD("restartPolicy", parse_string, ContainerSpec, restart_policy),
        FIELD("stdin", parse_bool, ContainerSpec, has_stdin),
        FIELD("stdinOnce", parse_bool, ContainerSpec, stdin_once),
        FIELD("tty", parse_bool, ContainerSpec, tty),
        FIELD_INLINE("securityContext", container_security_fields, .is_strict = true),
        FIELD_ARRAY("restartPolicyRules", ContainerSpec, restart_rules, parse_restart_rule),
        FIELD_ARRAY("volumeDevices", ContainerSpec, devices, parse_object, .detail = device_fields),
        FIELD_INLINE("lifecycle", lifecycle_fields),
        FIELD("livenessProbe", parse_probe, ContainerSpec, probes[PROBE_LIVENESS], .nested = probe_fields),
        FIELD("readinessProbe", parse_probe, ContainerSpec, probes[PROBE_READINESS], .nested = probe_fields),
        FIELD("startupProbe", parse_probe, ContainerSpec, probes[PROBE_STARTUP], .nested = probe_fields),
        FIELD("terminationMessagePath", parse_string, ContainerSpec, message_path),
        FIELD("terminationMessagePolicy", parse_choice, ContainerSpec, message_from_logs,
              .detail = message_policy_names),
        { .name = "resizePolicy", .parse = parse_resize_policy },
        {},
};

static void parse_readiness_gate(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                { .name = "conditionType", .parse = parse_string },
                {},
        };

        schema_decode(decoder, fields, value, target);
}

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
        FIELD_ARRAY("containers", PodSpec, regular_containers, parse_object, .detail = ephemeral_fields + 1),
        FIELD_ARRAY("initContainers", PodSpec, init_containers, parse_object,
                    .detail = ephemeral_fields + 1),
        FIELD_ARRAY("ephemeralContainers", PodSpec, ephemeral_containers, parse_object,
                    .detail = ephemeral_fields),
        FIELD_ARRAY("volumes", PodSpec, volumes, parse_volume, .nested = volume_fields),
        FIELD("resources", parse_object, PodSpec, resources, .detail = resources_fields, .is_strict = true),
        FIELD("overhead", parse_resource_list, PodSpec, overhead),
        FIELD("runtimeClassName", parse_string, PodSpec, runtime_class_name),
        FIELD("priorityClassName", parse_string, PodSpec, priority_class_name),
        FIELD("priority", parse_optional_int, PodSpec, priority, .min = INT32_MIN, .max = INT32_MAX),
        FIELD("preemptionPolicy", parse_enum, PodSpec, preemption_policy, .detail = preemption_policy_names),
        FIELD("restartPolicy", parse_enum, PodSpec, restart_policy, .detail = restart_policy_names),
        FIELD("terminationGracePeriodSeconds", parse_int, PodSpec, grace_seconds, .min = 0, .max = INT32_MAX,
              .saturates = true),
        FIELD("nodeName", parse_string, PodSpec, node_name),
        FIELD("hostname", parse_string, PodSpec, dns.hostname),
        FIELD("hostnameOverride", parse_text, PodSpec, dns.hostname_override),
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
        FIELD_INLINE("securityContext", pod_security_fields, .is_strict = true),
        FIELD_INLINE("os", os_fields),
        FIELD("hostUsers", parse_optional_bool, PodSpec, host_users),
        FIELD("activeDeadlineSeconds", parse_optional_int, PodSpec, deadline_seconds, .min = 1,
              .max = INT32_MAX, .saturates = true),
        FIELD_ARRAY("readinessGates", PodSpec, readiness_gates, parse_readiness_gate),
        FIELD_ARRAY("resourceClaims", PodSpec, claims, parse_object, .detail = pod_claim_fields),
        FIELD_IGNORED("automountServiceAccountToken"), /* the API server adds the volume */
        FIELD_IGNORED("schedulerName"),
        FIELD_IGNORED("schedulingGates"),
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
