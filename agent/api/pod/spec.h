/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A v1 Pod, decoded, defaulted and valid. It is shared by reference, and never changes once shared. */
#pragma once

#include "api/metadata.h"
#include "api/placement.h"
#include "api/pod/content.h"
#include "api/pod/dns.h"
#include "api/pod/handler.h"
#include "api/pod/scsi.h"
#include "api/service-spec.h"
#include "base/text-map.h"

#define ANNOTATION_SOURCE "kubernetes.io/config.source"
#define ANNOTATION_HASH "kubernetes.io/config.hash"
#define ANNOTATION_MIRROR "kubernetes.io/config.mirror"
#define ANNOTATION_FILE "keelet/file"
#define ANNOTATION_WORKLOAD "keelet/workload"           /* origin.workload */
#define ANNOTATION_MANIFEST_HASH "keelet/manifest-hash" /* of a mirror pod: its static pod's origin.hash */

typedef enum ContainerKind {
        CONTAINER_REGULAR,
        CONTAINER_INIT,
        CONTAINER_SIDECAR, /* an init container with restartPolicy Always */
        CONTAINER_EPHEMERAL,
} ContainerKind;

typedef enum RestartPolicy {
        RESTART_ALWAYS,
        RESTART_ON_FAILURE,
        RESTART_NEVER,
} RestartPolicy;
extern const char *const restart_policy_names[];

typedef enum RestartAction {
        RESTART_ACTION_NONE,
        RESTART_ACTION_CONTAINER,
        RESTART_ACTION_ALL_CONTAINERS,
} RestartAction;

/* An entry of a container's restartPolicyRules. */
typedef struct RestartRule {
        RestartAction action;
        bool is_negated; /* the operator is NotIn */
        ARRAY(int64_t) exit_codes;
} RestartRule;

typedef enum PullPolicy {
        PULL_UNSET, /* replaced by defaulting */
        PULL_ALWAYS,
        PULL_IF_NOT_PRESENT,
        PULL_NEVER,
} PullPolicy;
extern const char *const pull_policy_names[];

typedef enum PreemptionPolicy {
        PREEMPT_UNSET,
        PREEMPT_LOWER_PRIORITY,
        PREEMPT_NEVER,
} PreemptionPolicy;
extern const char *const preemption_policy_names[];

typedef enum Propagation {
        PROPAGATION_NONE,
        PROPAGATION_HOST_TO_CONTAINER,
        PROPAGATION_BIDIRECTIONAL,
} Propagation;

typedef enum RecursiveReadOnly {
        RECURSIVE_DISABLED,
        RECURSIVE_IF_POSSIBLE,
        RECURSIVE_ENABLED,
} RecursiveReadOnly;

typedef enum ProfileType {
        PROFILE_UNSET,
        PROFILE_RUNTIME_DEFAULT,
        PROFILE_UNCONFINED,
        PROFILE_LOCALHOST,
} ProfileType;

typedef enum VolumeType {
        VOLUME_EMPTY_DIR,
        VOLUME_HOST_PATH,
        VOLUME_CONFIG_MAP,
        VOLUME_SECRET,
        VOLUME_DOWNWARD_API,
        VOLUME_PROJECTED,
        VOLUME_IMAGE,
        VOLUME_NFS,
        VOLUME_SCSI, /* iscsi or fc */
        VOLUME_CLAIM,
        VOLUME_CSI,         /* inline, and deleted with the pod */
        VOLUME_UNSUPPORTED, /* the pod has a refusal */
} VolumeType;

typedef enum HostPathType {
        HOST_PATH_UNCHECKED,
        HOST_PATH_DIRECTORY_OR_CREATE,
        HOST_PATH_DIRECTORY,
        HOST_PATH_FILE_OR_CREATE,
        HOST_PATH_FILE,
        HOST_PATH_SOCKET,
        HOST_PATH_CHAR_DEVICE,
        HOST_PATH_BLOCK_DEVICE,
} HostPathType;
extern const char *const host_path_type_names[];

/* In the order of CRI's enum Signal. */
extern const char *const stop_signal_names[];

