/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri-config/config.h"

#include <inttypes.h>

#include "api/pod/environment.h"
#include "api/pod/resources.h"
#include "base/text.h"
#include "cri-config/dns.h"
#include "cri-config/security.h"
#include "logs/termination-message.h"
#include "node/dns.h"

/* These functions carry on when memory runs out, and the exported ones check the arena at their end. */

static Cri__LinuxContainerResources linux_resources(int64_t cpu_shares, int64_t cpu_quota_usec,
                                                    int64_t memory_bytes) {
        Cri__LinuxContainerResources resources = CRI__LINUX_CONTAINER_RESOURCES__INIT;

        /* To the runtime, 0 means "leave unset". */
        resources.cpu_shares = cpu_shares;
        resources.cpu_period = CPU_PERIOD_USEC;
        resources.cpu_quota = cpu_quota_usec == UNLIMITED ? 0 : cpu_quota_usec;
        resources.memory_limit_in_bytes = memory_bytes == UNLIMITED ? 0 : memory_bytes;
        return resources;
}

/* Runtimes that boot a virtual machine size it from these. */
static Cri__LinuxContainerResources *sandbox_resources(Arena *arena, Quantity cpu_request,
                                                       Quantity cpu_limit, Quantity memory_limit) {
        Cri__LinuxContainerResources resources = linux_resources(
                cpu_shares_from_millis(quantity_to_millis(cpu_request)),
                cpu_quota_from_millis(quantity_to_millis(cpu_limit)), quantity_to_units(memory_limit));

        return protobuf_copy(arena, &resources);
}

static CriMap map_from(Arena *arena, const StringMap *pairs) {
        CriMap map = { .arena = arena };

        FOREACH_ITEM(pair, *pairs)
                cri_map_set(&map, pair->key, pair->value);
        return map;
}

static Cri__LinuxPodSandboxConfig *linux_sandbox_config(Arena *arena, const Node *node,
                                                        const PodRecord *record) {
        Cri__LinuxPodSandboxConfig config = CRI__LINUX_POD_SANDBOX_CONFIG__INIT;
        const PodSpec *spec = record->spec;
        Quantity cpu_overhead = resource_get(&spec->overhead, RESOURCE_CPU);
        CriMap sysctls = map_from(arena, &spec->sysctls);

        config.cgroup_parent = protobuf_string(record->cgroup.text);
        config.sysctls = sysctls.pairs;
        config.n_sysctls = sysctls.count;
        config.security_context = cri_sandbox_security(arena, record);
        config.resources = sandbox_resources(arena, pod_effective(spec, BOUND_REQUEST, RESOURCE_CPU),
                                             pod_has_exclusive_cpus(spec, &node->config->topology.policies)
                                                     ? (Quantity){}
                                                     : pod_effective(spec, BOUND_LIMIT, RESOURCE_CPU),
                                             pod_effective(spec, BOUND_LIMIT, RESOURCE_MEMORY));
        if (spec->overhead.count > 0)
                config.overhead = sandbox_resources(arena, cpu_overhead, cpu_overhead,
                                                    resource_get(&spec->overhead, RESOURCE_MEMORY));
        return protobuf_copy(arena, &config);
}

static void add_ports(Arena *arena, const PodSpec *spec, Cri__PodSandboxConfig *config) {
        static const Cri__Protocol protocols[] = {
                [PROTOCOL_TCP] = CRI__PROTOCOL__TCP,
                [PROTOCOL_UDP] = CRI__PROTOCOL__UDP,
                [PROTOCOL_SCTP] = CRI__PROTOCOL__SCTP,
        };
        size_t count = 0;

        FOREACH_ITEM(container, spec->containers)
                count += container->ports.count;
        config->port_mappings = arena_new(arena, Cri__PortMapping *, count);

        FOREACH_ITEM(container, spec->containers)
                FOREACH_ITEM(port, container->ports) {
                        Cri__PortMapping mapping = CRI__PORT_MAPPING__INIT;

                        mapping.protocol = protocols[port->protocol];
                        mapping.container_port = (int32_t) port->container_port;
                        mapping.host_port = (int32_t) port->host_port;
                        mapping.host_ip = protobuf_string(port->host_ip);
                        if (config->port_mappings && container->kind != CONTAINER_INIT)
                                config->port_mappings[config->n_port_mappings++] =
                                        protobuf_copy(arena, &mapping);
                }
}

