/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/config.h"

#include "base/text.h"
#include "model/metadata.h"

const char *const cgroup_driver_names[] = { "", "systemd", "cgroupfs", NULL };

/* The file's form of what Config holds more simply. */
typedef struct ConfigFile {
        Config config;
        StringList enforced;
        EvictionMaps eviction;
} ConfigFile;

static void parse_path(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *path = NULL;

        parse_string(decoder, field, value, &path);
        if (path && path[0] != '/')
                decoder_error(decoder, "\"%s\" is relative; write an absolute path", path);
        else if (path)
                *(const char **) target = path;
}

/* Here "" differs from not written: it means no such file. */
static void parse_optional_path(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        *(const char **) target = NULL;
        parse_path(decoder, field, value, target);
}

static void parse_endpoint(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **endpoint = target;

        parse_string(decoder, field, value, endpoint);
        if (*endpoint && !endpoint_socket_path(*endpoint))
                decoder_error(decoder, "\"%s\" is not a local socket; write unix:///PATH", *endpoint);
}

static void parse_address(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **text = target;

        parse_text(decoder, field, value, text);
        if (*text && !text_is_ip_address(*text))
                decoder_error(decoder, "\"%s\" is not an IP address", *text);
}

static void parse_domain(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **domain = target;

        parse_string(decoder, field, value, domain);
        if (*domain && endswith(*domain, "."))
                *domain = arena_printf(decoder->arena, "%.*s", (int) strlen(*domain) - 1, *domain);
        if (*domain)
                validate_dns_subdomain(*domain, decoder->path.text, decoder->problems);
}

static void parse_taint(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        schema_decode(decoder, taint_fields, value, target);
        taint_validate(target, decoder->path.text, decoder->problems);
}

/* As in the kubelet, 0 leaves the default. */
static void parse_count(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!json_is_integer(value) || json_integer_value(value) != 0)
                parse_int(decoder, field, value, target);
}

static void parse_reservation(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        ResourceList *list = target;

        parse_resource_list(decoder, field, value, list);
        FOREACH_ITEM(resource, *list)
                if (!TEXT_IN(resource->name, RESOURCE_CPU, RESOURCE_MEMORY, RESOURCE_EPHEMERAL_STORAGE,
                             "pid"))
                        problem_error(decoder->problems, AT("%s.%s", decoder->path.text, resource->name),
                                      "cannot be reserved; use cpu, memory, ephemeral-storage or pid");
}

/* Pods that count on exclusive CPUs or on one NUMA node would run without, and nobody would know. */
static void parse_manager_policy(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *policy = NULL;

        parse_string(decoder, field, value, &policy);
        if (policy && !TEXT_IN(policy, "none", "None"))
                decoder_error(decoder, "keelet has no \"%s\" policy yet; remove this setting", policy);
}

/* YAML reads a bare "off" as false. */
static void parse_squeeze(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (json_is_false(value))
                *(SqueezeMode *) target = SQUEEZE_OFF;
        else
                parse_enum(decoder, field, value, target);
}

static const Field keelet_fields[] = {
        FIELD("disabledHooks", parse_hook_set, ConfigFile, config.eviction.disabled_hooks),
        FIELD("evictionRanking", parse_enum, ConfigFile, config.eviction.ranking,
              .detail = ranking_kind_names),
        FIELD("policyDirectory", parse_path, ConfigFile, config.policy_dir),
        FIELD("runtimeHandlerTimeout", parse_duration, ConfigFile, config.runtime_handler_timeout),
        FIELD("sensor", parse_enum, ConfigFile, config.eviction.sensor, .detail = sensor_kind_names),
        FIELD("socketGroup", parse_string, ConfigFile, config.socket_group),
        FIELD("squeeze", parse_squeeze, ConfigFile, config.eviction.squeeze, .detail = squeeze_mode_names),
        {},
};

