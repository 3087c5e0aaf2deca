/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/device-allocator.h"

#include "base/log.h"
#include "cri/cri.h"
#include "resource/device-selection.h"
#include "resource/edits.h"
#include "resource/topology-manager.h"

#define PREFERENCE_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define ALLOCATE_TIMEOUT_USEC (45 * USEC_PER_SEC)
#define PRE_START_TIMEOUT_USEC (30 * USEC_PER_SEC)

static const GrpcMethod get_preferred_allocation =
        PLUGIN_METHOD("/v1beta1.DevicePlugin/GetPreferredAllocation", preferred_allocation_request,
                      preferred_allocation_response);
static const GrpcMethod allocate =
        PLUGIN_METHOD("/v1beta1.DevicePlugin/Allocate", allocate_request, allocate_response);
static const GrpcMethod pre_start =
        PLUGIN_METHOD("/v1beta1.DevicePlugin/PreStartContainer", pre_start_container_request, empty);

/* A pod that waits for its devices. */
typedef struct PendingPod {
        DeviceAllocator *allocator;
        DeviceStore *store;
        TAILQ_ENTRY(PendingPod) pods;
        PodSpec *spec;

        /* The limit that is being served. */
        const ContainerSpec *container;
        const char *resource;
        size_t count;

        GrpcCall *call;
        bool awaits_preference; /* the call is GetPreferredAllocation */
        Backoff backoff;
        Progress progress;
        Error error;
} PendingPod;

#define set_failing(pod, ...) ((pod)->progress = error_set(&(pod)->error, PROGRESS_FAILING, __VA_ARGS__))

static void pending_pod_free(PendingPod *pod) {
        TAILQ_REMOVE(&pod->allocator->pending, pod, pods);
        if (pod->awaits_preference) /* other pods may be waiting for their turn */
                device_store_schedule_sync(pod->store);
        grpc_call_cancel(pod->call);
        pod_spec_unref(pod->spec);
        free(pod);
}

static PendingPod *pending_pod_find(const DeviceAllocator *allocator, const char *uid) {
        FOREACH_TAILQ(pod, &allocator->pending, pods)
                if (streq(pod->spec->metadata.uid, uid))
                        return pod;
        return NULL;
}

static PodDeviceInfo *info_of(const DeviceStore *store, const PodSpec *spec) {
        return pod_device_info_find(&store->checkpoint, spec->metadata.uid);
}

static DeviceAllocation *allocation_of(const PendingPod *pod) {
        return device_allocation_find(info_of(pod->store, pod->spec), pod->container->name, pod->resource);
}

static const DevicePlugin *plugin_of(const PendingPod *pod) {
        return device_plugins_find(&pod->allocator->plugins, pod->resource);
}

/* Splits the devices from which the container is served into those that it must get and those that it may.
 * Devices near its NUMA nodes go before all others. */
static void find_candidates(const PendingPod *pod, json_t **ret_required, json_t **ret_optional) {
        CpuSet nodes = topology_manager_affinity(pod->allocator->topology, pod->spec, pod->container);

        *ret_required = device_selection_reusable_ids(info_of(pod->store, pod->spec), pod->spec,
                                                      pod->container, pod->resource, plugin_of(pod)->health);
        *ret_optional = device_selection_free_ids(&pod->store->checkpoint, NULL, pod->resource,
                                                  plugin_of(pod)->health);
        device_selection_align(pod->count, plugin_of(pod)->numa_nodes, &nodes, *ret_required, ret_optional);
}

static void allocate_failed(PendingPod *pod, const char *why) {
        set_failing(pod, "the device plugin for %s did not allocate: %s", pod->resource, why);
        device_store_back_off(pod->store, &pod->backoff);
}

/* While a failed call is repeated, the pod goes on showing the failure. */
static void set_waiting(PendingPod *pod) {
        if (pod->backoff.delay == 0)
                pod->progress = error_set(&pod->error, PROGRESS_PENDING,
                                          "waiting for the device plugin for %s", pod->resource);
}

/* Takes the result of a check that has written to the pod's error. */
static bool passes(PendingPod *pod, int result) {
        if (result < 0)
                pod->progress = PROGRESS_FAILING;
        return result >= 0;
}

