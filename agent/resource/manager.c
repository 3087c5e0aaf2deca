/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/manager.h"

#include "resource/device-allocator.h"
#include "resource/dra.h"
#include "resource/health-status.h"
#include "resource/kubelet-checkpoint.h"
#include "resource/report.h"
#include "resource/topology-manager.h"
#include "resource/user-namespaces.h"

/* The indexes of the providers that have functions beyond ResourceProvider's. */
enum {
        TOPOLOGY,
        DRA,
        DEVICE_PLUGINS,
        USER_NAMESPACES,
};

/* In the order in which they prepare a pod. Where their edits conflict, the earlier provider wins. */
static const ResourceProvider *const providers[] = {
        [TOPOLOGY] = &topology_provider,
        [DRA] = &dra_provider,
        [DEVICE_PLUGINS] = &device_plugin_provider,
        [USER_NAMESPACES] = &user_namespace_provider,
};

struct ResourceManager {
        Callback on_change;
        void *userdata;
        DeviceStore store;
        ProviderContext context;
        void *states[ELEMENTSOF(providers)];
        size_t n_started; /* the providers whose init() was called */
};

TopologyManager *resource_manager_topology(const ResourceManager *manager) {
        return manager->states[TOPOLOGY];
}

const DevicePlugins *resource_manager_device_plugins(const ResourceManager *manager) {
        return manager->context.device_plugins;
}

IdRange resource_manager_host_ids(const ResourceManager *manager, const char *pod_uid) {
        return user_namespaces_find(manager->states[USER_NAMESPACES], pod_uid);
}

Progress resource_manager_prepare(ResourceManager *manager, PodSpec *spec, PrepareStatus *status) {
        Progress progress = PROGRESS_DONE;

        /* Devices are chosen near the pod's CPUs, so those come first. No other provider holds up
         * the next. */
        for (size_t i = 0; i < ELEMENTSOF(providers) && !(i == TOPOLOGY + 1 && progress != PROGRESS_DONE);
             i++) {
                PrepareStatus own = { .reason = providers[i]->event_reason,
                                      .prefix = providers[i]->event_prefix };
                Progress result = providers[i]->prepare(manager->states[i], spec, &own);

                if (progress == PROGRESS_DONE) {
                        progress = result;
                        *status = own;
                }
        }
        return progress;
}

json_t *resource_manager_container_edits(const ResourceManager *manager, const PodSpec *spec,
                                         const ContainerSpec *container) {
        _cleanup_json_ json_t *edits = json_object();

        for (size_t i = ELEMENTSOF(providers); i-- > 0;)
                if (providers[i]->add_edits)
                        providers[i]->add_edits(manager->states[i], spec, container, edits);
        return json_deep_copy(edits);
}

/* Asks every provider, so that one that is stuck does not keep the others' resources from other pods. */
static Progress release_everywhere(ResourceManager *manager, const char *pod_uid, Error *error) {
        Progress progress = PROGRESS_DONE;

        for (size_t i = 0; i < ELEMENTSOF(providers); i++)
                progress = providers[i]->release(manager->states[i], pod_uid, error) ?: progress;
        return progress;
}

Progress resource_manager_release(ResourceManager *manager, const char *pod_uid, Error *error) {
        PodDeviceInfo *pod = pod_device_info_find(&manager->store.checkpoint, pod_uid);

        if (pod && !pod->is_releasing) {
                pod->is_releasing = true;
                device_store_mark_changed(&manager->store);
        }
        /* The release is done only once a sync has removed the pod from the checkpoint. */
        error_format(error, 0, "releasing its devices");
        return release_everywhere(manager, pod_uid, error) ?: pod ? PROGRESS_PENDING : PROGRESS_DONE;
}

void resource_manager_release_orphans(ResourceManager *manager, PodPredicate is_present, void *userdata) {
        FOREACH_TAILQ(pod, &manager->store.checkpoint.pods, pods)
                if (!is_present(pod->uid, userdata))
                        (void) resource_manager_release(manager, pod->uid, &(Error){});
        for (size_t i = 0; i < ELEMENTSOF(providers); i++)
                if (providers[i]->release_orphans)
                        providers[i]->release_orphans(manager->states[i], is_present, userdata);
}

bool resource_manager_has_pod(const ResourceManager *manager, const char *pod_uid) {
        for (size_t i = 0; i < ELEMENTSOF(providers); i++)
                if (providers[i]->has_pod && providers[i]->has_pod(manager->states[i], pod_uid))
                        return true;
        return pod_device_info_find(&manager->store.checkpoint, pod_uid);
}

