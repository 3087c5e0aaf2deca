/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/topology-manager.h"

#include "base/file.h"
#include "base/log.h"
#include "cgroup/sizing.h"
#include "resource/device-capacity.h"
#include "topology/checkpoint.h"
#include "topology/report.h"
#include "topology/sysfs.h"

#define CHECKPOINT_BYTES_MAX (16 * MIB)

struct TopologyManager {
        const ProviderContext *context;
        Assignments *assignments; /* NULL unless a policy is in force, or was until this start */
        char *cpu_path, *memory_path;

        uint32_t generation, shared_generation;
        /* The last agent pinned CPUs or memory and this one does not, so running containers get it
         * all back. */
        bool widens_cpus, widens_memory;
        bool has_no_orphans; /* each entry from the checkpoints is known to be of a pod on the node */

        StoreWriter writer;
        char *cpu_text, *memory_text; /* what the writer is writing */
};

static int read_assignments(const Config *config, const Machine *machine, Assignments *ret,
                            Problems *problems, Error *error) {
        Topology topology;
        int r = topology_read(SYSFS_DEVICES, machine, &topology, error);

        if (r >= 0)
                assignments_init(ret, &topology, config, machine, problems);
        return r;
}

void topology_check_config(const Config *config, const Machine *machine, Problems *problems) {
        _cleanup_(assignments_done) Assignments assignments = {};
        Error error;

        if (!topology_policies_are_none(&config->topology.policies) &&
            read_assignments(config, machine, &assignments, problems, &error) < 0)
                problem_error(problems, "",
                              "%s; set the CPU, memory and topology managers' policies to none",
                              error.message);
}

json_t *topology_manager_report(const TopologyManager *manager, Error *error) {
        _cleanup_(assignments_done) Assignments empty = {};
        const Node *node = manager->context->node;

        error_format(error, 0, "out of memory");
        if (!manager->assignments && read_assignments(node->config, node->machine, &empty, NULL, error) < 0)
                return NULL;
        return topology_report(manager->assignments ?: &empty);
}

const Assignments *topology_manager_assignments(const TopologyManager *manager) {
        return manager->assignments;
}

static PodAssignment *find_pod(const TopologyManager *manager, const char *uid) {
        return manager->assignments ? pod_assignment_find(manager->assignments, uid) : NULL;
}

static const ContainerAssignment *find_container(const TopologyManager *manager, const PodSpec *spec,
                                                 const ContainerSpec *container) {
        static const ContainerAssignment none;

        return container_assignment_find(find_pod(manager, spec->metadata.uid), container->name) ?: &none;
}

/* An init container gives its memory up once a later container is created. If it runs again, as after a
 * reboot, it uses that container's nodes. */
static NumaMask memory_nodes_of(const TopologyManager *manager, const PodSpec *spec,
                                const ContainerSpec *container) {
        NumaMask nodes = find_container(manager, spec, container)->memory_nodes;

        FOREACH_ITEM(later, spec->containers)
                if (nodes == 0 && container->kind == CONTAINER_INIT && later > container)
                        nodes = find_container(manager, spec, later)->memory_nodes;
        return nodes;
}

ContainerCpuset topology_manager_cpuset(const TopologyManager *manager, Arena *arena, const PodSpec *spec,
                                        const ContainerSpec *container) {
        const ContainerAssignment *own = find_container(manager, spec, container);
        const Assignments *all = manager->assignments;
        NumaMask memory_nodes = memory_nodes_of(manager, spec, container);
        ContainerCpuset result = {};
        CpuSet cpus, nodes;

        if (!all)
                return result;

        /* With strict-cpu-reservation, the shared pool can become empty, which a cpuset cannot. */
        cpus = cpuset_is_empty(&own->cpus) ? assignments_shared_pool(all) : own->cpus;
        if (all->policies.pins_cpus || manager->widens_cpus)
                result.cpus = cpuset_format(arena, cpuset_is_empty(&cpus) ? &all->reserved_cpus : &cpus);

        nodes = topology_node_ids(&all->topology, memory_nodes ?: topology_all_nodes(&all->topology));
        if (memory_nodes != 0 || manager->widens_memory)
                result.mems = cpuset_format(arena, &nodes);
        return result;
}