static void advance(PendingPod *pod);

/* Records nothing unless there are enough devices, which may have changed while the plugin was asked. */
static void record_selection(PendingPod *pod, StringList preferred) {
        _cleanup_json_ json_t *required = NULL, *optional = NULL, *ids = NULL;
        PodDeviceInfo *info;

        find_candidates(pod, &required, &optional);
        ids = device_selection_pick(pod->count, required, preferred, optional);
        info = json_array_size(ids) == pod->count
                       ? pod_device_info_add(&pod->store->checkpoint, &pod->spec->metadata)
                       : NULL;
        if (info && device_allocation_add(info, pod->container->name, pod->resource, ids))
                device_store_mark_changed(pod->store);
}

static void on_preference(void *userdata, const GrpcReply *reply) {
        const Plugin__PreferredAllocationResponse *response = reply->response;
        StringList preferred = {};
        PendingPod *pod = userdata;

        if (!response)
                log_warning(
                        "The device plugin for %s did not say which devices it prefers, so any will do: %s",
                        pod->resource, reply->message);
        else if (response->n_container_responses > 0)
                preferred = PROTO_STRINGS(response->container_responses[0], deviceids);

        pod->awaits_preference = false;
        record_selection(pod, preferred);
        device_store_schedule_sync(pod->store);

        /* Before any other pod, so that two pods do not each get half of what they need. */
        advance(pod);
}

/* A set's ids as a repeated field, which points into the set. */
static char **borrow_ids(Arena *arena, json_t *set, size_t *count) {
        char **ids = arena_new(arena, char *, json_object_size(set));

        FOREACH_JSON_MEMBER(id, value, ids ? set : NULL)
                ids[(*count)++] = protobuf_string(id);
        return ids;
}

static void request_preference(PendingPod *pod, json_t *available, json_t *required) {
        Plugin__ContainerPreferredAllocationRequest
                own = PLUGIN__CONTAINER_PREFERRED_ALLOCATION_REQUEST__INIT,
                *all = &own;
        Plugin__PreferredAllocationRequest request = PLUGIN__PREFERRED_ALLOCATION_REQUEST__INIT;
        _cleanup_(arena_done) Arena arena = {};

        own.available_deviceids = borrow_ids(&arena, available, &own.n_available_deviceids);
        own.must_include_deviceids = borrow_ids(&arena, required, &own.n_must_include_deviceids);
        own.allocation_size = (int32_t) pod->count;
        request.container_requests = &all;
        request.n_container_requests = 1;
        pod->awaits_preference = grpc_call(plugin_of(pod)->channel, &get_preferred_allocation, &request,
                                           PREFERENCE_TIMEOUT_USEC, on_preference, pod, &pod->call) >= 0;
}

static void on_allocated(void *userdata, const GrpcReply *reply) {
        const Plugin__AllocateResponse *response = reply->response;
        PendingPod *pod = userdata;
        DeviceAllocation *allocation = allocation_of(pod);
        Error error;

        if (!response || response->n_container_responses != 1)
                allocate_failed(pod, response ? "its answer is not about one container" : reply->message);
        else if (edits_from_allocate_response(response->container_responses[0], &allocation->edits, &error) <
                 0)
                allocate_failed(pod, error.message);
        else {
                allocation->pre_start = (OptionalBool){ true, plugin_of(pod)->pre_start_required };
                pod->backoff = (Backoff){};
                device_store_mark_changed(pod->store);
        }
}

/* The four stages follow. Each returns whether the limit that is being served has passed it. */

/* Devices that were selected, but not yet allocated by the plugin, may have failed or gone since. */
static bool drop_unhealthy_selection(PendingPod *pod) {
        DeviceAllocation *allocation = allocation_of(pod);

        if (!allocation || allocation->edits)
                return true;
        if (!passes(pod,
                    device_plugins_check_connected(&pod->allocator->plugins, pod->resource, &pod->error)))
                return false;

        FOREACH_ITEM(id, allocation->ids)
                if (!device_plugin_is_healthy(plugin_of(pod), *id)) {
                        device_allocation_remove(info_of(pod->store, pod->spec), allocation);
                        device_store_mark_changed(pod->store);
                        break;
                }
        return true;
}