typedef struct Port {
        int64_t container_port, host_port;
        const char *name, *host_ip;
        Protocol protocol;
} Port;

typedef struct VolumeMount {
        const char *name, *path;
        const char *sub_path, *sub_path_expression; /* at most one */
        bool read_only;
        RecursiveReadOnly recursive_read_only;
        Propagation propagation;
} VolumeMount;

typedef struct VolumeDevice {
        const char *name, *path;
} VolumeDevice;

typedef struct Volume {
        const char *name;
        VolumeType type;
        unsigned n_sources;

        const char *medium; /* NULL, "Memory", "HugePages" or "HugePages-SIZE" */
        Quantity size_limit;

        const char *host_path;
        HostPathType host_path_type;

        ARRAY(Projection) projections;
        OptionalInt default_mode;

        const char *image;
        PullPolicy pull_policy;

        const char *nfs_server, *nfs_path;
        const char *csi_driver, *csi_fs_type, *csi_secret_name;
        StringMap csi_attributes;
        const ScsiSource *scsi;
        const char *claim_name;
        bool is_ephemeral; /* the claim was made for this pod, which must own it */
        bool read_only;    /* of an NFS volume, a CSI volume or a claim */
} Volume;

/* For seccomp or AppArmor. */
typedef struct Profile {
        ProfileType type;
        const char *localhost_profile;
} Profile;

typedef struct SeLinux {
        bool set;
        const char *user, *role, *type, *level;
} SeLinux;

/* What a pod's securityContext sets for all its containers, and each container's may override. */
typedef struct SharedSecurity {
        OptionalInt run_as_user, run_as_group;
        OptionalBool run_as_non_root;
        Profile seccomp, apparmor; /* a container's AppArmor annotation is folded into its own */
        SeLinux selinux;
} SharedSecurity;

/* An entry of a pod's resourceClaims. Exactly one of claim_name and template_name is set, except in the
 * entry that keelet adds for status.extendedResourceClaimStatus. */
typedef struct PodResourceClaim {
        const char *name, *claim_name, *template_name;
} PodResourceClaim;

/* An entry of a container's resources.claims. Without a request, it means all of the claim's devices. */
typedef struct ContainerResourceClaim {
        const char *name, *request;
        const char *resource; /* the extended resource for which the scheduler made the claim; else NULL */
} ContainerResourceClaim;

typedef struct ContainerSpec {
        const char *name, *image, *working_dir;
        const char *restart_policy; /* as written; see container_restart_policy() */
        ARRAY(RestartRule) restart_rules;
        ContainerKind kind;
        PullPolicy pull_policy;
        StringList command, args;
        ARRAY(EnvVar) env;
        ARRAY(EnvSource) env_sources;
        ARRAY(Port) ports;
        ARRAY(VolumeMount) mounts;
        ARRAY(VolumeDevice) devices;
        Resources resources;
        ARRAY(ContainerResourceClaim) claims;
        bool restarts_for_cpu, restarts_for_memory; /* resizePolicy is RestartContainer */
        bool has_stdin, stdin_once, tty;
        const char *target_name; /* whose processes an ephemeral container sees */

        ProbeSpec probes[PROBE_KIND_COUNT];
        Handler post_start, pre_stop;
        int stop_signal;          /* an index into stop_signal_names; 0 for the image's own */
        const char *message_path; /* of the termination message */
        bool message_from_logs;

        SharedSecurity security;
        StringList add_capabilities, drop_capabilities;
        OptionalBool allow_privilege_escalation;
        bool privileged, read_only_root, unmasked_proc;
} ContainerSpec;

typedef ARRAY(ContainerSpec) ContainerList;

/* Where a static pod came from. */
typedef struct PodOrigin {
        const char *file;         /* or staticPodURL, without its secrets */
        const char *written_name; /* metadata.name, before the node's name was added */
        const char *hash;         /* of the content, file and node name; the default UID of a new pod */
        const char *spec_hash;    /* of the content that cannot change in a running pod; may be NULL */
        const char *workload;     /* "KIND/NAME" of the object whose controller made the pod; else NULL */
} PodOrigin;

