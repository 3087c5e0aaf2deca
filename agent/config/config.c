/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/config.h"
#include "base/id-range.h"

const char *const cgroup_driver_names[] = { "", "systemd", "cgroupfs", NULL };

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
                        .status_max_images = 50,
                        .static_pod_url_period = 20 * USEC_PER_SEC,
                        .max_restart_period = 5 * USEC_PER_MINUTE,
                        .ids_per_pod = ID_RANGE_UNIT,
                        .resolv_conf = DEFAULT_RESOLV_CONF,
                        .service_range = { 0x0a600000, 16 }, /* 10.96.0.0/16 */
                        .enforce_allocatable = true,
                        .cpu_quota = true,
                        .pod_pids_limit = -1,
                        .eviction = eviction_config_defaults(),
                        .memory = { .protects_requests = true, .throttling_factor = 0.9 },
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

const char *endpoint_socket_path(const char *endpoint) {
        const char *path = startswith(endpoint, "unix://") ?: endpoint;

        return path[0] == '/' ? path : NULL;
}
