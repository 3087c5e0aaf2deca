/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon's settings: a KubeletConfiguration, with keelet's own under "keelet". */
#pragma once

#include "model/eviction-config.h"
#include "model/placement.h"

#define DEFAULT_MANIFEST_DIR "/etc/kubernetes/manifests"
#define DEFAULT_POLICY_DIR "/etc/keelet/policy.d"
#define DEFAULT_RESOLV_CONF "/etc/resolv.conf"

typedef enum CgroupDriver {
        CGROUP_DRIVER_UNKNOWN,
        CGROUP_DRIVER_SYSTEMD,
        CGROUP_DRIVER_CGROUPFS,
} CgroupDriver;
extern const char *const cgroup_driver_names[];

typedef struct Config {
        Arena arena;
        EvictionConfig eviction;

        const char *static_pod_path; /* NULL for none */
        const char *policy_dir, *root_dir, *pod_logs_dir;
        const char *runtime_endpoint;    /* NULL to look for one */
        const char *node_name, *node_ip; /* NULL to find out */
        const char *socket_group;

        const char *kubeconfig; /* NULL for a node without a cluster */
        StringMap node_labels;
        TaintList taints;
        int64_t max_pods, lease_seconds;

        StringList cluster_dns;
        const char *cluster_domain, *resolv_conf; /* either may be NULL */

        ResourceList kube_reserved, system_reserved;
        CgroupDriver cgroup_driver; /* used when the runtime does not say */
        bool register_node, enforce_allocatable, cpu_quota, single_process_oom_kill;
        int64_t pod_pids_limit;

        usec_t runtime_handler_timeout;
} Config;

/* The defaults. */
Config *config_new(void);
Config *config_free(Config *config);
DEFINE_CLEANUP(Config *, config_free)

/* An ObjectHandler, whose userdata is the Config. After an error, that is only fit to be freed. */
void config_decode(const json_t *object, Problems *problems, void *userdata);

/* The socket of "unix:///PATH" or "/PATH"; NULL for any other endpoint. */
const char *endpoint_socket_path(const char *endpoint);
