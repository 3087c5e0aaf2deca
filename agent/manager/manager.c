/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/manager.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "eviction/decision-text.h"
#include "standalone/cordon.h"

#define RETRY_USEC (5 * USEC_PER_SEC)

/* From the start of one pass to the next that a pod's change may cause, in multiples of its duration. */
#define REST_FACTOR 30
#define REST_LIMIT_USEC (2 * USEC_PER_SEC)

/* Far longer than a call takes on a runtime that is merely busy. */
#define START_LEASE_USEC (15 * USEC_PER_SEC)
#define PULLS_BY_DEFAULT 5
#define PULL_LEASE_USEC (30 * USEC_PER_SEC)

void pod_manager_reconcile_soon(PodManager *manager) {
        timer_set(&manager->reconcile, 0);
}

/* Reconciling visits every pod, so doing it for each change of each would take quadratic time. */
static void on_pod_change(void *userdata) {
        PodManager *manager = userdata;

        timer_set_no_later(&manager->reconcile, manager->rests_until);
}

static void tell_cluster(const PodManager *manager) {
        const ClusterLink *cluster = manager->context.cluster;

        if (cluster)
                cluster->on_node_change(cluster->userdata);
}

static void wake_all(PodManager *manager) {
        Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                pod_wake(pod);
}

bool pod_is_visible(const Pod *pod) {
        return !pod->gone && !pod->state.blocked;
}

/* The runtime's word is final, because containers do not start under any other driver. Until it has spoken,
 * the pods that run say which one it was, so that eviction need not wait for it. */
static CgroupDriver choose_driver(const PodManager *manager) {
        const PodContext *context = &manager->context;
        const Pod *pod;

        if (context->runtime->ready)
                return context->runtime->cgroup_driver ?: context->config->cgroup_driver ?: CGROUP_DRIVER_CGROUPFS;
        if (context->tree->driver != CGROUP_DRIVER_UNKNOWN)
                return context->tree->driver;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (pod->watched)
                        return cgroup_path_driver(&pod->record.cgroup);
        return CGROUP_DRIVER_UNKNOWN;
}

static void configure_tree(PodManager *manager) {
        const PodContext *context = &manager->context;
        CgroupDriver driver = choose_driver(manager);
        Quantity burstable_cpu = {};
        const Pod *pod;

        if (driver == CGROUP_DRIVER_UNKNOWN)
                return;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (pod_qos_class(pod->record.spec) == QOS_BURSTABLE && !pod_is_terminal(&pod->state) &&
                    !pod->state.blocked && !pod->is_queued)
                        burstable_cpu =
                                quantity_add(burstable_cpu, pod_request(pod->record.spec, RESOURCE_CPU));

        const CgroupLimits limits[QOS_COUNT] = {
                [QOS_GUARANTEED] = tree_limits(context->config, context->machine),
                [QOS_BURSTABLE] = qos_level_limits(quantity_to_millis(burstable_cpu), context->machine),
                [QOS_BEST_EFFORT] = qos_level_limits(0, context->machine),
        };
        cgroup_tree_configure(context->tree, driver, limits);
}

static void configure_evictor(PodManager *manager) {
        const PodContext *context = &manager->context;
        int r;

        if (!context->tree->ready)
                return;

        const EvictorSettings settings = {
                .config = context->config->eviction,
                .tree = cgroup_tree_path(context->tree->driver),
                .tree_limit_bytes = tree_limits(context->config, context->machine).memory_bytes,
                .node_memory_bytes = context->machine->memory_bytes,
                .max_pods = context->config->max_pods,
        };

        r = evictor_configure(context->evictor, &settings);
        if (r < 0 && !manager->eviction_problem)
                log_warning_errno(r, "Cannot watch memory, so no pod will be evicted; trying again: %m");
        if (r < 0)
                timer_set_no_later(&manager->reconcile, clock_monotonic() + RETRY_USEC);
        (void) text_replace(&manager->eviction_problem, r < 0 ? strerror(-r) : NULL);
}

/* A limit on pulls that the user set protects a link or a registry, and so is never exceeded. */
static void configure_concurrency(PodContext *context) {
        const Config *config = context->config;

        concurrency_limit_configure(
                &context->starts,
                (size_t) (config->parallel_starts ?: CLAMP(2 * context->machine->cpu_millis / 1000, 4, 32)),
                START_LEASE_USEC);
        concurrency_limit_configure(&context->pulls, (size_t) (config->parallel_pulls ?: PULLS_BY_DEFAULT),
                                    config->parallel_pulls > 0 ? USEC_INFINITY : PULL_LEASE_USEC);
}