typedef struct PodSpec {
        unsigned n_ref;
        Arena arena;
        const char *json; /* the object as written */

        Metadata metadata;
        PodOrigin origin;
        bool assigned;                /* the pod is from an API server, and so has no origin */
        const char *status_qos_class; /* the API server's status.qosClass */

        ContainerList containers;                          /* init containers, then regular ones */
        ContainerList init_containers, regular_containers; /* the two parts of "containers" */
        ContainerList ephemeral_containers;                /* these do not count towards resources */
        ContainerList all_containers;                      /* containers, then the ephemeral ones */
        ARRAY(Volume) volumes;

        Resources resources;
        ResourceList overhead;
        ARRAY(PodResourceClaim) claims;
        const char *runtime_class_name, *runtime_handler;
        const char *priority_class_name;
        OptionalInt priority;
        PreemptionPolicy preemption_policy;
        RestartPolicy restart_policy;

        const char *service_account;
        OptionalBool service_links;
        ARRAY(ObjectRef) pull_secrets;

        const char *node_name, *os_name;
        Placement placement;
        PodDns dns;
        int64_t grace_seconds;
        OptionalInt deadline_seconds;
        StringList readiness_gates;
        bool host_network, host_pid, host_ipc, share_process_namespace;
        OptionalBool host_users;
        SharedSecurity security;
        ARRAY(int64_t) supplemental_groups;
        OptionalInt fs_group;
        bool fs_group_on_root_mismatch;
        bool strict_groups; /* the groups that the image gives its user are left out */
        StringMap sysctls;  /* names always use dots as separators */

        StringList warnings;
        const char *refusal; /* why the pod must not run; NULL if it may */
} PodSpec;

typedef ARRAY(PodSpec *) PodSpecList;

/* Decodes a pod from a file, and adds any errors, refusals and warnings to problems. Returns NULL if the
 * object is not a valid Pod. What an API server adds to a stored pod is dropped, so that the output of
 * "kubectl get -o yaml" works as a manifest. */
PodSpec *pod_spec_decode(const json_t *object, Problems *problems);

/* Decodes a pod from an API server, which may know more fields and allow more values than keelet does. What
 * would be an error in a file becomes the pod's refusal. Returns NULL if the pod has no usable name or UID,
 * or when out of memory. */
PodSpec *pod_spec_decode_assigned(const json_t *object);

/* An empty pod with one reference. */
PodSpec *pod_spec_new(void);
PodSpec *pod_spec_ref(PodSpec *spec);
PodSpec *pod_spec_unref(PodSpec *spec);
DEFINE_CLEANUP(PodSpec *, pod_spec_unref)

/* Adds a reference to the spec. */
int pod_spec_list_add(PodSpecList *list, PodSpec *spec);
void pod_spec_list_done(PodSpecList *list);

/* Decodes what pod_spec_to_json() returned for a pod from a file. */
PodSpec *pod_spec_decode_stored(const json_t *object, Problems *problems);
/* Likewise for a pod that a workload's controller has made. Its owner and its creation time are kept. */
PodSpec *pod_spec_decode_controlled(const json_t *object, Problems *problems);

/* Returns a copy that is not shared yet, and so may be changed. The copy lacks the runtime handler and the
 * refusals that admission added. */
PodSpec *pod_spec_copy(const PodSpec *spec);

/* Returns the spec for a running assigned pod after an update: a copy of "latest" with the runtime handler
 * of "admitted". With keep_resources, the pod and the containers that both have also keep the resources of
 * "admitted". The copy is not shared yet. Returns NULL when out of memory. */
PodSpec *pod_spec_revise(const PodSpec *latest, const PodSpec *admitted, bool keep_resources);

/* Whether the two have the same requests and limits, for the pod and for each container. */
bool pod_specs_same_resources(const PodSpec *a, const PodSpec *b);

/* The container's fieldPath in an Event: "spec.containers{NAME}". */
FieldPath container_event_path(const ContainerSpec *container);

