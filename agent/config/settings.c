/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/settings.h"

#include "api/pod/sysctl.h"
#include "base/id-range.h"
#include "config/parsers.h"

#define HONOURED(name, flag, type, parser, member, ...) \
        { flag, FLAG_##type, FIELD(name, parser, WrittenConfig, member, __VA_ARGS__) }
#define HONOURED_LIST(name, flag, type, item_parser, member, ...) \
        { flag, FLAG_##type, FIELD_ARRAY(name, WrittenConfig, member, item_parser, __VA_ARGS__) }
#define IGNORED(name, flag, type) \
        { flag, FLAG_##type, FIELD_IGNORED(name) }
#define REFUSED(name, flag, type, ...)                                                       \
        {                                                                                    \
                flag, FLAG_##type, {                                                         \
                        name, parse_refused_setting, .detail = &(const UnsupportedSetting) { \
                                __VA_ARGS__                                                  \
                        }                                                                    \
                }                                                                            \
        }

#define FROM(least) .min = (least), .max = INT32_MAX
#define PORT .min = 0, .max = UINT16_MAX
#define PERCENT .min = 0, .max = 100

const char *const flag_type_forms[] = {
        [FLAG_TEXT] = "VALUE",
        [FLAG_BOOL] = "true or false",
        [FLAG_INTEGER] = "NUMBER",
        [FLAG_TAINTS] = "KEY=VALUE:EFFECT,...",
        [FLAG_LIST] = "ITEM,...",
        [FLAG_MAP] = "KEY=VALUE,...",
        [FLAG_BOOL_MAP] = "KEY=true,KEY=false,...",
        [FLAG_THRESHOLDS] = "SIGNAL<AMOUNT,...",
        [FLAG_HEADERS] = "NAME:VALUE,...",
        [FLAG_NUMA_RESERVATIONS] = "NODE:RESOURCE=AMOUNT,...;...",
};

const char *const pull_verification_names[] = { "NeverVerifyPreloadedImages", "NeverVerify",
                                                "NeverVerifyAllowlistedImages", "AlwaysVerify", NULL };

static const Field stage_fields[] = {
        FIELD("priority", parse_int, ShutdownStage, priority, FROM(INT32_MIN)),
        FIELD("shutdownGracePeriodSeconds", parse_int, ShutdownStage, seconds, FROM(0)),
        {},
};

/* clang-format off */
static const Setting settings[] = {
        /* These are read before there is a Config. */
        { "config", FLAG_TEXT },
        { "config-dir", FLAG_TEXT },
        { "help", FLAG_BOOL },
        { "observe", FLAG_BOOL },
        { "version", FLAG_BOOL },

        /* The node and its cluster */
        HONOURED(NULL, "hostname-override", TEXT, parse_string, config.node_name),
        HONOURED(NULL, "node-ip", TEXT, parse_node_ips, config.node_ips),
        HONOURED(NULL, "node-labels", MAP, parse_node_labels, config.node_labels),
        HONOURED(NULL, "cloud-provider", TEXT, parse_cloud_provider, config.has_cloud_provider),
        HONOURED(NULL, "kubeconfig", TEXT, parse_path, config.kubeconfig),
        HONOURED(NULL, "bootstrap-kubeconfig", TEXT, parse_path, config.bootstrap_kubeconfig),
        HONOURED(NULL, "cert-dir", TEXT, parse_path, config.certificate_dir),
        HONOURED(NULL, "root-dir", TEXT, parse_path, config.root_dir),
        HONOURED("providerID", "provider-id", TEXT, parse_string, config.provider_id),
        HONOURED("registerNode", "register-node", BOOL, parse_bool, config.register_node),
        HONOURED_LIST("registerWithTaints", "register-with-taints", TAINTS, parse_taint, config.taints),
        HONOURED("nodeLeaseDurationSeconds", NULL, INTEGER, parse_count, config.lease_seconds, FROM(1)),
        HONOURED("nodeStatusMaxImages", "node-status-max-images", INTEGER, parse_int,
                 config.status_max_images, FROM(-1)),
        HONOURED("maxPods", "max-pods", INTEGER, parse_count, config.max_pods, FROM(1)),
        HONOURED("podsPerCore", "pods-per-core", INTEGER, parse_int, config.pods_per_core, FROM(0)),
        HONOURED("protectKernelDefaults", "protect-kernel-defaults", BOOL, parse_bool,
                 config.protect_kernel_defaults),
        HONOURED("featureGates", "feature-gates", BOOL_MAP, parse_feature_gates, gates),
        HONOURED("logging.verbosity", "v", INTEGER, parse_int, config.verbosity, FROM(0)),

        /* Pods */
        HONOURED("staticPodPath", "pod-manifest-path", TEXT, parse_optional_path, config.static_pod_path),
        HONOURED("staticPodURL", "manifest-url", TEXT, parse_http_url, config.static_pod_url),
        HONOURED("staticPodURLHeader", "manifest-url-header", HEADERS, parse_headers,
                 config.static_pod_headers),
        HONOURED("httpCheckFrequency", "http-check-frequency", TEXT, parse_period,
                 config.static_pod_url_period, .min = USEC_PER_SEC),
        HONOURED("podCIDR", "pod-cidr", TEXT, parse_string, pod_cidr),
        HONOURED_LIST("clusterDNS", "cluster-dns", LIST, parse_address, config.cluster_dns),
        HONOURED("clusterDomain", "cluster-domain", TEXT, parse_domain, config.cluster_domain),
        HONOURED("resolvConf", "resolv-conf", TEXT, parse_optional_path, config.resolv_conf),
        HONOURED_LIST("allowedUnsafeSysctls", "allowed-unsafe-sysctls", LIST, parse_sysctl_pattern,
                      config.allowed_sysctls),
        HONOURED("seccompDefault", "seccomp-default", BOOL, parse_bool, config.seccomp_default),
        HONOURED("userNamespaces.idsPerPod", NULL, INTEGER, parse_ids_per_pod, config.ids_per_pod,
                 FROM(ID_RANGE_UNIT)),
        HONOURED("imagePullCredentialsVerificationPolicy", NULL, TEXT, parse_enum, config.pull_verification,
                 .detail = pull_verification_names),
        HONOURED_LIST("preloadedImagesVerificationAllowlist", NULL, LIST, parse_repository_pattern,
                      config.unverified_images),
        HONOURED("crashLoopBackOff.maxContainerRestartPeriod", NULL, TEXT, parse_period,
                 config.max_restart_period, .min = USEC_PER_SEC, .max = 5 * USEC_PER_MINUTE),
        HONOURED("shutdownGracePeriod", NULL, TEXT, parse_period, shutdown_period, .min = USEC_PER_SEC),
        HONOURED("shutdownGracePeriodCriticalPods", NULL, TEXT, parse_period, critical_shutdown_period,
                 .min = USEC_PER_SEC),
        HONOURED_LIST("shutdownGracePeriodByPodPriority", NULL, LIST, parse_object, config.shutdown_stages,
                      .detail = stage_fields),

        /* The runtime, images and logs */
        HONOURED("containerRuntimeEndpoint", "container-runtime-endpoint", TEXT, parse_endpoint,
                 config.runtime_endpoint),
        HONOURED("imageServiceEndpoint", "image-service-endpoint", TEXT, parse_endpoint, image_endpoint),
        HONOURED("runtimeRequestTimeout", "runtime-request-timeout", TEXT, parse_period,
                 config.runtime_request_timeout),
        HONOURED(NULL, "image-credential-provider-config", TEXT, parse_path,
                 config.credential_provider_config),
        HONOURED(NULL, "image-credential-provider-bin-dir", TEXT, parse_path,
                 config.credential_provider_dir),
        HONOURED("serializeImagePulls", "serialize-image-pulls", BOOL, parse_bool, serial_pulls),
        HONOURED("maxParallelImagePulls", NULL, INTEGER, parse_int, config.parallel_pulls, FROM(1)),
        HONOURED("imageGCHighThresholdPercent", "image-gc-high-threshold", INTEGER, parse_int,
                 config.image_high_percent, PERCENT),
        HONOURED("imageGCLowThresholdPercent", "image-gc-low-threshold", INTEGER, parse_int,
                 config.image_low_percent, PERCENT),
        HONOURED("imageMinimumGCAge", "minimum-image-ttl-duration", TEXT, parse_lifetime,
                 config.eviction.image_minimum_age),
        HONOURED("imageMaximumGCAge", NULL, TEXT, parse_period, config.image_maximum_age),
        HONOURED("podLogsDir", NULL, TEXT, parse_path, config.pod_logs_dir),
        HONOURED("containerLogMaxFiles", "container-log-max-files", INTEGER, parse_count,
                 config.log_max_files, FROM(2)),
        HONOURED("containerLogMaxSize", "container-log-max-size", TEXT, parse_log_size,
                 config.log_max_bytes),

        /* Cgroups and reservations */
        HONOURED("cgroupDriver", "cgroup-driver", TEXT, parse_enum, config.cgroup_driver,
                 .detail = cgroup_driver_names),
        HONOURED("cgroupRoot", "cgroup-root", TEXT, parse_cgroup_root, config.cgroup_root),
        HONOURED("systemReserved", "system-reserved", MAP, parse_reservation, config.system_reserved.amounts),
        HONOURED("kubeReserved", "kube-reserved", MAP, parse_reservation, config.kube_reserved.amounts),
        HONOURED("systemReservedCgroup", "system-reserved-cgroup", TEXT, parse_string,
                 config.system_reserved.cgroup),
        HONOURED("kubeReservedCgroup", "kube-reserved-cgroup", TEXT, parse_string,
                 config.kube_reserved.cgroup),
        HONOURED("reservedSystemCPUs", "reserved-cpus", TEXT, parse_cpu_list, config.topology.reserved_cpus),
        HONOURED_LIST("enforceNodeAllocatable", "enforce-node-allocatable", LIST, parse_text, enforced),
        HONOURED(NULL, "experimental-allocatable-ignore-eviction", BOOL, parse_bool,
                 config.allocatable_ignores_eviction),
        HONOURED("cpuCFSQuota", "cpu-cfs-quota", BOOL, parse_bool, config.cpu_quota),
        HONOURED("podPidsLimit", "pod-max-pids", INTEGER, parse_int, config.pod_pids_limit, FROM(-1)),
        HONOURED("singleProcessOOMKill", NULL, BOOL, parse_bool, config.single_process_oom_kill),
        HONOURED("memoryReservationPolicy", NULL, TEXT, parse_enum, config.memory.reservation_policy,
                 .detail = memory_reservation_policy_names),
        HONOURED("memoryThrottlingFactor", NULL, TEXT, parse_throttling_factor,
                 config.memory.throttling_factor),
        HONOURED("failSwapOn", "fail-swap-on", BOOL, parse_bool, config.memory.fails_on_swap),
        HONOURED("memorySwap.swapBehavior", NULL, TEXT, parse_choice, config.memory.has_limited_swap,
                 .detail = swap_behavior_names),

        /* The CPU, memory and topology managers */
        HONOURED("cpuManagerPolicy", "cpu-manager-policy", TEXT, parse_choice,
                 config.topology.policies.pins_cpus, .detail = cpu_policy_names),
        HONOURED("cpuManagerPolicyOptions", "cpu-manager-policy-options", MAP, parse_policy_options,
                 topology.cpu),
        HONOURED("memoryManagerPolicy", "memory-manager-policy", TEXT, parse_memory_policy,
                 config.topology.policies.pins_memory),
        HONOURED_LIST("reservedMemory", "reserved-memory", NUMA_RESERVATIONS, parse_object,
                      config.topology.reserved_memory, .detail = memory_reservation_fields),
        HONOURED("topologyManagerPolicy", "topology-manager-policy", TEXT, parse_topology_policy,
                 config.topology.policies.alignment),
        HONOURED("topologyManagerPolicyOptions", "topology-manager-policy-options", MAP,
                 parse_policy_options, topology.alignment),
        HONOURED("topologyManagerScope", "topology-manager-scope", TEXT, parse_string, topology.scope),

        /* Eviction */
        HONOURED("evictionHard", "eviction-hard", THRESHOLDS, parse_string_map, eviction.hard),
        HONOURED("mergeDefaultEvictionSettings", NULL, BOOL, parse_bool, eviction.merge_defaults),
        HONOURED("evictionSoft", "eviction-soft", THRESHOLDS, parse_string_map, eviction.soft),
        HONOURED("evictionSoftGracePeriod", "eviction-soft-grace-period", MAP, parse_string_map,
                 eviction.soft_grace),
        HONOURED("evictionMaxPodGracePeriod", "eviction-max-pod-grace-period", INTEGER, parse_int,
                 config.eviction.max_pod_grace_seconds, FROM(INT32_MIN)),
        HONOURED("evictionMinimumReclaim", "eviction-minimum-reclaim", MAP, parse_string_map,
                 eviction.minimum_reclaim),
        HONOURED("evictionPressureTransitionPeriod", "eviction-pressure-transition-period", TEXT,
                 parse_lifetime, config.eviction.pressure_transition),
        HONOURED("localStorageCapacityIsolation", "local-storage-capacity-isolation", BOOL, parse_bool,
                 config.eviction.storage_limits),

        /* The kubelet API */
        HONOURED("enableServer", "enable-server", BOOL, parse_optional_bool, config.server.enabled),
        HONOURED("address", "address", TEXT, parse_bind_address, config.server.address),
        HONOURED("port", "port", INTEGER, parse_optional_int, config.server.port, PORT),
        HONOURED("readOnlyPort", "read-only-port", INTEGER, parse_int, config.server.read_only_port, PORT),
        HONOURED("healthzBindAddress", "healthz-bind-address", TEXT, parse_bind_address,
                 config.server.healthz_address),
        HONOURED("healthzPort", "healthz-port", INTEGER, parse_optional_int, config.server.healthz_port,
                 PORT),
        HONOURED("enableDebuggingHandlers", "enable-debugging-handlers", BOOL, parse_bool,
                 config.server.debugging_handlers),
        HONOURED("authentication.x509.clientCAFile", "client-ca-file", TEXT, parse_path,
                 config.server.client_ca_file),
        HONOURED("authentication.webhook.enabled", "authentication-token-webhook", BOOL, parse_bool,
                 config.server.webhook_authentication),
        HONOURED("authentication.webhook.cacheTTL", "authentication-token-webhook-cache-ttl", TEXT,
                 parse_lifetime, config.server.token_ttl),
        HONOURED("authentication.anonymous.enabled", "anonymous-auth", BOOL, parse_bool,
                 config.server.anonymous_enabled),
        HONOURED("authorization.mode", "authorization-mode", TEXT, parse_choice, config.server.always_allow,
                 .detail = authorization_mode_names),
        HONOURED("authorization.webhook.cacheAuthorizedTTL", "authorization-webhook-cache-authorized-ttl",
                 TEXT, parse_lifetime, config.server.allowed_ttl),
        HONOURED("authorization.webhook.cacheUnauthorizedTTL", "authorization-webhook-cache-unauthorized-ttl",
                 TEXT, parse_lifetime, config.server.denied_ttl),
        HONOURED("tlsCertFile", "tls-cert-file", TEXT, parse_path, config.server.certificate_file),
        HONOURED("tlsPrivateKeyFile", "tls-private-key-file", TEXT, parse_path, config.server.key_file),
        HONOURED("tlsMinVersion", "tls-min-version", TEXT, parse_tls_version, config.server.needs_tls13),
        HONOURED_LIST("tlsCipherSuites", "tls-cipher-suites", LIST, parse_cipher_suite,
                      config.server.cipher_suites),
        HONOURED("serverTLSBootstrap", "rotate-server-certificates", BOOL, parse_bool,
                 config.server.server_tls_bootstrap),
        HONOURED("rotateCertificates", "rotate-certificates", BOOL, parse_bool,
                 config.server.rotate_certificates),

        /* keelet's own */
        HONOURED("keelet.disabledHooks", NULL, LIST, parse_attach_points, config.eviction.disabled_hooks),
        HONOURED("keelet.evictionRanking", NULL, TEXT, parse_enum, config.eviction.ranking,
                 .detail = ranking_kind_names),
        HONOURED("keelet.imagePullProgressTimeout", NULL, TEXT, parse_duration, config.pull_progress_timeout),
        HONOURED("keelet.parallelStarts", NULL, INTEGER, parse_count, config.parallel_starts, FROM(1)),
        HONOURED("keelet.policyDirectory", NULL, TEXT, parse_path, config.policy_dir),
        HONOURED("keelet.protectRequests", NULL, BOOL, parse_bool, config.memory.protects_requests),
        HONOURED("keelet.runtimeHandlerTimeout", NULL, TEXT, parse_duration, config.runtime_handler_timeout),
        HONOURED("keelet.sensor", NULL, TEXT, parse_enum, config.eviction.sensor, .detail = sensor_kind_names),
        HONOURED("keelet.serviceCIDR", NULL, TEXT, parse_service_range, config.service_range),
        HONOURED("keelet.socketGroup", NULL, TEXT, parse_string, config.socket_group),
        HONOURED("keelet.squeeze", NULL, TEXT, parse_squeeze, config.eviction.squeeze,
                 .detail = squeeze_mode_names),

        /* Each gives what would be lost, and then the values that ask for nothing. */
        REFUSED("qosReserved", "qos-reserved", MAP, "pods would lose the memory that is kept for their class"),
        REFUSED("cpuCFSQuotaPeriod", "cpu-cfs-quota-period", TEXT, "pods would be throttled in other periods",
                { "100ms" }),
        REFUSED("cgroupsPerQOS", "cgroups-per-qos", BOOL, "running pods would be moved into new cgroups",
                { "true" }),
        REFUSED("tlsCurvePreferences", NULL, LIST, "clients would be offered other curves"),
        REFUSED("runOnce", "runonce", BOOL, "keelet would go on running", { "false" }),
        REFUSED(NULL, "register-schedulable", BOOL, "pods would be scheduled to the node", { "true" }),
        REFUSED(NULL, "keep-terminated-pod-volumes", BOOL, "finished pods would lose their volumes",
                { "false" }),

        /* The manual gives the reason for each. */
        IGNORED("apiVersion", NULL, TEXT),
        IGNORED("kind", NULL, TEXT),
        IGNORED("syncFrequency", "sync-frequency", TEXT),
        IGNORED("fileCheckFrequency", "file-check-frequency", TEXT),
        IGNORED("nodeStatusUpdateFrequency", "node-status-update-frequency", TEXT),
        IGNORED("nodeStatusReportFrequency", NULL, TEXT),
        IGNORED("volumeStatsAggPeriod", "volume-stats-agg-period", TEXT),
        IGNORED("configMapAndSecretChangeDetectionStrategy", NULL, TEXT),
        IGNORED("kernelMemcgNotification", "kernel-memcg-notification", BOOL),
        IGNORED("kubeAPIQPS", "kube-api-qps", TEXT),
        IGNORED("kubeAPIBurst", "kube-api-burst", TEXT),
        IGNORED("contentType", "kube-api-content-type", TEXT),
        IGNORED("eventRecordQPS", "event-qps", TEXT),
        IGNORED("eventBurst", "event-burst", TEXT),
        IGNORED("registryPullQPS", "registry-qps", TEXT),
        IGNORED("registryBurst", "registry-burst", TEXT),
        IGNORED("containerLogMaxWorkers", NULL, TEXT),
        IGNORED("containerLogMonitorInterval", NULL, TEXT),
        IGNORED(NULL, "maximum-dead-containers", TEXT),
        IGNORED(NULL, "maximum-dead-containers-per-container", TEXT),
        IGNORED(NULL, "minimum-container-ttl-duration", TEXT),
        IGNORED("kubeletCgroups", "kubelet-cgroups", TEXT),
        IGNORED("systemCgroups", "system-cgroups", TEXT),
        IGNORED(NULL, "runtime-cgroups", TEXT),
        IGNORED("oomScoreAdj", "oom-score-adj", TEXT),
        IGNORED("maxOpenFiles", "max-open-files", TEXT),
        IGNORED(NULL, "lock-file", TEXT),
        IGNORED(NULL, "exit-on-lock-contention", BOOL),
        IGNORED("failCgroupV1", "fail-cgroupv1", BOOL),
        IGNORED("hairpinMode", "hairpin-mode", TEXT),
        IGNORED("makeIPTablesUtilChains", "make-iptables-util-chains", BOOL),
        IGNORED("iptablesMasqueradeBit", "iptables-masquerade-bit", TEXT),
        IGNORED("iptablesDropBit", "iptables-drop-bit", TEXT),
        IGNORED(NULL, "pod-infra-container-image", TEXT),
        IGNORED("streamingConnectionIdleTimeout", "streaming-connection-idle-timeout", TEXT),
        IGNORED("cpuManagerReconcilePeriod", "cpu-manager-reconcile-period", TEXT),
        IGNORED("volumePluginDir", "volume-plugin-dir", TEXT),
        IGNORED("enableControllerAttachDetach", "enable-controller-attach-detach", BOOL),
        IGNORED(NULL, "experimental-mounter-path", TEXT),
        IGNORED(NULL, "cloud-config", TEXT),
        IGNORED("enableProfilingHandler", NULL, TEXT),
        IGNORED("enableContentionProfiling", "contention-profiling", BOOL),
        IGNORED("enableDebugFlagsHandler", NULL, TEXT),
        IGNORED("enableSystemLogHandler", NULL, TEXT),
        IGNORED("enableSystemLogQuery", NULL, TEXT),
        IGNORED("showHiddenMetricsForVersion", NULL, TEXT),
        IGNORED("tracing", NULL, TEXT),
        IGNORED("logging.format", "logging-format", TEXT),
        IGNORED("logging.flushFrequency", "log-flush-frequency", TEXT),
        IGNORED("logging.vmodule", "vmodule", TEXT),
        IGNORED("logging.options", NULL, TEXT),
        IGNORED(NULL, "log-json-info-buffer-size", TEXT),
        IGNORED(NULL, "log-json-split-stream", BOOL),
        IGNORED(NULL, "log-text-info-buffer-size", TEXT),
        IGNORED(NULL, "log-text-split-stream", BOOL),
        IGNORED(NULL, "application-metrics-count-limit", TEXT),
        IGNORED(NULL, "boot-id-file", TEXT),
        IGNORED(NULL, "container-hints", TEXT),
        IGNORED(NULL, "containerd", TEXT),
        IGNORED(NULL, "containerd-namespace", TEXT),
        IGNORED(NULL, "enable-load-reader", BOOL),
        IGNORED(NULL, "event-storage-age-limit", TEXT),
        IGNORED(NULL, "event-storage-event-limit", TEXT),
        IGNORED(NULL, "global-housekeeping-interval", TEXT),
        IGNORED(NULL, "housekeeping-interval", TEXT),
        IGNORED(NULL, "log-cadvisor-usage", BOOL),
        IGNORED(NULL, "machine-id-file", TEXT),
        IGNORED(NULL, "storage-driver-buffer-duration", TEXT),
        IGNORED(NULL, "storage-driver-db", TEXT),
        IGNORED(NULL, "storage-driver-host", TEXT),
        IGNORED(NULL, "storage-driver-password", TEXT),
        IGNORED(NULL, "storage-driver-secure", BOOL),
        IGNORED(NULL, "storage-driver-table", TEXT),
        IGNORED(NULL, "storage-driver-user", TEXT),
};
/* clang-format on */

const SettingList all_settings = { settings, ELEMENTSOF(settings) };

SettingSupport setting_support(const Setting *setting) {
        if (setting->field.parse == parse_refused_setting)
                return SUPPORT_REFUSED;
        return setting->field.parse == parse_ignored ? SUPPORT_IGNORED : SUPPORT_HONOURED;
}

const Setting *setting_for_flag(const char *flag) {
        FOREACH_ITEM(setting, all_settings)
                if (streq(setting->flag, flag))
                        return setting;
        return NULL;
}

/* The table of the object whose members' paths start with the prefix. */
static const Field *fields_below(Arena *arena, const char *prefix) {
        size_t count = 0;
        Field *fields;

        FOREACH_ITEM(setting, all_settings)
                count += setting->field.name && startswith(setting->field.name, prefix);
        fields = arena_new(arena, Field, count + 1);

        FOREACH_ITEM(setting, all_settings) {
                const char *rest = setting->field.name ? startswith(setting->field.name, prefix) : NULL;
                const char *name = rest ? arena_printf(arena, "%.*s", (int) strcspn(rest, "."), rest) : NULL;
                Field *field = fields;

                if (!name || !fields)
                        continue;
                while (field->name && !streq(field->name, name))
                        field++;
                if (streq(name, rest))
                        *field = setting->field;
                else if (!field->name)
                        *field = (Field) FIELD_INLINE(name, fields_below(arena, AT("%s%s.", prefix, name)));
                field->name = name;
        }
        return arena->exhausted ? NULL : fields;
}

const Field *settings_to_fields(Arena *arena) {
        return fields_below(arena, "");
}
