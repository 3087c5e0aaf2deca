/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reconciliation: one pass over all pods. The sources add, delete and schedule theirs, and then the manager
 * works out which pods may start, and configures the cgroup tree and the evictor to match. */
#include "base/log.h"
#include "manager/internal.h"

#define RETRY_USEC (5 * USEC_PER_SEC)
#define UNDECIDED_USEC (500 * USEC_PER_MSEC)

/* Rate limit for the passes that pod changes trigger: the next pass starts at least this many times the last
 * one's duration after it began, up to PAUSE_LIMIT_USEC. */
#define PAUSE_FACTOR 30
#define PAUSE_LIMIT_USEC (2 * USEC_PER_SEC)

usec_t reconcile_delay_after(int result) {
        if (result == -ENOMEM)
                (void) log_oom();
        return result >= 0 ? USEC_INFINITY : result == -EAGAIN ? UNDECIDED_USEC : RETRY_USEC;
}

/* The runtime's cgroup driver wins, because containers do not start under any other. Until the runtime has
 * answered, the running pods' cgroups show the driver, so that eviction need not wait. */
static CgroupDriver choose_driver(const PodManager *manager) {
        const PodContext *context = &manager->context;

        if (context->runtime->ready)
                return context->runtime->cgroup_driver ?: manager->node->config->cgroup_driver ?: CGROUP_DRIVER_CGROUPFS;
        if (context->tree->driver != CGROUP_DRIVER_UNKNOWN)
                return context->tree->driver;

        FOREACH_POD(pod, &manager->pods)
                if (pod->watched)
                        return cgroup_path_driver(&pod->record.cgroup);
        return CGROUP_DRIVER_UNKNOWN;
}

/* The sum over the pods of a class that have a cgroup or are about to get one. */
static Quantity class_request(const PodManager *manager, QosClass qos, const char *resource) {
        Quantity sum = {};

        FOREACH_POD(pod, &manager->pods)
                if (pod_qos_class(pod->record.spec) == qos && !pod_is_terminal(&pod->state) &&
                    !pod->state.name_in_use && !pod_source_status(pod).is_unscheduled)
                        sum = quantity_add(sum, pod_request(pod->record.spec, resource));
        return sum;
}

void pod_manager_configure_tree(PodManager *manager) {
        const Machine *machine = manager->node->machine;
        const Config *config = manager->node->config;
        CgroupDriver driver = choose_driver(manager);

        if (driver == CGROUP_DRIVER_UNKNOWN)
                return;

        int64_t guaranteed_bytes =
                        quantity_to_units(class_request(manager, QOS_GUARANTEED, RESOURCE_MEMORY)),
                burstable_bytes = quantity_to_units(class_request(manager, QOS_BURSTABLE, RESOURCE_MEMORY));
        CgroupLimits limits[QOS_COUNT] = {
                [QOS_GUARANTEED] = tree_limits(config, machine),
                [QOS_BURSTABLE] = qos_level_limits(
                        quantity_to_millis(class_request(manager, QOS_BURSTABLE, RESOURCE_CPU)), machine),
                [QOS_BEST_EFFORT] = qos_level_limits(0, machine),
        };

        manager->host_bytes = evictor_status(manager->context.evictor).host_bytes;
        limits[QOS_GUARANTEED].protection =
                tree_protection(guaranteed_bytes, burstable_bytes, machine->memory_bytes,
                                manager->host_bytes, &config->memory);
        limits[QOS_BURSTABLE].protection =
                request_protection(burstable_bytes, QOS_BURSTABLE, &config->memory);
        cgroup_tree_configure(manager->context.tree, driver, limits);
        reservations_configure(&manager->context.tree->reservations, config, machine, driver);
}