/* Gives a pod from a file its name on this node, its UID and its origin. */
int pod_spec_make_static(PodSpec *spec, const char *file, const char *node_name);
int pod_spec_set_origin(PodSpec *spec, const PodOrigin *origin);
/* Whether a PodOrigin's file, which may be NULL, is a URL. */
bool origin_is_url(const char *file);
/* The value of ANNOTATION_SOURCE: "api", "file" or "http". */
const char *pod_config_source(const PodSpec *spec);

/* Whether two versions of a static pod differ in nothing that needs a new pod. Both must have had the same
 * defaults applied. */
bool pod_specs_equivalent(const PodSpec *a, const PodSpec *b);

/* Whether the second version differs only in what an API server would let change in a running pod: the
 * amounts of CPU and memory of containers and sidecars, within the same QoS class. */
bool pod_edit_is_resize(const PodSpec *before, const PodSpec *after);

/* A copy of an admitted static pod with this UID, and with the name, labels, annotations and origin of a
 * later version. The copy is not shared yet. NULL when out of memory. */
PodSpec *pod_spec_with_metadata(const PodSpec *admitted, const PodSpec *later, const char *uid);

/* Adds the warnings and refusals among problems to the pod's own. */
void pod_spec_add_problems(PodSpec *spec, const Problems *problems);

/* The object as written, with its identity, defaults and resolved classes filled in. Its status is gone,
 * but for an assigned pod's qosClass and extendedResourceClaimStatus. */
json_t *pod_spec_to_json(const PodSpec *spec);

/* One of the pod's containers as written. NULL when out of memory. */
json_t *container_spec_json(const PodSpec *spec, const ContainerSpec *container);

/* An index that finds conflicting pods: those with the same name, the same UID, or the same name in their
 * manifests. pod_index_add() stores the value under all three keys, and pod_index_find() returns the value
 * of a pod that shares any. */
int pod_index_add(TextMap *index, const PodSpec *spec, const void *value);
void *pod_index_find(const TextMap *index, const PodSpec *spec);

/* A key that is the same for all versions of a static pod, whatever its file and the node are called. */
FieldPath static_pod_key(const PodSpec *spec);

/* The member of the pod's spec that lists containers of this kind, and the container's place in it. */
const char *container_list_field(ContainerKind kind);
size_t container_list_index(const PodSpec *spec, const ContainerSpec *container);
/* "spec.initContainers[1]". */
FieldPath pod_container_path(const PodSpec *spec, const ContainerSpec *container);

/* Validates the overhead of a pod or a RuntimeClass. "path" is its field path. */
void validate_overhead(const ResourceList *overhead, const char *path, Problems *problems);

/* Fills in the pod-level requests and limits that follow from the others. */
void pod_default_resources(PodSpec *spec);

/* Validates requests and limits again, after LimitRanges have added their defaults. */
void pod_validate_final_resources(const PodSpec *spec, Problems *problems);

/* Whether the container uses a ResourceClaim, or has a limit on an extended resource. */
bool container_asks_for_devices(const ContainerSpec *container);
bool pod_asks_for_devices(const PodSpec *spec);
/* Whether the scheduler has met the pod's requests for an extended resource with a ResourceClaim. */
bool pod_claims_extended_resource(const PodSpec *spec, const char *resource);

/* Searches init, regular and ephemeral containers. */
const ContainerSpec *pod_spec_find_container(const PodSpec *spec, const char *name);
const Volume *pod_find_volume(const PodSpec *spec, const char *name);

bool pod_has_empty_dir(const PodSpec *spec);

static inline bool pod_has_user_namespace(const PodSpec *spec) {
        return spec->host_users.set && !spec->host_users.value;
}

static inline bool volume_is_in_memory(const Volume *volume) {
        return volume->type == VOLUME_EMPTY_DIR && streq(volume->medium, "Memory");
}

/* Whether keelet writes the volume's files: configMap, secret, downwardAPI and projected. */
static inline bool volume_has_content(const Volume *volume) {
        return volume->type >= VOLUME_CONFIG_MAP && volume->type <= VOLUME_PROJECTED;
}