/* Comes before any selection: a pod that holds some devices while it waits for others could block another
 * pod for good. */
static bool check_enough_for_pod(PendingPod *pod) {
        return allocation_of(pod) ||
               passes(pod, device_plugins_check_supply(&pod->allocator->plugins, pod->spec, pod->resource,
                                                       &pod->error));
}

static bool select_devices(PendingPod *pod) {
        _cleanup_json_ json_t *available = NULL, *required = NULL;

        if (allocation_of(pod))
                return true;
        set_waiting(pod);
        FOREACH_TAILQ(other, &pod->allocator->pending, pods)
                if (other->awaits_preference && streq(other->resource, pod->resource))
                        return false;

        find_candidates(pod, &required, &available);
        (void) json_object_update(available, required);
        if (pod->count > json_object_size(available))
                set_failing(pod, "container %s needs more of %s than are healthy and free",
                            pod->container->name, pod->resource);
        else if (plugin_of(pod)->has_preferred_allocation && pod->count > json_object_size(required))
                request_preference(pod, available, required);
        else
                record_selection(pod, (StringList){});
        return allocation_of(pod);
}

static bool call_allocate(PendingPod *pod) {
        Plugin__ContainerAllocateRequest own = PLUGIN__CONTAINER_ALLOCATE_REQUEST__INIT, *all = &own;
        Plugin__AllocateRequest request = PLUGIN__ALLOCATE_REQUEST__INIT;
        const DeviceAllocation *allocation = allocation_of(pod);

        if (allocation->edits)
                return true;
        set_waiting(pod);
        if (store_writer_is_failing(&pod->store->writer, &pod->error))
                pod->progress = PROGRESS_FAILING;
        if (!device_store_is_saved(pod->store) || !device_store_is_due(pod->store, &pod->backoff))
                return false;

        own.devices_ids = (char **) allocation->ids.items;
        own.n_devices_ids = allocation->ids.count;
        request.container_requests = &all;
        request.n_container_requests = 1;
        if (grpc_call(plugin_of(pod)->channel, &allocate, &request, ALLOCATE_TIMEOUT_USEC, on_allocated, pod,
                      &pod->call) < 0)
                allocate_failed(pod, "out of memory");
        return false;
}

/* Takes all of the pod's limits through one stage after the other, until one has to wait. */
static void advance(PendingPod *pod) {
        static bool (*const stages[])(PendingPod *) = { drop_unhealthy_selection, check_enough_for_pod,
                                                        select_devices, call_allocate };

        if (pod->call)
                return;
        for (size_t i = 0; i < ELEMENTSOF(stages); i++)
                FOREACH_ITEM(container, pod->spec->containers)
                        FOREACH_ITEM(limit, container->resources.bounds[BOUND_LIMIT]) {
                                pod->container = container;
                                pod->resource = limit->name;
                                pod->count = (size_t) quantity_to_units(limit->quantity);
                                if (device_plugins_serve(&pod->allocator->plugins, pod->spec, limit) &&
                                    !stages[i](pod))
                                        return;
                        }
        pod->progress = PROGRESS_DONE;
}

static void sync_pods(void *state) {
        FOREACH_TAILQ(pod, &((DeviceAllocator *) state)->pending, pods)
                advance(pod);
}

static Progress prepare(void *state, PodSpec *spec, PrepareStatus *status) {
        DeviceAllocator *allocator = state;
        PendingPod *pod = pending_pod_find(allocator, spec->metadata.uid);

        if (!pod) {
                pod = malloc(sizeof(PendingPod));
                if (!pod)
                        return error_set(&status->error, PROGRESS_FAILING, "out of memory");
                *pod = (PendingPod){ allocator, allocator->plugins.store, .spec = pod_spec_ref(spec) };
                TAILQ_INSERT_TAIL(&allocator->pending, pod, pods);

                /* Gives a pod from a kubelet's checkpoint its names. */
                if (info_of(pod->store, spec))
                        (void) pod_device_info_add(&pod->store->checkpoint, &spec->metadata);
                advance(pod);
        }

        if (pod->progress == PROGRESS_DONE) {
                pending_pod_free(pod);
                return PROGRESS_DONE;
        }
        status->error = pod->error;
        return pod->progress;
}