/* Set last, so that a pod's own labels cannot make it pass for another. */
static void add_identity(CriMap *labels, const Metadata *metadata) {
        cri_map_set(labels, LABEL_POD_NAME, metadata->name);
        cri_map_set(labels, LABEL_POD_NAMESPACE, metadata->namespace);
        cri_map_set(labels, LABEL_POD_UID, metadata->uid);
}

/* While shims are shared, a pod's own shim group is dropped, or the pod could join the shim of another
 * namespace. containerd reads the group again for each container, so this holds whichever handler the pod's
 * next sandbox would get. */
static CriMap sandbox_annotations(Arena *arena, const PodSpec *spec, SmallNodeState state) {
        CriMap map = { .arena = arena };

        FOREACH_ITEM(pair, spec->metadata.annotations)
                if (state == SMALL_NODE_OFF || !streq(pair->key, ANNOTATION_SHIM_GROUP))
                        cri_map_set(&map, pair->key, pair->value);
        if (streq(pod_runtime_handler(spec, state), SMALL_NODE_HANDLER))
                cri_map_set(&map, ANNOTATION_SHIM_GROUP, spec->metadata.namespace);
        return map;
}

Cri__PodSandboxConfig *cri_sandbox_config(Arena *arena, const Node *node, const Runtime *runtime,
                                          const PodRecord *record, uint32_t attempt) {
        Cri__PodSandboxMetadata identity = CRI__POD_SANDBOX_METADATA__INIT;
        Cri__PodSandboxConfig config = CRI__POD_SANDBOX_CONFIG__INIT, *kept;
        const Metadata *metadata = &record->spec->metadata;
        CriMap labels = map_from(arena, &metadata->labels),
               annotations = sandbox_annotations(arena, record->spec, runtime->small_node);
        const char *hostname = NULL;
        Error error;

        identity.name = protobuf_string(metadata->name);
        identity.namespace_ = protobuf_string(metadata->namespace);
        identity.uid = protobuf_string(metadata->uid);
        identity.attempt = attempt;
        config.metadata = protobuf_copy(arena, &identity);

        add_identity(&labels, metadata);
        cri_map_set(&annotations, ANNOTATION_SOURCE, pod_config_source(record->spec));
        cri_map_set(&annotations, "kubernetes.io/config.seen",
                    arena_strdup(arena, timestamp_format(record->start_time).text));
        config.labels = labels.pairs;
        config.n_labels = labels.count;
        config.annotations = annotations.pairs;
        config.n_annotations = annotations.count;

        config.log_directory = record->log_directory;
        config.linux = linux_sandbox_config(arena, node, record);
        if (!record->spec->host_network)
                (void) pod_kernel_hostname(arena, record->spec,
                                           pod_cluster_domain(node->config, record->spec), &hostname,
                                           &error);
        config.hostname = protobuf_string(hostname);
        add_ports(arena, record->spec, &config);

        kept = protobuf_copy(arena, &config);
        return arena->exhausted ? NULL : kept;
}

static void set_unified_bytes(CriMap *unified, const char *file, int64_t bytes) {
        cri_map_set(unified, file, arena_printf(unified->arena, "%" PRIi64, bytes));
}

static CriMap unified_resources(Arena *arena, const Node *node, const PodRecord *record,
                                const ContainerSpec *spec) {
        const Config *config = node->config;
        MemoryProtection protection = container_protection(record->spec, spec, &config->memory);
        int64_t high = container_memory_high(spec, &config->memory,
                                             node_allocatable(config, node->machine).memory_bytes,
                                             sysconf(_SC_PAGESIZE));
        CriMap unified = { .arena = arena };

        if (!config->single_process_oom_kill)
                cri_map_set(&unified, "memory.oom.group", "1");
        if (cgroup_has_file(&record->cgroup, "memory.swap.max"))
                set_unified_bytes(&unified, "memory.swap.max",
                                  container_swap_max(record->spec, spec, config, node->machine));
        if (protection.min_bytes > 0)
                set_unified_bytes(&unified, "memory.min", protection.min_bytes);
        if (protection.low_bytes > 0)
                set_unified_bytes(&unified, "memory.low", protection.low_bytes);
        if (high > 0)
                set_unified_bytes(&unified, "memory.high", high);
        return unified;
}

