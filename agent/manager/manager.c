/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/manager.h"

#include "base/log.h"
#include "manager/internal.h"
#include "manager/sweep.h"
#include "pod/cpusets.h"
#include "pod/worker.h"
#include "resource/topology-manager.h"

/* After this long, a permit stops counting against its limit. That is far longer than a call takes on a
 * runtime that is merely busy. */
#define START_PERMIT_TIMEOUT_USEC (15 * USEC_PER_SEC)
#define PULLS_BY_DEFAULT 5
#define PULL_PERMIT_TIMEOUT_USEC (30 * USEC_PER_SEC)

/* If the user set a limit on parallel pulls, its permits never expire, so that it is never exceeded. */
static void configure_concurrency(PodContext *context) {
        const Config *config = context->node->config;

        concurrency_limit_configure(
                &context->starts,
                (size_t) (config->parallel_starts
                                  ?: CLAMP(2 * context->node->machine->cpu_millis / 1000, 4, 32)),
                START_PERMIT_TIMEOUT_USEC);
        concurrency_limit_configure(&context->pulls, (size_t) (config->parallel_pulls ?: PULLS_BY_DEFAULT),
                                    config->parallel_pulls > 0 ? USEC_INFINITY : PULL_PERMIT_TIMEOUT_USEC);
}

void pod_manager_config_changed(PodManager *manager) {
        FOREACH_POD(pod, &manager->pods)
                pod_reconfigure(pod);
        configure_concurrency(&manager->context);
        pod_manager_configure_tree(manager);
        pod_manager_configure_evictor(manager);
        pod_manager_evictor_changed(manager);
}

void pod_manager_address_changed(PodManager *manager) {
        pod_manager_wake_all(manager);
        node_changed(manager->node);
}

void pod_manager_pressure_changed(PodManager *manager) {
        FOREACH_POD(pod, &manager->pods)
                if (pod->state.stop_reason == POD_STOP_EVICTED)
                        pod_wake(pod);
}

void pod_manager_runtime_changed(PodManager *manager) {
        const Runtime *runtime = manager->context.runtime;
        CgroupDriver configured = manager->node->config->cgroup_driver;

        node_changed(manager->node);
        if (!runtime->ready)
                return;

        if (configured && runtime->cgroup_driver && configured != runtime->cgroup_driver)
                log_warning("cgroupDriver is %s, but the runtime uses %s. Following the runtime.",
                            cgroup_driver_names[configured], cgroup_driver_names[runtime->cgroup_driver]);

        pod_manager_configure_tree(manager);
        pod_manager_sweep(manager);
        FOREACH_POD(pod, &manager->pods)
                pod_resync(pod);
}

void pod_manager_tree_ready(PodManager *manager) {
        CgroupDriver driver = manager->context.tree->driver;

        log_info("Pods go into cgroup %s, through the %s driver.", cgroup_tree_path(driver).text,
                 cgroup_driver_names[driver]);
        pod_manager_configure_evictor(manager);
        pod_manager_wake_all(manager);
        node_changed(manager->node);
}

void pod_manager_evictor_changed(PodManager *manager) {
        EvictorStatus status = evictor_status(manager->context.evictor);

        node_set_pressure(manager->node, PRESSURE_MEMORY, status.is_pressure, status.last_pressure);
        FOREACH_POD(pod, &manager->pods)
                pod_check_eviction(pod);
        if (status.host_bytes != manager->host_bytes)
                pod_manager_configure_tree(manager);
}

void pod_manager_resources_changed(PodManager *manager) {
        uint32_t before = manager->cpuset_generation;

        manager->cpuset_generation =
                topology_manager_generation(resource_manager_topology(manager->context.resources));
        FOREACH_POD(pod, &manager->pods)
                if (manager->cpuset_generation != before || pod->state.allocation == ALLOCATION_AWAITED ||
                    pod->state.allocation == ALLOCATION_RELEASING ||
                    (pod->state.allocation == ALLOCATION_HELD && pod_asks_for_devices(pod->record.spec)))
                        pod_wake(pod);
        pod_manager_reconcile_soon(manager);
        node_changed(manager->node);
}

void pod_manager_csi_changed(PodManager *manager) {
        FOREACH_POD(pod, &manager->pods)
                if (pod->volumes.csi_problem)
                        pod_wake(pod);
        if (manager->on_pod_change)
                manager->on_pod_change(manager->shutdown);
        node_changed(manager->node);
}

int pod_manager_find_secret(const PodManager *manager, const char *pod_uid, const char *name,
                            const DataObject **ret, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        ReferencedObjects objects = {};

        FOREACH_POD(pod, &manager->pods)
                if (!pod->record.spec->assigned && streq(pod_metadata(pod)->uid, pod_uid))
                        objects = pod_referenced_objects(&arena, pod);
        if (!objects.find_object)
                return error_set(error, -ENOENT,
                                 "cannot get Secret \"%s\" without an API server or a policy directory",
                                 name);
        return objects.find_object(objects.userdata, &(ObjectRef){ OBJECT_SECRET, name }, ret, error);
}