/* The device plugin API has no call to give devices back. */
static Progress release(void *state, const char *pod_uid, Error *error) {
        DeviceAllocator *allocator = state;
        PodDeviceInfo *info = pod_device_info_find(&allocator->plugins.store->checkpoint, pod_uid);
        PendingPod *pod = pending_pod_find(allocator, pod_uid);

        if (pod)
                pending_pod_free(pod);
        while (info && info->allocations.count > 0) {
                device_allocation_remove(info, info->allocations.items);
                device_store_mark_changed(allocator->plugins.store);
        }
        return PROGRESS_DONE;
}

static void add_edits(const void *state, const PodSpec *spec, const ContainerSpec *container,
                      json_t *edits) {
        const PodDeviceInfo *info = info_of(((const DeviceAllocator *) state)->plugins.store, spec);

        if (info)
                FOREACH_ITEM(allocation, info->allocations)
                        if (streq(allocation->container, container->name))
                                edits_merge(edits, allocation->edits);
}

bool device_allocator_lacks_allocation(const DeviceAllocator *allocator, const PodSpec *spec,
                                       const ContainerSpec *container) {
        const DeviceStore *store = allocator->plugins.store;

        FOREACH_ITEM(limit, container->resources.bounds[BOUND_LIMIT])
                if (device_plugins_serve(&allocator->plugins, spec, limit) &&
                    !device_allocation_find(info_of(store, spec), container->name, limit->name))
                        return true;
        return false;
}

int device_allocator_pre_start(const DeviceAllocator *allocator, const PodSpec *spec,
                               const ContainerSpec *container, size_t *cursor, GrpcHandler handler,
                               void *userdata, GrpcCall **handle, Error *error) {
        Plugin__PreStartContainerRequest request = PLUGIN__PRE_START_CONTAINER_REQUEST__INIT;
        const PodDeviceInfo *info = info_of(allocator->plugins.store, spec);

        while (info && *cursor < info->allocations.count) {
                const DeviceAllocation *allocation = &info->allocations.items[(*cursor)++];
                const DevicePlugin *plugin = device_plugins_find(&allocator->plugins, allocation->resource);
                bool is_connected = plugin && plugin->is_connected;

                if (!streq(allocation->container, container->name) ||
                    !(is_connected ? plugin->pre_start_required : allocation->pre_start.value))
                        continue;
                if (!is_connected)
                        return error_set(
                                error, -ENOTCONN,
                                "the device plugin for %s must prepare each start; check that it runs on this node",
                                allocation->resource);

                request.devices_ids = (char **) allocation->ids.items;
                request.n_devices_ids = allocation->ids.count;
                if (grpc_call(plugin->channel, &pre_start, &request, PRE_START_TIMEOUT_USEC, handler,
                              userdata, handle) < 0)
                        return error_set(error, -ENOMEM, "%m");
                return 1;
        }
        return 0;
}

/* The plugin may no longer have the fault that failed a call, so the next sync repeats it at once. */
static void on_plugin_connected(void *userdata) {
        FOREACH_TAILQ(pod, &((DeviceAllocator *) userdata)->pending, pods)
                pod->backoff = (Backoff){};
}

static int init(void *state, const ProviderContext *context, const ResourcePaths *paths) {
        DeviceAllocator *allocator = state;

        TAILQ_INIT(&allocator->pending);
        allocator->plugins = (DevicePlugins){ context->store, on_plugin_connected, allocator };
        allocator->topology = context->topology;
        return device_plugins_start(&allocator->plugins, context->registry, paths->plugins);
}

static void done(void *state) {
        DeviceAllocator *allocator = state;

        for (PendingPod *pod = TAILQ_FIRST(&allocator->pending), *next; pod; pod = next) {
                next = TAILQ_NEXT(pod, pods);
                pending_pod_free(pod);
        }
        device_plugins_done(&allocator->plugins);
}

const ResourceProvider device_plugin_provider = {
        .event_reason = REASON_FAILED_DEVICES,
        .state_size = sizeof(DeviceAllocator),
        .init = init,
        .done = done,
        .sync = sync_pods,
        .prepare = prepare,
        .add_edits = add_edits,
        .release = release,
};