Cri__LinuxContainerResources *cri_container_resources(Arena *arena, const Node *node,
                                                      const PodRecord *record, const ContainerSpec *spec,
                                                      const ContainerResources *wanted) {
        CgroupLimits limits = container_limits(record->spec, spec, node->config, node->machine);
        Cri__LinuxContainerResources resources =
                linux_resources(wanted->cpu_shares, wanted->cpu_quota_usec, wanted->memory_bytes);
        CriMap unified = unified_resources(arena, node, record, spec);

        /* Always sent, so a container never keeps the score of whatever started it. */
        resources.oom_score_adj = container_oom_score_adj(record->spec, spec, node->machine->memory_bytes);

        resources.hugepage_limits = arena_new(arena, Cri__HugepageLimit *, limits.n_hugetlb);
        for (size_t i = 0; resources.hugepage_limits && i < limits.n_hugetlb; i++) {
                Cri__HugepageLimit limit = CRI__HUGEPAGE_LIMIT__INIT;

                limit.page_size = arena_strdup(arena, hugetlb_size_name(limits.hugetlb[i].page_bytes).text);
                limit.limit = (uint64_t) limits.hugetlb[i].max_bytes;
                resources.hugepage_limits[resources.n_hugepage_limits++] = protobuf_copy(arena, &limit);
        }

        resources.unified = unified.pairs;
        resources.n_unified = unified.count;
        return protobuf_copy(arena, &resources);
}

static void add_own_file(Arena *arena, const char *host_path, const char *container_path,
                         Cri__ContainerConfig *config) {
        Cri__Mount mount = CRI__MOUNT__INIT;

        mount.container_path = protobuf_string(container_path);
        mount.host_path = arena_strdup(arena, strempty(host_path));
        mount.selinux_relabel = true;
        arena->exhausted = arena->exhausted || !host_path;
        if (!arena->exhausted)
                config->mounts[config->n_mounts++] = protobuf_copy(arena, &mount);
}

static void add_mounts(Arena *arena, const ContainerRequest *request, Cri__ContainerConfig *config) {
        const ContainerSpec *spec = request->container->spec;
        const PodRecord *record = request->pod->record;
        _cleanup_free_ char *termination_message =
                termination_message_path(record, spec->name, request->attempt);

        mount_plan_to_cri(arena, request->mounts, /* spare= */ 2, config);
        if (container_has_managed_hosts(request->pod->state, spec))
                add_own_file(arena, hosts_file_path(arena, record), "/etc/hosts", config);
        add_own_file(arena, termination_message, spec->message_path, config);
}

static int expand_list(Arena *arena, const StringMap *environment, const StringList *list, char ***ret,
                       size_t *ret_count) {
        char **expanded = arena_new(arena, char *, list->count);

        for (size_t i = 0; expanded && i < list->count; i++)
                if (!(expanded[i] = environment_expand(arena, environment, list->items[i])))
                        return arena->exhausted ? -ENOMEM : -E2BIG;

        *ret = expanded;
        *ret_count = list->count;
        return 0;
}

static int add_process(Arena *arena, const ReferencedObjects *objects, const ContainerSpec *spec,
                       Cri__ContainerConfig *config, Error *error) {
        StringMap environment;
        int r = environment_build(arena, objects, spec, &environment, error);

        if (r < 0)
                return r;

        r = expand_list(arena, &environment, &spec->command, &config->command, &config->n_command);
        if (r >= 0)
                r = expand_list(arena, &environment, &spec->args, &config->args, &config->n_args);
        if (r < 0)
                return error_set(error, r, "cannot expand command and args: %m");

        config->envs = arena_new(arena, Cri__KeyValue *, environment.count);
        for (size_t i = 0; config->envs && i < environment.count; i++) {
                Cri__KeyValue pair = CRI__KEY_VALUE__INIT;

                pair.key = protobuf_string(environment.items[i].key);
                pair.value = protobuf_string(environment.items[i].value);
                config->envs[config->n_envs++] = protobuf_copy(arena, &pair);
        }
        config->working_dir = protobuf_string(spec->working_dir);
        config->stdin = spec->has_stdin;
        config->stdin_once = spec->stdin_once;
        config->tty = spec->tty;
        config->stop_signal = spec->stop_signal;
        return 0;
}