uint32_t topology_manager_cpuset_generation(const TopologyManager *manager, const PodSpec *spec,
                                            const ContainerSpec *container) {
        const PodAssignment *pod = find_pod(manager, spec->metadata.uid);
        uint32_t of_pod = pod ? pod->generation : 0;

        return cpuset_is_empty(&find_container(manager, spec, container)->cpus)
                       ? MAX(of_pod, manager->shared_generation)
                       : of_pod;
}

uint32_t topology_manager_generation(const TopologyManager *manager) {
        return manager->generation;
}

CpuSet topology_manager_affinity(const TopologyManager *manager, const PodSpec *spec,
                                 const ContainerSpec *container) {
        NumaMask nodes = find_container(manager, spec, container)->affinity;

        return nodes != 0 ? topology_node_ids(&manager->assignments->topology, nodes) : (CpuSet){};
}

/* The checkpoints */

static int write_files(void *userdata, Error *error) {
        const TopologyManager *manager = userdata;

        if (!manager->cpu_text || !manager->memory_text)
                return -ENOMEM;
        return file_replace(manager->cpu_path, manager->cpu_text)
                       ?: file_replace(manager->memory_path, manager->memory_text);
}

static void save(void *state) {
        TopologyManager *manager = state;

        if (!store_writer_is_due(&manager->writer))
                return;
        free(manager->cpu_text);
        free(manager->memory_text);
        manager->cpu_text = cpu_checkpoint_format(manager->assignments);
        manager->memory_text = memory_checkpoint_format(manager->assignments);
        store_writer_start(&manager->writer, write_files, manager);
}

static void log_dropped(void *userdata, const char *pod_uid, const char *container, const char *reason) {
        log_warning("Container %s of the pod with UID %s does not keep its %s, because %s.", container,
                    pod_uid, (const char *) userdata, reason);
}

/* NULL if there is no such file. */
static char *read_checkpoint(const char *path) {
        char *text = NULL;
        int r = file_read(path, CHECKPOINT_BYTES_MAX, &text, NULL);

        return r >= 0 ? text : r == -ENOENT ? NULL : strdup("");
}

static int restore(TopologyManager *manager, const char *path, const char *text, const char *what,
                   typeof(cpu_checkpoint_restore) *restore_entries) {
        int r = text ? restore_entries(manager->assignments, text, log_dropped, (void *) what) : 0;

        if (r == -EBADMSG)
                log_warning("%s is damaged or cannot be read, so running containers get their %s anew.",
                            path, what);
        return r == -EBADMSG ? 0 : r;
}

static bool is_of_policy(const char *text, const char *policy) {
        _cleanup_json_ json_t *json = json_loads(strempty(text), 0, NULL);

        return streq(json_get_string(json, "policyName"), policy);
}

static int init(void *state, const ProviderContext *context, const ResourcePaths *paths) {
        _cleanup_free_ char *cpu_text = NULL, *memory_text = NULL;
        const TopologyPolicies *policies = &context->node->config->topology.policies;
        _cleanup_(problems_done) Problems problems = {};
        TopologyManager *manager = state;
        Error error;
        int r;

        *manager = (TopologyManager){ context, .cpu_path = text_printf("%s/" CPU_CHECKPOINT, paths->root),
                                      .memory_path = text_printf("%s/" MEMORY_CHECKPOINT, paths->root) };
        if (!manager->cpu_path || !manager->memory_path)
                return -ENOMEM;
        manager->writer = (StoreWriter){ context->store, manager->cpu_path, "exclusive CPUs or NUMA nodes" };

        cpu_text = read_checkpoint(manager->cpu_path);
        memory_text = read_checkpoint(manager->memory_path);
        manager->widens_cpus = !policies->pins_cpus && is_of_policy(cpu_text, cpu_policy_names[true]);
        manager->widens_memory =
                !policies->pins_memory && is_of_policy(memory_text, memory_policy_names[true]);
        if (topology_policies_are_none(policies) && !manager->widens_cpus && !manager->widens_memory)
                return 0;

        manager->assignments = calloc(1, sizeof(Assignments));
        if (!manager->assignments)
                return -ENOMEM;
        r = read_assignments(context->node->config, context->node->machine, manager->assignments, &problems,
                             &error);
        if (r < 0)
                return log_error_errno(r, "Cannot read the machine's topology: %s.", error.message);

        r = restore(manager, manager->cpu_path, cpu_text, "exclusive CPUs", cpu_checkpoint_restore)
                    ?: restore(manager, manager->memory_path, memory_text, "NUMA nodes",
                               memory_checkpoint_restore);
        manager->generation = 1;
        manager->shared_generation = policies->pins_cpus || manager->widens_cpus || manager->widens_memory;
        FOREACH_ITEM(pod, manager->assignments->pods)
                pod->generation = manager->generation;
        store_writer_mark_changed(&manager->writer);
        return r;
}