static void on_reconcile_due(void *userdata) {
        pod_manager_reconcile(userdata);
}

static void on_cpus_due(void *userdata) {
        const PodManager *manager = userdata;
        const char *orphan = pod_manager_sync_orphan_cpusets(manager);
        FieldPath occupant = field_path("%s", strempty(orphan));
        uint32_t oldest = orphan ? 0 : UINT32_MAX;
        bool is_awaited = false;

        FOREACH_POD(pod, &manager->pods)
                is_awaited = is_awaited || pod_awaited_cpu_generation(pod) > 0;
        if (!is_awaited || !manager->node->pods_listed)
                return;

        FOREACH_POD(pod, &manager->pods)
                if (pod_oldest_outdated_cpuset(pod) < oldest) {
                        oldest = pod_oldest_outdated_cpuset(pod);
                        occupant = field_path("%s", metadata_key(pod_metadata(pod)).text);
                }
        FOREACH_POD(pod, &manager->pods)
                if (pod_awaited_cpu_generation(pod) > 0)
                        pod_set_cpus_occupied(pod, oldest < pod_awaited_cpu_generation(pod) ? occupant.text
                                                                                            : NULL);
}

static void on_pod_usage_change(void *userdata) {
        pod_manager_reconcile_later(userdata);
}

static void on_pod_status_change(void *userdata) {
        PodManager *manager = userdata;

        if (manager->cpuset_generation > 0)
                timer_set(&manager->cpus, 0);
        if (manager->on_pod_change)
                manager->on_pod_change(manager->shutdown);
        manager->on_status_change(manager->userdata);
}

bool pod_manager_is_starting_pods(const PodManager *manager) {
        FOREACH_POD(pod, &manager->pods) {
                if (pod->calls.runtime && pod->state.sandbox.state != RUN_RUNNING)
                        return true;
                FOREACH_ITEM(container, pod->state.containers)
                        if (container->activity != CONTAINER_IDLE && !run_is_alive(&container->current))
                                return true;
        }
        return false;
}

void pod_manager_set_source(PodManager *manager, ConfigSourceType type, const ConfigSource *source,
                            void *userdata) {
        manager->sources[type].ops = source;
        manager->sources[type].userdata = userdata;
}

PodContext *pod_manager_context(PodManager *manager) {
        return &manager->context;
}

const PodList *pod_manager_pods(const PodManager *manager) {
        return &manager->pods;
}

const NodeView *pod_manager_view(const PodManager *manager) {
        return &manager->view;
}

const PodMetrics *pod_manager_metrics(const PodManager *manager) {
        return &manager->context.metrics;
}

const char *pod_manager_eviction_problem(const PodManager *manager) {
        return manager->eviction_problem;
}

PodManager *pod_manager_free(PodManager *manager) {
        if (!manager)
                return NULL;

        for (PodView *view = TAILQ_FIRST(&manager->pods), *next; view; view = next) {
                next = TAILQ_NEXT(view, pods);
                pod_free(pod_from_view(view));
        }

        sweep_free(manager->sweep);
        handler_runner_free(manager->context.runner);
        concurrency_limit_done(&manager->context.starts);
        concurrency_limit_done(&manager->context.pulls);
        provider_cache_done(&manager->context.providers);
        pod_metrics_done(&manager->context.metrics);
        timer_done(&manager->reconcile);
        timer_done(&manager->cpus);
        free(manager->eviction_problem);
        return mfree(manager);
}
DEFINE_CLEANUP(PodManager *, pod_manager_free)

int pod_manager_new(const PodDependencies *dependencies, Callback on_status_change, void *userdata,
                    PodManager **ret) {
        _cleanup_(pod_manager_freep) PodManager *manager = malloc(sizeof(PodManager));
        sd_event *event = dependencies->node->event;

        if (!manager)
                return -ENOMEM;

        *manager = (PodManager){
                .node = dependencies->node,
                .context = {
                        .node = dependencies->node,
                        .runtime = dependencies->runtime,
                        .tree = dependencies->tree,
                        .evictor = dependencies->evictor,
                        .resources = dependencies->resources,
                        .csi = dependencies->csi,
                        .runner = handler_runner_new(event, dependencies->runtime->channel),
                        .handlers = { on_pod_usage_change, on_pod_status_change, manager },
                },
                .view = { dependencies->node, dependencies->runtime, dependencies->tree, &manager->pods },
                .on_status_change = on_status_change,
                .userdata = userdata,
        };
        TAILQ_INIT(&manager->pods);

        if (!manager->context.runner ||
            timer_init(&manager->reconcile, event, on_reconcile_due, manager) < 0 ||
            timer_init(&manager->cpus, event, on_cpus_due, manager) < 0 ||
            concurrency_limit_init(&manager->context.starts, event) < 0 ||
            concurrency_limit_init(&manager->context.pulls, event) < 0 ||
            !(manager->sweep = sweep_new(manager)))
                return -ENOMEM;

        configure_concurrency(&manager->context);
        *ret = TAKE_PTR(manager);
        return 0;
}