static void annotate_json(CriMap *annotations, const char *key, const json_t *value) {
        _cleanup_free_ char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;

        if (text)
                cri_map_set(annotations, key, arena_strdup(annotations->arena, text));
}

/* A kubelet that takes over the node reads these annotations. */
static void annotate_for_kubelet(CriMap *annotations, const PodSpec *pod, const ContainerSpec *spec) {
        _cleanup_json_ json_t *written = spec->pre_stop.type != HANDLER_NONE || spec->ports.count > 0
                                                 ? container_spec_json(pod, spec)
                                                 : NULL;
        Arena *arena = annotations->arena;

        cri_map_set(annotations, ANNOTATION_CONTAINER_HASH,
                    arena_printf(arena, "%" PRIx32, container_hash(spec)));
        cri_map_set(annotations, "io.kubernetes.container.terminationMessagePath", spec->message_path);
        cri_map_set(annotations, "io.kubernetes.container.terminationMessagePolicy",
                    spec->message_from_logs ? "FallbackToLogsOnError" : "File");
        cri_map_set(annotations, "io.kubernetes.pod.terminationGracePeriod",
                    arena_printf(arena, "%" PRIi64, pod->grace_seconds));
        annotate_json(annotations, "io.kubernetes.container.preStopHandler",
                      json_object_get(json_object_get(written, "lifecycle"), "preStop"));
        annotate_json(annotations, "io.kubernetes.container.ports", json_object_get(written, "ports"));
}

static void add_container_identity(Arena *arena, const ContainerRequest *request,
                                   Cri__ContainerConfig *config) {
        Cri__ContainerMetadata metadata = CRI__CONTAINER_METADATA__INIT;
        CriMap labels = { .arena = arena }, annotations = { .arena = arena };
        const PodSpec *pod = request->pod->record->spec;
        const char *name = request->container->spec->name;

        metadata.name = protobuf_string(name);
        metadata.attempt = request->attempt;
        config->metadata = protobuf_copy(arena, &metadata);
        config->log_path = arena_printf(arena, "%s/%" PRIu32 ".log", name, request->attempt);

        add_identity(&labels, &pod->metadata);
        cri_map_set(&labels, LABEL_CONTAINER_NAME, name);
        config->labels = labels.pairs;
        config->n_labels = labels.count;

        cri_map_set(&annotations, "io.kubernetes.container.restartCount",
                    arena_printf(arena, "%" PRIu32, request->attempt));
        annotate_for_kubelet(&annotations, pod, request->container->spec);
        config->annotations = annotations.pairs;
        config->n_annotations = annotations.count;
}

int cri_container_config(Arena *arena, const ContainerRequest *request, Cri__ContainerConfig **ret,
                         Error *error) {
        Cri__LinuxContainerConfig linux_config = CRI__LINUX_CONTAINER_CONFIG__INIT;
        Cri__ContainerConfig config = CRI__CONTAINER_CONFIG__INIT;
        Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;
        const ContainerSpec *spec = request->container->spec;
        int r = cri_container_security(arena, request, &linux_config.security_context, error);

        if (r >= 0)
                r = add_process(arena, request->objects, spec, &config, error);
        if (r < 0)
                return r;

        image.image = request->image->id;
        image.user_specified_image = protobuf_string(spec->image);
        config.image = protobuf_copy(arena, &image);
        linux_config.resources = cri_container_resources(arena, request->node, request->pod->record, spec,
                                                         &request->container->resources);
        config.linux = protobuf_copy(arena, &linux_config);
        add_container_identity(arena, request, &config);
        add_mounts(arena, request, &config);

        *ret = protobuf_copy(arena, &config);
        return arena->exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}
