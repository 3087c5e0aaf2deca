/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon's settings: a KubeletConfiguration, with keelet's own under "keelet". */
#pragma once

#include "api/placement.h"
#include "api/service-spec.h"
#include "config/eviction.h"
#include "config/feature-gates.h"
#include "config/memory.h"
#include "config/server.h"
#include "config/topology.h"

/* The control plane's tools compare this with their own, so it names the kubelet that keelet follows. */
#define KUBELET_VERSION "v1.34.0+keelet." PACKAGE_VERSION

#define DEFAULT_MANIFEST_DIR "/etc/kubernetes/manifests"
#define DEFAULT_POLICY_DIR "/etc/keelet/policy.d"
#define DEFAULT_RESOLV_CONF "/etc/resolv.conf"
#define DEFAULT_CLUSTER_DOMAIN "cluster.local" /* of the Services on a node without a cluster */

typedef enum CgroupDriver {
        CGROUP_DRIVER_UNKNOWN,
        CGROUP_DRIVER_SYSTEMD,
        CGROUP_DRIVER_CGROUPFS,
} CgroupDriver;
extern const char *const cgroup_driver_names[];

/* An entry of shutdownGracePeriodByPodPriority. Pods from this priority up to that of the next stage get
 * this long to stop. */
typedef struct ShutdownStage {
        int64_t priority, seconds;
} ShutdownStage;

/* --node-ip. An address is NULL if keelet is to find it, as with 0.0.0.0 and ::. */
typedef struct NodeIps {
        const char *primary, *secondary; /* of different families */
        bool is_given, prefers_v6;
} NodeIps;

typedef enum ReservationEnforcement {
        ENFORCE_NOTHING,
        ENFORCE_COMPRESSIBLE, /* only the CPU weight */
        ENFORCE_ALL,
} ReservationEnforcement;

/* systemReserved or kubeReserved, with the cgroup whose processes may be held to it. */
typedef struct Reservation {
        ResourceList amounts;
        const char *cgroup; /* may be NULL, unless something is enforced */
        ReservationEnforcement enforcement;
} Reservation;

/* imagePullCredentialsVerificationPolicy: for which images on the node a pod must show credentials. */
typedef enum PullVerification {
        VERIFY_UNLESS_PRELOADED,
        VERIFY_NEVER,
        VERIFY_UNLESS_ALLOWLISTED,
        VERIFY_ALWAYS,
} PullVerification;
extern const char *const pull_verification_names[];

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the members are grouped by subject */
typedef struct Config {
        Arena arena;
        EvictionConfig eviction;
        MemoryConfig memory;
        ServerConfig server;
        TopologyConfig topology;

        const char *static_pod_path;   /* NULL for none */
        const char *static_pod_url;    /* NULL for none; may hold a password */
        StringList static_pod_headers; /* each "NAME: VALUE"; may hold secrets */
        usec_t static_pod_url_period;
        const char *policy_dir, *root_dir, *pod_logs_dir;
        const char *runtime_endpoint; /* NULL to try the usual sockets */
        const char *node_name;        /* NULL for the host name */
        NodeIps node_ips;
        const char *socket_group;
        int64_t verbosity;

        const char *kubeconfig;           /* NULL for a node without a cluster */
        const char *bootstrap_kubeconfig; /* may be NULL */
        const char *certificate_dir;
        /* A CredentialProviderConfig or a directory of them, and that of their programs. Both or neither. */
        const char *credential_provider_config, *credential_provider_dir;
        StringMap node_labels;
        TaintList taints;
        const char *provider_id; /* may be NULL */
        bool has_cloud_provider; /* --cloud-provider=external */
        int64_t max_pods, lease_seconds;
        int64_t pods_per_core;     /* 0 for no limit */
        int64_t status_max_images; /* -1 for all */

        StringList cluster_dns;
        const char *cluster_domain, *resolv_conf; /* either may be NULL */
        Cidr service_range;

        Reservation kube_reserved, system_reserved;
        const char *cgroup_root;    /* "/NAME/NAME"; NULL for the top of the hierarchy */
        CgroupDriver cgroup_driver; /* used when the runtime does not say */
        bool register_node, enforce_allocatable, cpu_quota, single_process_oom_kill;
        bool allocatable_ignores_eviction, protect_kernel_defaults;
        int64_t pod_pids_limit;

        StringList allowed_sysctls; /* the unsafe ones: names with dots, which may end in "*" */
        bool seccomp_default;
        int64_t ids_per_pod; /* in a user namespace */
        PullVerification pull_verification;
        StringList unverified_images; /* repositories, which may end in a slash and an asterisk */

        usec_t runtime_handler_timeout, runtime_request_timeout, max_restart_period;
        usec_t pull_progress_timeout; /* 0 for none */
        int64_t parallel_starts;      /* 0 to derive it from the number of CPUs */
        int64_t parallel_pulls;       /* 0 if the user set no limit */

        int64_t log_max_bytes, log_max_files;
        int64_t image_high_percent, image_low_percent;
        usec_t image_maximum_age; /* 0 for none */

        ARRAY(ShutdownStage) shutdown_stages; /* lowest priority first; empty if graceful shutdown is off */
} Config;

/* Returns the default configuration, or NULL when out of memory. */
Config *config_new(void);
Config *config_free(Config *config);
DEFINE_CLEANUP(Config *, config_free)

/* The settings in force, as a KubeletConfiguration. NULL when out of memory. */
json_t *config_to_json(const Config *config);

#define CONTAINERD_SOCKET "/run/containerd/containerd.sock"

/* The socket of "unix:///PATH" or "/PATH"; NULL for any other endpoint. */
const char *endpoint_socket_path(const char *endpoint);