static void done(void *state) {
        TopologyManager *manager = state;

        store_writer_done(&manager->writer);
        if (manager->assignments)
                assignments_done(manager->assignments);
        free(manager->assignments);
        free(manager->cpu_text);
        free(manager->memory_text);
        free(manager->cpu_path);
        free(manager->memory_path);
}

/* Pods */

static void start_generation(TopologyManager *manager, const CpuSet *shared_before) {
        CpuSet shared = assignments_shared_pool(manager->assignments);

        manager->generation++;
        if (memcmp(&shared, shared_before, sizeof(CpuSet)) != 0)
                manager->shared_generation = manager->generation;
        store_writer_mark_changed(&manager->writer);
}

/* A pod is aligned with the devices that are free, so it waits until earlier pods have taken theirs. */
static Progress read_devices(Arena *arena, const TopologyManager *manager, const PodSpec *spec,
                             DeviceCapacityList *ret, PrepareStatus *status) {
        const DevicePlugins *plugins = manager->context->device_plugins;
        Progress progress = device_capacity_read(arena, plugins, &manager->assignments->topology, spec, ret,
                                                 &status->error);

        if (progress != PROGRESS_DONE) {
                status->reason = REASON_FAILED_DEVICES;
                return progress;
        }
        FOREACH_ITEM(other, manager->assignments->pods)
                if (other->spec && !other->is_stopping &&
                    pod_awaits_devices_from(plugins, other->spec, *ret))
                        return error_set(&status->error, PROGRESS_PENDING,
                                         "waiting until pod %s has its devices",
                                         metadata_key(&other->spec->metadata).text);
        return PROGRESS_DONE;
}

/* Whether another pod may be about to give up what it holds: one that is stopping, or that no source has
 * confirmed since the agent started. */
static bool may_get_room(const TopologyManager *manager, const PodSpec *spec) {
        FOREACH_ITEM(other, manager->assignments->pods)
                if ((other->is_stopping || (!other->spec && !manager->has_no_orphans)) &&
                    !streq(other->uid, spec->metadata.uid))
                        return true;
        return false;
}

static Progress admit(TopologyManager *manager, PodSpec *spec, PrepareStatus *status) {
        CpuSet shared = assignments_shared_pool(manager->assignments);
        _cleanup_(arena_done) Arena arena = {};
        DeviceCapacityList devices = {};
        AdmissionError rejection;
        Progress progress = manager->assignments->policies.alignment == TOPOLOGY_NONE
                                    ? PROGRESS_DONE
                                    : read_devices(&arena, manager, spec, &devices, status);
        int r;

        if (progress != PROGRESS_DONE)
                return progress;

        r = assignments_admit(manager->assignments, spec, devices, &rejection);
        if (r == -ENOMEM)
                return error_set(&status->error, PROGRESS_FAILING, "out of memory");
        if (r < 0) {
                *status = (PrepareStatus){ rejection.error, rejection.reason,
                                           .is_rejection = !may_get_room(manager, spec) };
                topology_describe_free(manager->assignments, &status->error);
                return PROGRESS_FAILING;
        }

        device_store_schedule_sync(manager->context->store); /* see may_get_room() */
        if (r > 0) {
                start_generation(manager, &shared);
                find_pod(manager, spec->metadata.uid)->generation = manager->generation;
        }
        return PROGRESS_DONE;
}