void pod_manager_configure_evictor(PodManager *manager) {
        const PodContext *context = &manager->context;
        int r;

        if (!context->tree->ready)
                return;

        const EvictorSettings settings = {
                .config = manager->node->config->eviction,
                .memory = manager->node->config->memory,
                .tree = cgroup_tree_path(context->tree->driver),
                .tree_limit_bytes = tree_limits(manager->node->config, manager->node->machine).memory_bytes,
                .reserved_bytes = reserved_memory_bytes(manager->node->config),
                .machine = *manager->node->machine,
                .max_pods = manager->node->config->max_pods,
        };

        r = evictor_configure(context->evictor, &settings);
        if (r < 0 && !manager->eviction_problem)
                log_warning_errno(r, "Cannot watch memory, so no pod will be evicted; trying again: %m");
        if (r < 0)
                timer_set_no_later(&manager->reconcile, clock_monotonic() + RETRY_USEC);
        (void) text_replace(&manager->eviction_problem, r < 0 ? strerror(-r) : NULL);
}

static void drop_removed(PodManager *manager) {
        for (PodView *view = TAILQ_FIRST(&manager->pods), *next; view; view = next) {
                next = TAILQ_NEXT(view, pods);
                if (view->state->removed)
                        pod_manager_drop(manager, pod_from_view(view));
        }
}

/* Two pods of one name never run together: they would fight over host ports and paths. */
static int update_names_in_use(const PodManager *manager) {
        _cleanup_(text_map_done) TextMap deleted = {};

        FOREACH_POD(pod, &manager->pods)
                if (pod->state.deleted && pod_index_add(&deleted, pod->record.spec, pod) < 0)
                        return -ENOMEM;

        FOREACH_POD(pod, &manager->pods) {
                const Pod *other = pod_index_find(&deleted, pod->record.spec);
                bool in_use = !pod->state.has_node_state && other && other != pod;

                if (in_use != pod->state.name_in_use)
                        pod_resync(pod);
                pod->state.name_in_use = in_use;
        }
        return 0;
}

static void update_start_blocks(const PodManager *manager) {
        bool victims_run = false;

        FOREACH_POD(pod, &manager->pods)
                victims_run = victims_run || (pod->state.stop_reason == POD_STOP_PREEMPTED &&
                                              !pod_has_stopped(&pod->state));

        FOREACH_POD(pod, &manager->pods) {
                StartBlock block = SOURCE_CALL(manager, pod_source_type(pod), blocks_start, pod)
                                           ? START_BLOCKED_BY_SOURCE
                                           : START_ALLOWED;

                if (pod->state.start_block == START_BLOCKED_BY_PREEMPTION && victims_run)
                        continue;
                if (block != pod->state.start_block)
                        pod_wake(pod);
                pod->state.start_block = block;
        }
}

static void run_again_after(PodManager *manager, usec_t delay) {
        if (delay != USEC_INFINITY)
                timer_set_no_later(&manager->reconcile, clock_monotonic() + delay);
}

#define RUN_PHASE(manager, phase)                                           \
        for (ConfigSourceType type = 0; type < CONFIG_SOURCE_COUNT; type++) \
                if ((manager)->sources[type].ops->phase)                    \
        run_again_after(manager, SOURCE_CALL(manager, type, phase))

void pod_manager_reconcile(PodManager *manager) {
        usec_t began = clock_monotonic();

        drop_removed(manager);
        RUN_PHASE(manager, delete_pods);
        RUN_PHASE(manager, add_pods);
        run_again_after(manager, reconcile_delay_after(update_names_in_use(manager)));
        RUN_PHASE(manager, schedule_pods);
        update_start_blocks(manager);

        pod_manager_configure_tree(manager);
        if (manager->eviction_problem)
                pod_manager_configure_evictor(manager);
        manager->next_reconcile = began + MIN(PAUSE_FACTOR * (clock_monotonic() - began), PAUSE_LIMIT_USEC);
}

void pod_manager_reconcile_soon(PodManager *manager) {
        timer_set(&manager->reconcile, 0);
}

/* A pass visits every pod, so one for each change of each pod would take quadratic time. */
void pod_manager_reconcile_later(PodManager *manager) {
        timer_set_no_later(&manager->reconcile, manager->next_reconcile);
}
