/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/kinds.h"
#include "config/config.h"

static json_t *duration(usec_t value) {
        return json_string(duration_format(value).text);
}

static json_t *texts(const StringList *list) {
        json_t *array = json_array();

        FOREACH_ITEM(text, *list)
                json_append(&array, json_string(*text));
        return array;
}

static json_t *threshold(const Threshold *value) {
        if (value->fraction > 0)
                return json_sprintf("%g%%", (double) value->fraction * 100);
        return value->quantity.nanos > 0 ? json_string(quantity_format(value->quantity).text) : NULL;
}

static json_t *eviction_members(const EvictionConfig *config) {
        json_t *hard = json_object(), *soft = json_object(), *grace = json_object(),
               *reclaim = json_object();

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
                const SignalConfig *own = &config->signals[signal];
                const char *name = signal_names[signal];

                /* Read back, no memory.available means the default threshold, and 0% means none. */
                if (signal != SIGNAL_MEMORY)
                        (void) json_object_set_new(hard, name, threshold(&own->hard));
                else if (!config->memory_threshold_is_implied)
                        (void) json_object_set_new(hard, name, threshold(&own->hard) ?: json_string("0%"));
                (void) json_object_set_new(reclaim, name, threshold(&own->minimum_reclaim));
                if (json_object_set_new(soft, name, threshold(&own->soft)) >= 0)
                        (void) json_object_set_new(grace, name, duration(own->soft_grace));
        }

        return json_build((JsonMembers){
                { "evictionHard", hard },
                { "evictionSoft", soft },
                { "evictionSoftGracePeriod", grace },
                { "evictionMinimumReclaim", reclaim },
                { "evictionMaxPodGracePeriod", json_integer(config->max_pod_grace_seconds) },
                { "evictionPressureTransitionPeriod", duration(config->pressure_transition) },
                { "imageMinimumGCAge", duration(config->image_minimum_age) },
                { "localStorageCapacityIsolation", json_boolean(config->storage_limits) },
        });
}

static json_t *memory_members(const MemoryConfig *config) {
        return json_build((JsonMembers){
                { "failSwapOn", json_boolean(config->fails_on_swap) },
                { "featureGates", config->has_qos ? json_pack("{s:b}", "MemoryQoS", true) : NULL },
                { "memoryReservationPolicy",
                  config->reservation_policy == RESERVATION_UNSET
                          ? NULL
                          : json_string(memory_reservation_policy_names[config->reservation_policy]) },
                { "memorySwap",
                  json_pack("{s:s}", "swapBehavior", swap_behavior_names[config->has_limited_swap]) },
                { "memoryThrottlingFactor", json_real(config->throttling_factor) },
        });
}

static json_t *server_members(const ServerConfig *config, bool in_cluster) {
        int port = server_port(config, in_cluster);

        return json_build((JsonMembers){
                { "enableServer", json_boolean(port > 0) },
                { "address", json_string(config->address ?: "0.0.0.0") },
                { "port", json_integer(port) },
                { "readOnlyPort", json_integer(config->read_only_port) },
                { "tlsCipherSuites", texts(&config->cipher_suites) },
                { "healthzBindAddress", json_string(config->healthz_address) },
                { "healthzPort", json_integer(server_healthz_port(config, in_cluster)) },
                { "enableDebuggingHandlers", json_boolean(config->debugging_handlers) },
                { "tlsCertFile", json_string(config->certificate_file) },
                { "tlsPrivateKeyFile", json_string(config->key_file) },
                { "tlsMinVersion", json_string(tls_version_names[config->needs_tls13]) },
                { "rotateCertificates", json_boolean(config->rotate_certificates) },
                { "serverTLSBootstrap", json_boolean(config->server_tls_bootstrap) },
                { "authentication",
                  json_pack("{s:{s:s*}, s:{s:b, s:o}, s:{s:b}}", "x509", "clientCAFile",
                            config->client_ca_file, "webhook", "enabled", config->webhook_authentication,
                            "cacheTTL", duration(config->token_ttl), "anonymous", "enabled",
                            config->anonymous_enabled) },
                { "authorization",
                  json_pack("{s:s, s:{s:o, s:o}}", "mode", authorization_mode_names[config->always_allow],
                            "webhook", "cacheAuthorizedTTL", duration(config->allowed_ttl),
                            "cacheUnauthorizedTTL", duration(config->denied_ttl)) },
        });
}

static json_t *own_settings(const Config *config) {
        json_t *hooks = json_array();

        for (AttachPoint hook = 0; hook < ATTACH_COUNT; hook++)
                if (config->eviction.disabled_hooks & ATTACH_BIT(hook))
                        json_append(&hooks, json_string(attach_point_names[hook]));

        return json_build((JsonMembers){
                { "disabledHooks", hooks },
                { "evictionRanking", json_string(ranking_kind_names[config->eviction.ranking]) },
                { "parallelStarts", json_integer(config->parallel_starts) },
                { "policyDirectory", json_string(config->policy_dir) },
                { "protectRequests", json_boolean(config->memory.protects_requests) },
                { "imagePullProgressTimeout", duration(config->pull_progress_timeout) },
                { "runtimeHandlerTimeout", duration(config->runtime_handler_timeout) },
                { "sensor", json_string(sensor_kind_names[config->eviction.sensor]) },
                { "serviceCIDR", json_string(cidr_format(&config->service_range).text) },
                { "socketGroup", json_string(strempty(config->socket_group)) },
                { "squeeze", json_string(squeeze_mode_names[config->eviction.squeeze]) },
        });
}