static const Field config_fields[] = {
        FIELD("cgroupDriver", parse_enum, ConfigFile, config.cgroup_driver, .detail = cgroup_driver_names),
        FIELD_ARRAY("clusterDNS", ConfigFile, config.cluster_dns, parse_address),
        FIELD("clusterDomain", parse_domain, ConfigFile, config.cluster_domain),
        FIELD("containerRuntimeEndpoint", parse_endpoint, ConfigFile, config.runtime_endpoint),
        FIELD("cpuCFSQuota", parse_bool, ConfigFile, config.cpu_quota),
        FIELD_ARRAY("enforceNodeAllocatable", ConfigFile, enforced, parse_text),
        FIELD("evictionHard", parse_string_map, ConfigFile, eviction.hard),
        FIELD("evictionMaxPodGracePeriod", parse_int, ConfigFile, config.eviction.max_pod_grace_seconds,
              .min = INT32_MIN, .max = INT32_MAX),
        FIELD("evictionMinimumReclaim", parse_string_map, ConfigFile, eviction.minimum_reclaim),
        FIELD("evictionPressureTransitionPeriod", parse_duration, ConfigFile,
              config.eviction.pressure_transition),
        FIELD("evictionSoft", parse_string_map, ConfigFile, eviction.soft),
        FIELD("evictionSoftGracePeriod", parse_string_map, ConfigFile, eviction.soft_grace),
        FIELD("imageMinimumGCAge", parse_duration, ConfigFile, config.eviction.image_minimum_age),
        FIELD("kubeReserved", parse_reservation, ConfigFile, config.kube_reserved),
        FIELD("localStorageCapacityIsolation", parse_bool, ConfigFile, config.eviction.storage_limits),
        FIELD("maxPods", parse_count, ConfigFile, config.max_pods, .min = 1, .max = INT32_MAX),
        FIELD("mergeDefaultEvictionSettings", parse_bool, ConfigFile, eviction.merge_defaults),
        FIELD("nodeLeaseDurationSeconds", parse_count, ConfigFile, config.lease_seconds, .min = 1,
              .max = INT32_MAX),
        FIELD("podLogsDir", parse_path, ConfigFile, config.pod_logs_dir),
        FIELD("podPidsLimit", parse_int, ConfigFile, config.pod_pids_limit, .min = -1, .max = INT32_MAX),
        FIELD("registerNode", parse_bool, ConfigFile, config.register_node),
        FIELD_ARRAY("registerWithTaints", ConfigFile, config.taints, parse_taint),
        FIELD("resolvConf", parse_optional_path, ConfigFile, config.resolv_conf),
        FIELD("singleProcessOOMKill", parse_bool, ConfigFile, config.single_process_oom_kill),
        FIELD("staticPodPath", parse_optional_path, ConfigFile, config.static_pod_path),
        FIELD("systemReserved", parse_reservation, ConfigFile, config.system_reserved),
        { .name = "cpuManagerPolicy", .parse = parse_manager_policy },
        { .name = "memoryManagerPolicy", .parse = parse_manager_policy },
        { .name = "topologyManagerPolicy", .parse = parse_manager_policy },
        FIELD_INLINE("keelet", keelet_fields),
        FIELD_IGNORED("apiVersion"),
        FIELD_IGNORED("kind"),
        {},
};

Config *config_new(void) {
        Config *config = malloc(sizeof(Config));

        if (config)
                *config = (Config){
                        .static_pod_path = DEFAULT_MANIFEST_DIR,
                        .policy_dir = DEFAULT_POLICY_DIR,
                        .root_dir = "/var/lib/kubelet",
                        .pod_logs_dir = "/var/log/pods",
                        .socket_group = "keelet",
                        .register_node = true,
                        .max_pods = 110,
                        .lease_seconds = 40,
                        .resolv_conf = DEFAULT_RESOLV_CONF,
                        .enforce_allocatable = true,
                        .cpu_quota = true,
                        .pod_pids_limit = -1,
                        .eviction = eviction_config_defaults(),
                        .runtime_handler_timeout = 5 * USEC_PER_MINUTE,
                        .runtime_request_timeout = 2 * USEC_PER_MINUTE,
                        .log_max_bytes = 10 * MIB,
                        .log_max_files = 5,
                        .image_high_percent = 85,
                        .image_low_percent = 80,
                };
        return config;
}

Config *config_free(Config *config) {
        if (config)
                arena_done(&config->arena);
        free(config);
        return NULL;
}

static void apply_enforcement(ConfigFile *file, Problems *problems) {
        if (file->enforced.items)
                file->config.enforce_allocatable = false;

        FOREACH_ITEM(level, file->enforced)
                if (streq(*level, "pods"))
                        file->config.enforce_allocatable = true;
                else if (*level && !streq(*level, "none"))
                        problem_warning(problems, "enforceNodeAllocatable",
                                        "keelet does not honour \"%s\"; it enforces \"pods\" only", *level);
}

void config_decode(const json_t *object, Problems *problems, void *userdata) {
        Config *config = userdata;
        ConfigFile file = { .config = *config };
        Decoder decoder = { .arena = &file.config.arena,
                            .problems = problems,
                            .unknown_field = SEVERITY_WARNING };
        unsigned errors_before = problems->seen[SEVERITY_ERROR];

        if (!schema_expect_kind(object, "kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", problems))
                return;

        schema_decode(&decoder, config_fields, object, &file);
        /* A value that did not decode would be reported again, as empty. */
        if (problems->seen[SEVERITY_ERROR] == errors_before) {
                eviction_config_apply(&file.config.eviction, &file.eviction, problems);
                apply_enforcement(&file, problems);
        }
        schema_check_memory(&file.config.arena, problems);
        *config = file.config;
}

const char *endpoint_socket_path(const char *endpoint) {
        const char *path = startswith(endpoint, "unix://") ?: endpoint;

        return path[0] == '/' ? path : NULL;
}