static Progress prepare(void *state, PodSpec *spec, PrepareStatus *status) {
        TopologyManager *manager = state;
        const PodAssignment *pod = find_pod(manager, spec->metadata.uid);
        Progress progress;

        if (!manager->assignments ||
            !(pod || pod_is_pinned(spec, &manager->assignments->policies) ||
              (manager->assignments->policies.alignment != TOPOLOGY_NONE && pod_asks_for_devices(spec))))
                return PROGRESS_DONE;

        progress = pod && pod->spec ? PROGRESS_DONE : admit(manager, spec, status);
        if (progress != PROGRESS_DONE)
                return progress;

        /* What was restored from the checkpoints is on the disk already. */
        if (find_pod(manager, spec->metadata.uid)->generation <= 1 ||
            store_writer_is_saved(&manager->writer))
                return PROGRESS_DONE;
        if (store_writer_is_failing(&manager->writer, &status->error))
                return PROGRESS_FAILING;
        return error_set(&status->error, PROGRESS_PENDING, "saving its CPUs and NUMA nodes");
}

static Progress release(void *state, const char *pod_uid, Error *error) {
        TopologyManager *manager = state;
        PodAssignment *pod = find_pod(manager, pod_uid);

        if (pod) {
                CpuSet shared = assignments_shared_pool(manager->assignments);

                pod_assignment_remove(manager->assignments, pod);
                start_generation(manager, &shared);
        }
        return PROGRESS_DONE;
}

static bool has_pod(const void *state, const char *pod_uid) {
        return find_pod(state, pod_uid);
}

static void release_orphans(void *state, PodPredicate is_present, void *userdata) {
        TopologyManager *manager = state;

        for (size_t i = manager->assignments ? manager->assignments->pods.count : 0; i-- > 0;)
                if (!is_present(manager->assignments->pods.items[i].uid, userdata))
                        (void) release(manager, manager->assignments->pods.items[i].uid, NULL);

        if (manager->assignments && !manager->has_no_orphans)
                device_store_schedule_sync(manager->context->store);
        manager->has_no_orphans = true;
}

int topology_manager_check_replacement(const TopologyManager *manager, const char *old_uid,
                                       const PodSpec *spec, Error *error) {
        Assignments trial;
        AdmissionError rejection;
        int r = 0;

        if (!manager->assignments || !pod_is_pinned(spec, &manager->assignments->policies))
                return 0;

        /* The trial shares all but its list of pods, and admitting a pod changes no other. */
        trial = *manager->assignments;
        trial.pods = (typeof(trial.pods)){};
        FOREACH_ITEM(other, manager->assignments->pods)
                if (!other->is_stopping && !TEXT_IN(other->uid, old_uid, spec->metadata.uid) &&
                    !ARRAY_PUSH(trial.pods, *other))
                        r = -ENOMEM;
        r = r ?: assignments_admit(&trial, (PodSpec *) spec, (DeviceCapacityList){}, &rejection);
        if (r >= 0)
                pod_assignment_remove(&trial, pod_assignment_find(&trial, spec->metadata.uid));
        else {
                error_format(error, r, "%s", r == -ENOMEM ? "out of memory" : rejection.error.message);
                topology_describe_free(&trial, error);
        }
        free(trial.pods.items);
        return MIN(r, 0);
}

void topology_manager_note_stopping(TopologyManager *manager, const PodSpec *spec) {
        PodAssignment *pod = find_pod(manager, spec->metadata.uid);

        if (pod)
                pod->is_stopping = true;
}

void topology_manager_note_created(TopologyManager *manager, const PodSpec *spec,
                                   const ContainerSpec *container) {
        if (manager->assignments && assignments_release_init_memory(manager->assignments, spec, container))
                store_writer_mark_changed(&manager->writer);
}

const ResourceProvider topology_provider = {
        .event_reason = "UnexpectedAdmissionError",
        .state_size = sizeof(TopologyManager),
        .init = init,
        .done = done,
        .sync = save,
        .prepare = prepare,
        .release = release,
        .has_pod = has_pod,
        .release_orphans = release_orphans,
};