static void reconcile(void *userdata) {
        PodManager *manager = userdata;
        usec_t began = clock_monotonic(), delay = intake_run(&manager->intake);

        if (delay != USEC_INFINITY)
                timer_set_no_later(&manager->reconcile, clock_monotonic() + delay);
        configure_tree(manager);
        if (manager->eviction_problem)
                configure_evictor(manager);
        manager->rests_until = began + MIN(REST_FACTOR * (clock_monotonic() - began), REST_LIMIT_USEC);
}

static void on_tree_ready(void *userdata) {
        PodManager *manager = userdata;

        log_info("Pods go into cgroup %s, through the %s driver.",
                 cgroup_tree_path(manager->context.tree->driver).text,
                 cgroup_driver_names[manager->context.tree->driver]);
        configure_evictor(manager);
        wake_all(manager);
        tell_cluster(manager);
}

static void on_address_change(void *userdata) {
        wake_all(userdata);
        tell_cluster(userdata);
}

static void on_runtime_change(void *userdata) {
        PodManager *manager = userdata;
        const PodContext *context = &manager->context;
        CgroupDriver configured = context->config->cgroup_driver;
        Pod *pod;

        tell_cluster(manager);
        if (!context->runtime->ready)
                return;

        if (configured != CGROUP_DRIVER_UNKNOWN && configured != choose_driver(manager))
                log_warning("cgroupDriver is %s, but the runtime uses %s. Following the runtime.",
                            cgroup_driver_names[configured], cgroup_driver_names[choose_driver(manager)]);
        configure_tree(manager);
        sweep_now(manager->sweep);
        TAILQ_FOREACH(pod, &manager->pods, pods)
                pod_resync(pod);
}

static void on_devices_change(void *userdata) {
        PodManager *manager = userdata;
        Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (pod->state.devices == DEVICES_AWAITED || pod->state.devices == DEVICES_RELEASING)
                        pod_wake(pod);
        pod_manager_reconcile_soon(manager);
        tell_cluster(manager);
}

static bool has_pod(const char *uid, void *userdata) {
        const Pod *pod;

        FOREACH_ITEM(unknown, *sweep_unknown_pods(((PodManager *) userdata)->sweep))
                if (streq(unknown->uid, uid))
                        return true;
        TAILQ_FOREACH(pod, &((PodManager *) userdata)->pods, pods)
                if (streq(pod_metadata(pod)->uid, uid))
                        return true;
        return false;
}

static void on_swept(void *userdata) {
        PodManager *manager = userdata;
        const ClusterLink *cluster = manager->context.cluster;

        reconcile(manager);
        if (manager->intake.wanted && (!cluster || (cluster->complete && !cluster->listing)))
                devices_release_strays(manager->context.devices, has_pod, manager);
        if (!manager->context.runtime_was_listed) {
                manager->context.runtime_was_listed = true;
                wake_all(manager);
        }
}

void pod_manager_note_pressure(PodManager *manager, Pressure pressure, bool is_met, usec_t last_met) {
        usec_t *last = &manager->context.last_pressure[pressure];
        Pod *pod;

        if (is_met || last_met > 0)
                *last = is_met ? USEC_INFINITY : last_met;
        tell_cluster(manager);
        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (pod->state.stop_reason == POD_STOP_EVICTED)
                        pod_wake(pod);
}

void pod_manager_announce_reclaim(const PodManager *manager, Signal signal) {
        char message[64];

        (void) TEXT_FORMAT(message, "Attempting to reclaim %s", signal_resource(signal));
        pod_context_event(
                &manager->context,
                &(Event){ .type = EVENT_WARNING, .reason = "EvictionThresholdMet", .message = message });
}

static void on_memory_decision(void *userdata, const json_t *record) {
        const PodManager *manager = userdata;
        DecisionText story;

        if (!streq(json_get_string(json_object_get(record, "shortage"), "kind"),
                   shortage_kind_names[SHORTAGE_SQUEEZE])) {
                pod_manager_announce_reclaim(manager, SIGNAL_MEMORY);
                return;
        }
        decision_text(record, &story);
        pod_context_event(
                &manager->context,
                &(Event){ .type = EVENT_WARNING, .reason = "MemorySqueeze", .message = story.sufferers });
}