static json_t *enforced_levels(const Config *config) {
        static const char *const suffixes[] = {
                [ENFORCE_COMPRESSIBLE] = "-compressible", [ENFORCE_ALL] = ""
        };
        json_t *levels = config->enforce_allocatable ? json_pack("[s]", "pods") : json_array();

        if (config->system_reserved.enforcement != ENFORCE_NOTHING)
                json_append(&levels, json_sprintf("system-reserved%s",
                                                  suffixes[config->system_reserved.enforcement]));
        if (config->kube_reserved.enforcement != ENFORCE_NOTHING)
                json_append(&levels,
                            json_sprintf("kube-reserved%s", suffixes[config->kube_reserved.enforcement]));
        if (json_array_size(levels) == 0)
                json_append(&levels, json_string("none"));
        return levels;
}

/* staticPodURL and its headers are left out, since they may hold secrets. */
json_t *config_to_json(const Config *config) {
        _cleanup_json_ json_t *json = NULL;
        json_t *taints = json_array(), *stages = json_array();

        FOREACH_ITEM(taint, config->taints)
                json_append(&taints, taint_to_json(taint));
        FOREACH_ITEM(stage, config->shutdown_stages)
                json_append(&stages, json_pack("{s:I, s:I}", "priority", (json_int_t) stage->priority,
                                               "shutdownGracePeriodSeconds", (json_int_t) stage->seconds));

        json = json_build((JsonMembers){
                { "apiVersion", json_string(kind_names[KIND_KUBELET_CONFIGURATION].api_version) },
                { "kind", json_string(kind_names[KIND_KUBELET_CONFIGURATION].kind) },
                { "allowedUnsafeSysctls", texts(&config->allowed_sysctls) },
                { "cgroupDriver",
                  json_string(cgroup_driver_names[config->cgroup_driver ?: CGROUP_DRIVER_CGROUPFS]) },
                { "cgroupRoot", json_string(config->cgroup_root ?: "/") },
                { "clusterDNS", texts(&config->cluster_dns) },
                { "clusterDomain", json_string(config->cluster_domain) },
                { "containerLogMaxFiles", json_integer(config->log_max_files) },
                { "containerLogMaxSize", json_string(config->log_max_bytes == INT64_MAX
                                                             ? "-1"
                                                             : bytes_format(config->log_max_bytes).text) },
                { "containerRuntimeEndpoint", json_text(config->runtime_endpoint) },
                { "cpuCFSQuota", json_boolean(config->cpu_quota) },
                { "crashLoopBackOff",
                  json_pack("{s:o}", "maxContainerRestartPeriod", duration(config->max_restart_period)) },
                { "enforceNodeAllocatable", enforced_levels(config) },
                { "imagePullCredentialsVerificationPolicy",
                  json_string(pull_verification_names[config->pull_verification]) },
                { "preloadedImagesVerificationAllowlist", texts(&config->unverified_images) },
                { "userNamespaces", json_pack("{s:I}", "idsPerPod", (json_int_t) config->ids_per_pod) },
                { "imageGCHighThresholdPercent", json_integer(config->image_high_percent) },
                { "imageGCLowThresholdPercent", json_integer(config->image_low_percent) },
                { "imageMaximumGCAge", duration(config->image_maximum_age) },
                { "keelet", own_settings(config) },
                { "kubeReserved", resource_list_to_json(&config->kube_reserved.amounts) },
                { "kubeReservedCgroup", json_text(config->kube_reserved.cgroup) },
                { "logging", json_pack("{s:I}", "verbosity", (json_int_t) config->verbosity) },
                { "maxParallelImagePulls",
                  config->parallel_pulls > 0 ? json_integer(config->parallel_pulls) : NULL },
                { "maxPods", json_integer(config->max_pods) },
                { "nodeLeaseDurationSeconds", json_integer(config->lease_seconds) },
                { "nodeStatusMaxImages", json_integer(config->status_max_images) },
                { "podLogsDir", json_string(config->pod_logs_dir) },
                { "podPidsLimit", json_integer(config->pod_pids_limit) },
                { "podsPerCore", json_integer(config->pods_per_core) },
                { "protectKernelDefaults", json_boolean(config->protect_kernel_defaults) },
                { "providerID", json_text(config->provider_id) },
                { "registerNode", json_boolean(config->register_node) },
                { "registerWithTaints", taints },
                { "resolvConf", json_string(strempty(config->resolv_conf)) },
                { "runtimeRequestTimeout", duration(config->runtime_request_timeout) },
                { "seccompDefault", json_boolean(config->seccomp_default) },
                { "serializeImagePulls", json_boolean(config->parallel_pulls == 1) },
                { "shutdownGracePeriodByPodPriority", stages },
                { "singleProcessOOMKill", json_boolean(config->single_process_oom_kill) },
                { "staticPodPath", json_text(strempty(config->static_pod_path)) },
                { "systemReserved", resource_list_to_json(&config->system_reserved.amounts) },
                { "systemReservedCgroup", json_text(config->system_reserved.cgroup) },
        });

        if (json_object_update_new(json, eviction_members(&config->eviction)) < 0 ||
            json_object_update_new(json, memory_members(&config->memory)) < 0 ||
            json_object_update_new(json, topology_config_to_json(&config->topology)) < 0 ||
            json_object_update_new(json, server_members(&config->server, config->kubeconfig)) < 0)
                return NULL;
        return TAKE_PTR(json);
}
