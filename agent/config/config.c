/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/config.h"

#include <inttypes.h>

#include "api/kinds.h"
#include "api/metadata.h"
#include "api/pod/qos.h"
#include "api/pod/sysctl.h"
#include "config/parsers.h"

const char *const cgroup_driver_names[] = { "", "systemd", "cgroupfs", NULL };

/* A Config, and the settings that are converted before they go into it. */
typedef struct ConfigFile {
        Config config;
        StringList enforced;
        EvictionMaps eviction;
        bool serial_pulls;
        usec_t shutdown_period, critical_shutdown_period;
} ConfigFile;

static void parse_endpoint(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **endpoint = target;

        parse_string(decoder, field, value, endpoint);
        if (*endpoint && !endpoint_socket_path(*endpoint))
                decoder_error(decoder, "\"%s\" is not a local socket; write unix:///PATH", *endpoint);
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

/* As in the kubelet, a negative size turns rotation off. */
static void parse_log_size(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *text = json_string_value(value);
        int64_t *bytes = target;
        Quantity size = {};

        if (json_number_value(value) < 0 || (text && quantity_parse(text, &size) >= 0 && size.nanos < 0))
                *bytes = INT64_MAX;
        else if (!streq(text, "")) {
                parse_quantity(decoder, field, value, &size);
                *bytes = quantity_to_units(size) ?: *bytes;
        }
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

/* Ignoring a CPU, memory or topology manager policy would silently run pods without the exclusive CPUs or
 * NUMA alignment that they rely on. */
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

static const Field stage_fields[] = {
        FIELD("priority", parse_int, ShutdownStage, priority, .min = INT32_MIN, .max = INT32_MAX),
        FIELD("shutdownGracePeriodSeconds", parse_int, ShutdownStage, seconds, .min = 0, .max = INT32_MAX),
        {},
};

static const Field keelet_fields[] = {
        FIELD("disabledHooks", parse_attach_points, ConfigFile, config.eviction.disabled_hooks),
        FIELD("evictionRanking", parse_enum, ConfigFile, config.eviction.ranking,
              .detail = ranking_kind_names),
        FIELD("parallelStarts", parse_count, ConfigFile, config.parallel_starts, .min = 1, .max = INT32_MAX),
        FIELD("policyDirectory", parse_path, ConfigFile, config.policy_dir),
        FIELD("imagePullProgressTimeout", parse_duration, ConfigFile, config.pull_progress_timeout),
        FIELD("runtimeHandlerTimeout", parse_duration, ConfigFile, config.runtime_handler_timeout),
        FIELD("sensor", parse_enum, ConfigFile, config.eviction.sensor, .detail = sensor_kind_names),
        FIELD("socketGroup", parse_string, ConfigFile, config.socket_group),
        FIELD("squeeze", parse_squeeze, ConfigFile, config.eviction.squeeze, .detail = squeeze_mode_names),
        {},
};

static const Field config_fields[] = {
        FIELD_ARRAY("allowedUnsafeSysctls", ConfigFile, config.allowed_sysctls, parse_sysctl_pattern),
        FIELD("cgroupDriver", parse_enum, ConfigFile, config.cgroup_driver, .detail = cgroup_driver_names),
        FIELD_ARRAY("clusterDNS", ConfigFile, config.cluster_dns, parse_address),
        FIELD("clusterDomain", parse_domain, ConfigFile, config.cluster_domain),
        FIELD("containerLogMaxFiles", parse_count, ConfigFile, config.log_max_files, .min = 2,
              .max = INT32_MAX),
        FIELD("containerLogMaxSize", parse_log_size, ConfigFile, config.log_max_bytes),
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
        FIELD("imageGCHighThresholdPercent", parse_int, ConfigFile, config.image_high_percent, .min = 0,
              .max = 100),
        FIELD("imageGCLowThresholdPercent", parse_int, ConfigFile, config.image_low_percent, .min = 0,
              .max = 100),
        FIELD("imageMaximumGCAge", parse_period, ConfigFile, config.image_maximum_age),
        FIELD("imageMinimumGCAge", parse_duration, ConfigFile, config.eviction.image_minimum_age),
        FIELD("kubeReserved", parse_reservation, ConfigFile, config.kube_reserved),
        FIELD("localStorageCapacityIsolation", parse_bool, ConfigFile, config.eviction.storage_limits),
        FIELD("maxParallelImagePulls", parse_int, ConfigFile, config.parallel_pulls, .min = 1,
              .max = INT32_MAX),
        FIELD("maxPods", parse_count, ConfigFile, config.max_pods, .min = 1, .max = INT32_MAX),
        FIELD("mergeDefaultEvictionSettings", parse_bool, ConfigFile, eviction.merge_defaults),
        FIELD("nodeLeaseDurationSeconds", parse_count, ConfigFile, config.lease_seconds, .min = 1,
              .max = INT32_MAX),
        FIELD("podLogsDir", parse_path, ConfigFile, config.pod_logs_dir),
        FIELD("podPidsLimit", parse_int, ConfigFile, config.pod_pids_limit, .min = -1, .max = INT32_MAX),
        FIELD("registerNode", parse_bool, ConfigFile, config.register_node),
        FIELD_ARRAY("registerWithTaints", ConfigFile, config.taints, parse_taint),
        FIELD("resolvConf", parse_optional_path, ConfigFile, config.resolv_conf),
        FIELD("runtimeRequestTimeout", parse_period, ConfigFile, config.runtime_request_timeout),
        FIELD("seccompDefault", parse_bool, ConfigFile, config.seccomp_default),
        FIELD("serializeImagePulls", parse_bool, ConfigFile, serial_pulls),
        FIELD("shutdownGracePeriod", parse_period, ConfigFile, shutdown_period, .min = USEC_PER_SEC),
        FIELD_ARRAY("shutdownGracePeriodByPodPriority", ConfigFile, config.shutdown_stages, parse_object,
                    .detail = stage_fields),
        FIELD("shutdownGracePeriodCriticalPods", parse_period, ConfigFile, critical_shutdown_period,
              .min = USEC_PER_SEC),
        FIELD("singleProcessOOMKill", parse_bool, ConfigFile, config.single_process_oom_kill),
        FIELD("staticPodPath", parse_optional_path, ConfigFile, config.static_pod_path),
        FIELD("systemReserved", parse_reservation, ConfigFile, config.system_reserved),
        { .name = "cpuManagerPolicy", .parse = parse_manager_policy },
        { .name = "memoryManagerPolicy", .parse = parse_manager_policy },
        { .name = "topologyManagerPolicy", .parse = parse_manager_policy },
        FIELD_INLINE("keelet", keelet_fields),

        FIELD("address", parse_address, ConfigFile, config.server.address),
        FIELD("authentication", parse_object, ConfigFile, config.server, .detail = authentication_fields),
        FIELD("authorization", parse_object, ConfigFile, config.server, .detail = authorization_fields),
        FIELD("enableDebuggingHandlers", parse_bool, ConfigFile, config.server.debugging_handlers),
        FIELD("enableServer", parse_optional_bool, ConfigFile, config.server.enabled),
        FIELD("healthzBindAddress", parse_address, ConfigFile, config.server.healthz_address),
        FIELD("healthzPort", parse_optional_int, ConfigFile, config.server.healthz_port, .min = 0,
              .max = UINT16_MAX),
        FIELD("port", parse_optional_int, ConfigFile, config.server.port, .min = 0, .max = UINT16_MAX),
        FIELD("rotateCertificates", parse_bool, ConfigFile, config.server.rotate_certificates),
        FIELD("serverTLSBootstrap", parse_bool, ConfigFile, config.server.server_tls_bootstrap),
        FIELD("tlsCertFile", parse_path, ConfigFile, config.server.certificate_file),
        FIELD("tlsMinVersion", parse_tls_version, ConfigFile, config.server.needs_tls13),
        FIELD("tlsPrivateKeyFile", parse_path, ConfigFile, config.server.key_file),
        { .name = "readOnlyPort", .parse = parse_read_only_port },

        { .name = "cpuManagerReconcilePeriod", .parse = parse_unused },
        { .name = "crashLoopBackOff", .parse = parse_unused },
        { .name = "fileCheckFrequency", .parse = parse_unused },
        { .name = "httpCheckFrequency", .parse = parse_unused },
        { .name = "logging", .parse = parse_unused },
        { .name = "memorySwap", .parse = parse_unused },
        { .name = "nodeStatusReportFrequency", .parse = parse_unused },
        { .name = "nodeStatusUpdateFrequency", .parse = parse_unused },
        { .name = "streamingConnectionIdleTimeout", .parse = parse_unused },
        { .name = "syncFrequency", .parse = parse_unused },
        { .name = "volumeStatsAggPeriod", .parse = parse_unused },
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
                        .server = server_config_defaults(),
                        .certificate_dir = "/var/lib/kubelet/pki",
                        .pull_progress_timeout = 5 * USEC_PER_MINUTE,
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
        return mfree(config);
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

static void apply_images(ConfigFile *file, Problems *problems) {
        Config *config = &file->config;

        if (file->serial_pulls && config->parallel_pulls > 1)
                problem_error(problems, "maxParallelImagePulls",
                              "contradicts \"serializeImagePulls: true\"; keep one");
        else if (file->serial_pulls)
                config->parallel_pulls = 1;

        if (config->image_low_percent >= config->image_high_percent)
                problem_error(problems, "imageGCLowThresholdPercent",
                              "%" PRIi64 " is not below the %" PRIi64
                              " of imageGCHighThresholdPercent; lower this or raise that",
                              config->image_low_percent, config->image_high_percent);
        if (config->image_maximum_age > 0 && config->image_maximum_age <= config->eviction.image_minimum_age)
                problem_error(problems, "imageMaximumGCAge",
                              "is not above imageMinimumGCAge; raise this or lower that");
}

static int compare_stages(const void *a, const void *b) {
        const ShutdownStage *x = a, *y = b;

        return (x->priority > y->priority) - (x->priority < y->priority);
}

/* shutdownGracePeriod and shutdownGracePeriodCriticalPods stand for two stages. The first is the total. */
static void split_shutdown_period(ConfigFile *file) {
        ShutdownStage *stages = arena_new(&file->config.arena, ShutdownStage, 2);

        if (!stages)
                return;
        stages[0] = (ShutdownStage){ 0, (file->shutdown_period - file->critical_shutdown_period) /
                                                USEC_PER_SEC };
        stages[1] =
                (ShutdownStage){ PRIORITY_SYSTEM_CRITICAL, file->critical_shutdown_period / USEC_PER_SEC };
        file->config.shutdown_stages.items = stages;
        file->config.shutdown_stages.count = 2;
}

static void apply_shutdown(ConfigFile *file, Problems *problems) {
        Config *config = &file->config;
        int64_t seconds = 0;

        if (config->shutdown_stages.count > 0 &&
            (file->shutdown_period > 0 || file->critical_shutdown_period > 0))
                problem_error(
                        problems, "shutdownGracePeriodByPodPriority",
                        "replaces shutdownGracePeriod and shutdownGracePeriodCriticalPods; remove those or this");
        else if (file->critical_shutdown_period > file->shutdown_period)
                problem_error(problems, "shutdownGracePeriodCriticalPods",
                              "is part of shutdownGracePeriod; lower this or raise that");
        else if (file->shutdown_period > 0)
                split_shutdown_period(file);

        FOREACH_ITEM(stage, config->shutdown_stages)
                seconds += stage->seconds;
        if (seconds > 0)
                qsort(config->shutdown_stages.items, config->shutdown_stages.count, sizeof(ShutdownStage),
                      compare_stages);
        else
                config->shutdown_stages.count = 0;
}

void config_decode(const json_t *object, Problems *problems, void *userdata) {
        _cleanup_(problems_done) Problems decoded = {}, validated = {};
        Config *config = userdata;
        ConfigFile file = { .config = *config };
        Decoder decoder = { .arena = &file.config.arena,
                            .problems = &decoded,
                            .unknown_field = SEVERITY_WARNING };

        if (!kind_expect(object, KIND_KUBELET_CONFIGURATION, problems))
                return;

        schema_decode(&decoder, config_fields, object, &file);
        if (!file.config.arena.exhausted) {
                eviction_config_apply(&file.config.eviction, &file.eviction, &validated);
                apply_enforcement(&file, &validated);
                apply_images(&file, &validated);
                server_config_validate(&file.config.server, &validated);
                apply_shutdown(&file, &validated);
        }
        schema_add_validation(&decoded, &validated);
        problems_merge(problems, &decoded);
        schema_check_memory(&file.config.arena, problems);
        *config = file.config;
}

const char *endpoint_socket_path(const char *endpoint) {
        const char *path = startswith(endpoint, "unix://") ?: endpoint;

        return path[0] == '/' ? path : NULL;
}