static void on_memory_news(void *userdata) {
        PodManager *manager = userdata;
        EvictorStatus status = evictor_status(manager->context.evictor);
        Pod *pod;

        pod_manager_note_pressure(manager, PRESSURE_MEMORY, status.is_pressure, status.last_pressure);
        TAILQ_FOREACH(pod, &manager->pods, pods)
                pod_check_eviction(pod);
}

bool pod_manager_wind_down(PodManager *manager) {
        const Pod *pod;

        manager->context.leaving = true;
        TAILQ_FOREACH(pod, &manager->pods, pods) {
                if (pod->call && pod->state.sandbox.state != RUN_RUNNING)
                        return true;
                FOREACH_ITEM(container, pod->state.containers)
                        if (container->busy && !run_is_alive(&container->current))
                                return true;
        }
        return false;
}

void pod_manager_set_config(PodManager *manager, const Config *config) {
        Pod *pod;

        manager->context.config = config;
        TAILQ_FOREACH(pod, &manager->pods, pods)
                pod_reconfigure(pod);
        configure_concurrency(&manager->context);
        configure_tree(manager);
        configure_evictor(manager);
        on_memory_news(manager);
}

void pod_manager_set_shutting_down(PodManager *manager, bool shutting_down) {
        manager->context.shutting_down = shutting_down;
        tell_cluster(manager);
        pod_manager_reconcile_soon(manager);
}

/* A manifest may have come to name a pod that the sweep left running, and no second pod must start for it.
 */
void pod_manager_set_manifests_complete(PodManager *manager, bool is_complete) {
        PodContext *context = &manager->context;

        FOREACH_ITEM(unknown, *sweep_unknown_pods(manager->sweep))
                if (unknown->is_static) {
                        context->runtime_was_listed = false;
                        sweep_now(manager->sweep);
                }
        context->manifests_complete = is_complete;
}

void pod_manager_find_problems(const PodManager *manager, Problems *problems) {
        size_t n_assigned = 0;
        const Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                n_assigned += pod_is_of_other_node(pod) && !pod->state.deleted;
        FOREACH_ITEM(unknown, *sweep_unknown_pods(manager->sweep))
                if (unknown->is_static)
                        problem_warning(
                                problems, "",
                                "pod %s is left running as it was found, since no manifest that keelet can run names it; repair its manifest, or bring its directory back",
                                strempty(unknown->name));
                else
                        n_assigned++;

        if (n_assigned > 0)
                problem_error(
                        problems, "",
                        "%zu pod%s of a cluster stay%s, although keelet %s, or remove them with \"keelctl leave\"",
                        n_assigned, n_assigned == 1 ? "" : "s", n_assigned == 1 ? "s" : "",
                        manager->context.cluster
                                ? "now has another node name or cluster; restore --hostname-override and --kubeconfig"
                                : "was started without --kubeconfig; give it that again");
}

json_t *pod_manager_leave_cluster(PodManager *manager) {
        json_t *names = json_array();
        Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (pod_is_of_other_node(pod)) {
                        json_append(&names, json_string(metadata_key(pod_metadata(pod)).text));
                        pod_delete(pod);
                }
        FOREACH_ITEM(unknown, *sweep_unknown_pods(manager->sweep))
                if (!unknown->is_static)
                        json_append(&names, json_text(unknown->name));
        sweep_remove_assigned(manager->sweep);
        return names;
}

void pod_manager_set_sources(PodManager *manager, const PodSpecList *wanted, const LocalPolicy *policy,
                             bool policy_changed) {
        Pod *pod;

        manager->intake.wanted = wanted;
        manager->context.policy = policy;
        if (!policy_changed) {
                reconcile(manager);
                return;
        }

        if (!manager->context.cluster)
                TAILQ_FOREACH(pod, &manager->pods, pods)
                        pod_objects_changed(pod);
        pod_manager_classes_changed(manager);
}

int pod_manager_set_cordon(PodManager *manager, Cordon cordon) {
        int r = cordon_save(cordon);

        if (r < 0 || cordon == manager->context.cordon)
                return r;

        log_info("The node is %s now.", cordon_names[cordon]);
        pod_context_event(
                &manager->context,
                &(Event){ .reason = cordon == CORDON_NONE ? "NodeSchedulable" : "NodeNotSchedulable",
                          .message = AT("The node is %s", cordon_names[cordon]) });
        manager->context.cordon = cordon;
        reconcile(manager);
        return 0;
}

void pod_manager_classes_changed(PodManager *manager) {
        intake_reconsider(&manager->intake);
        reconcile(manager);
}