const PodResourceClaim *resource_manager_missing_claim(const ResourceManager *manager, const PodSpec *spec) {
        return dra_missing_claim(&manager->store, spec);
}

int resource_manager_add_claim(ResourceManager *manager, const PodSpec *spec, const PodResourceClaim *entry,
                               const json_t *claim, Error *error) {
        return dra_add_claim(&manager->store, spec, entry, claim, error);
}

usec_t resource_manager_driver_absent_since(const ResourceManager *manager, const char *name) {
        return dra_drivers_absent_since(manager->states[DRA], name);
}

bool resource_manager_lacks_allocation(const ResourceManager *manager, const PodSpec *spec,
                                       const ContainerSpec *container) {
        return device_allocator_lacks_allocation(manager->states[DEVICE_PLUGINS], spec, container);
}

int resource_manager_pre_start(const ResourceManager *manager, const PodSpec *spec,
                               const ContainerSpec *container, size_t *cursor, GrpcHandler handler,
                               void *userdata, GrpcCall **handle, Error *error) {
        return device_allocator_pre_start(manager->states[DEVICE_PLUGINS], spec, container, cursor, handler,
                                          userdata, handle, error);
}

void resource_manager_add_resources(const ResourceManager *manager, Arena *arena, bool only_healthy,
                                    ResourceList *list) {
        device_plugins_add_resources(manager->context.device_plugins, arena, only_healthy, list);
}

json_t *resource_manager_health_status(const ResourceManager *manager, const PodSpec *spec,
                                       const ContainerSpec *container) {
        return allocated_resources_status(manager->context.device_plugins, manager->states[DRA], spec,
                                          container);
}

json_t *resource_manager_report(const ResourceManager *manager) {
        return device_report(&manager->store.checkpoint, manager->context.device_plugins,
                             manager->states[DRA]);
}

static void sync_providers(void *userdata) {
        ResourceManager *manager = userdata;
        DeviceStore *store = &manager->store;

        for (size_t i = 0; i < ELEMENTSOF(providers); i++)
                if (providers[i]->sync)
                        providers[i]->sync(manager->states[i]);

        for (PodDeviceInfo *pod = TAILQ_FIRST(&store->checkpoint.pods), *next; pod; pod = next) {
                next = TAILQ_NEXT(pod, pods);
                if (pod->is_releasing &&
                    release_everywhere(manager, pod->uid, &(Error){}) == PROGRESS_DONE) {
                        pod_device_info_remove(&store->checkpoint, pod);
                        device_store_mark_changed(store);
                }
        }
        device_store_save(store);
        manager->on_change(manager->userdata);
}

ResourceManager *resource_manager_free(ResourceManager *manager) {
        if (!manager)
                return NULL;

        for (size_t i = 0; i < ELEMENTSOF(providers); i++) {
                if (i < manager->n_started)
                        providers[i]->done(manager->states[i]);
                free(manager->states[i]);
        }
        device_store_done(&manager->store);
        return mfree(manager);
}
DEFINE_CLEANUP(ResourceManager *, resource_manager_free)

static int start_providers(ResourceManager *manager, const Node *node, PluginRegistry *registry,
                           const ResourcePaths *paths) {
        int r = 0;

        for (size_t i = 0; i < ELEMENTSOF(providers); i++)
                if (!(manager->states[i] = calloc(1, providers[i]->state_size)))
                        return -ENOMEM;

        manager->context =
                (ProviderContext){ node, &manager->store, registry,
                                   &((DeviceAllocator *) manager->states[DEVICE_PLUGINS])->plugins,
                                   manager->states[TOPOLOGY] };
        for (size_t i = 0; i < ELEMENTSOF(providers) && r >= 0; i++, manager->n_started++)
                r = providers[i]->init(manager->states[i], &manager->context, paths);
        return r;
}

int resource_manager_new(const Node *node, PluginRegistry *registry, const ResourcePaths *paths,
                         Callback on_change, void *userdata, ResourceManager **ret) {
        _cleanup_(resource_manager_freep) ResourceManager *manager = malloc(sizeof(ResourceManager));
        int r;

        if (!manager)
                return -ENOMEM;
        *manager = (ResourceManager){ on_change, userdata };
        r = device_store_init(&manager->store, node->event, paths->checkpoint, sync_providers, manager);
        r = r ?: kubelet_checkpoint_import(&manager->store, paths);
        r = r ?: start_providers(manager, node, registry, paths);
        if (r < 0)
                return r;

        device_store_schedule_sync(&manager->store);
        *ret = TAKE_PTR(manager);
        return 0;
}