void pod_manager_cluster_complete(PodManager *manager) {
        reconcile(manager);
        sweep_now(manager->sweep);
}

static int adopt(PodRecord *record, void *userdata) {
        PodManager *manager = userdata;
        PodContext *context = &manager->context;
        Pod *pod = pod_adopt(context, record);

        if (!pod)
                return -ENOMEM;
        TAILQ_INSERT_TAIL(&manager->pods, pod, pods);

        /* The eviction is the last sign of pressure that a new process has. */
        if (pod->eviction && pod->eviction->kind != SHORTAGE_LIMIT) {
                usec_t *last = &context->last_pressure[signal_pressure(pod->eviction->signal)];
                usec_t age = MAX(clock_realtime() - pod->eviction->time, 0);

                *last = MAX(*last, clock_monotonic() - age);
        }
        return 0;
}

PodManager *pod_manager_free(PodManager *manager) {
        if (!manager)
                return NULL;

        for (Pod *pod = TAILQ_FIRST(&manager->pods), *next; pod; pod = next) {
                next = TAILQ_NEXT(pod, pods);
                pod_free(pod);
        }
        sweep_free(manager->sweep);
        devices_free(manager->context.devices);
        handler_runner_free(manager->context.runner);
        concurrency_limit_done(&manager->context.starts);
        concurrency_limit_done(&manager->context.pulls);
        evictor_free(manager->context.evictor);
        history_free(manager->context.history);
        cgroup_tree_free(manager->context.tree);
        runtime_free(manager->context.runtime);
        node_address_free(manager->context.address);
        timer_done(&manager->reconcile);
        event_log_done(&manager->events);
        pod_metrics_done(&manager->context.metrics);
        free(manager->eviction_problem);
        free(manager);
        return NULL;
}
DEFINE_CLEANUP(PodManager *, pod_manager_free)

int pod_manager_new(sd_event *event, const Config *config, const Machine *machine, const char *node_name,
                    ClusterLink *cluster, PodManager **ret) {
        static const LocalPolicy no_policy = {};
        _cleanup_(pod_manager_freep) PodManager *manager = calloc(1, sizeof(PodManager));
        PodContext *context;
        int r;

        if (!manager)
                return -ENOMEM;
        TAILQ_INIT(&manager->pods);
        event_log_init(&manager->events);
        context = &manager->context;
        *context = (PodContext){
                .event = event,
                .config = config,
                .machine = machine,
                .node_name = node_name,
                .cluster = cluster,
                .policy = &no_policy,
                .events = &manager->events,
                .cordon = cluster ? CORDON_NONE : cordon_load(),
                .on_change = on_pod_change,
                .userdata = manager,
        };

        manager->intake = (Intake){ .context = context, .pods = &manager->pods };

        /* A drain from before the node joined would take effect again in any start without a kubeconfig. */
        if (cluster)
                (void) cordon_save(CORDON_NONE);

        r = timer_init(&manager->reconcile, event, reconcile, manager) ?: concurrency_limit_init(&context->starts, event) ?: concurrency_limit_init(&context->pulls, event);
        if (r >= 0)
                r = node_address_new(event, on_address_change, manager, &context->address);
        if (r >= 0)
                r = runtime_new(event, config->runtime_endpoint, on_runtime_change, manager,
                                &context->runtime);
        if (r >= 0 && !(context->runner = handler_runner_new(event, context->runtime->channel)))
                r = -ENOMEM;
        if (r >= 0)
                r = cgroup_tree_new(event, cgroup_unreclaimable_bytes, on_tree_ready, manager,
                                    &context->tree);
        if (r >= 0 && !(context->history = history_new(event, KEELET_STATE_DIR "/decisions")))
                r = -ENOMEM;
        if (r >= 0)
                r = evictor_new(event, context->history, /* observes= */ false,
                                &(EvictorHandlers){ on_memory_decision, on_memory_news, manager },
                                &context->evictor);
        if (r >= 0)
                r = devices_new(event,
                                &(DevicePaths){ KEELET_STATE_DIR "/devices.json", config->root_dir,
                                                FILE_PATH("%s/plugins_registry", config->root_dir),
                                                DEVICE_PLUGIN_DIR },
                                on_devices_change, manager, &context->devices);
        if (r >= 0)
                r = sweep_new(context, &manager->pods, on_swept, manager, &manager->sweep);
        if (r >= 0)
                r = pod_records_load(adopt, manager);
        if (r < 0)
                return r;

        configure_concurrency(context);
        *ret = TAKE_PTR(manager);
        return 0;
}
