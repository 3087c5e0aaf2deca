/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gets a pod its device plugins' devices: first chooses all of them, then has each allocated. */
#include <inttypes.h>

#include "api/pod/resources.h"
#include "base/log.h"
#include "cri/cri.h"
#include "resource/choice.h"
#include "resource/parts.h"

#define PREFERENCE_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define ALLOCATE_TIMEOUT_USEC (45 * USEC_PER_SEC)
#define PRE_START_TIMEOUT_USEC (30 * USEC_PER_SEC)

static const GrpcMethod get_preference =
        PLUGIN_METHOD("/v1beta1.DevicePlugin/GetPreferredAllocation", choices, id_lists);
static const GrpcMethod allocate = PLUGIN_METHOD("/v1beta1.DevicePlugin/Allocate", id_lists, allocations);
static const GrpcMethod pre_start = PLUGIN_METHOD("/v1beta1.DevicePlugin/PreStartContainer", ids, empty);

/* For one pod, until it has them all. */
typedef struct Errand {
        Devices *devices;
        LIST_ENTRY(Errand) errands;
        PodSpec *spec;

        /* What it is at. */
        const ContainerSpec *container;
        const Resource *limit;
        GrpcCall *call;
        bool is_choosing;

        Backoff backoff;
        Progress progress;
        Error error;
} Errand;

static void errand_free(Errand *errand) {
        LIST_REMOVE(errand, errands);
        if (errand->is_choosing)
                devices_stir(errand->devices);
        grpc_call_cancel(errand->call);
        pod_spec_unref(errand->spec);
        free(errand);
}

void errands_cancel(Devices *devices, const char *pod_uid) {
        for (Errand *errand = LIST_FIRST(&devices->errands), *next; errand; errand = next) {
                next = LIST_NEXT(errand, errands);
                if (!pod_uid || streq(errand->spec->metadata.uid, pod_uid))
                        errand_free(errand);
        }
}

static json_t *pod_of(const Errand *errand) {
        return json_object_get(errand->devices->ledger.pods, errand->spec->metadata.uid);
}

static json_t *allocation_of(const Errand *errand) {
        return allocation_find(pod_of(errand), errand->container->name, errand->limit->name);
}

#define stall(errand, ...) ((errand)->progress = error_set(&(errand)->error, PROGRESS_FAILING, __VA_ARGS__))

static void fail(Errand *errand, const char *why) {
        stall(errand, "the device plugin for %s did not allocate: %s", errand->limit->name, why);
        backoff_extend(&errand->backoff, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        devices_stir(errand->devices);
}

/* While it is tried again, a failure stays what the pod shows. */
static void note_waiting(Errand *errand) {
        if (errand->backoff.delay == 0)
                errand->progress = error_set(&errand->error, PROGRESS_PENDING,
                                             "waiting for the device plugin for %s", errand->limit->name);
}

static char **borrow_ids(Arena *arena, const json_t *ids, size_t *ret_count) {
        char **texts = arena_new(arena, char *, json_array_size(ids));

        *ret_count = 0;
        FOREACH_JSON(id, texts ? ids : NULL)
                texts[(*ret_count)++] = cri_string(json_string_value(id));
        return texts;
}

static void advance(Errand *errand);

/* Nothing is taken unless there are enough, which may have changed while the plugin was asked. */
static void take(Errand *errand, const json_t *preferred) {
        Ledger *ledger = &errand->devices->ledger;
        const char *resource = errand->limit->name;
        const Plugin *plugin = plugin_find(errand->devices, resource);
        size_t count = (size_t) quantity_to_units(errand->limit->quantity);
        _cleanup_json_ json_t *free_ids = choice_free(ledger->pods, resource, plugin->health),
                              *reusable = choice_reusable(pod_of(errand), errand->spec, errand->container,
                                                          resource, plugin->health),
                              *ids = choice_make(count, reusable, preferred, free_ids);

        if (json_array_size(ids) == count &&
            json_array_append_new(
                    json_ensure_array(ledger_pod(ledger, &errand->spec->metadata), "allocations"),
                    json_pack("{s:s, s:s, s:O}", "container", errand->container->name, "resource", resource,
                              "ids", ids)) >= 0)
                ledger_touch(errand->devices);
}

static void on_preference(void *userdata, const GrpcReply *reply) {
        const Plugin__IdLists *lists = reply->response;
        _cleanup_json_ json_t *preferred = json_array();
        Errand *errand = userdata;

        if (!lists)
                log_warning(
                        "The device plugin for %s did not say which devices it prefers, so any will do: %s",
                        errand->limit->name, reply->message);
        for (size_t i = 0; lists && lists->n_containers > 0 && i < lists->containers[0]->n_ids; i++)
                json_append(&preferred, json_string(lists->containers[0]->ids[i]));

        errand->is_choosing = false;
        take(errand, preferred);
        devices_stir(errand->devices);

        /* At once, so that two pods do not each get half of what they need. */
        advance(errand);
}

static void ask_preference(Errand *errand, const Plugin *plugin, json_t *reusable, json_t *free_ids) {
        Plugin__Choice choice = PLUGIN__CHOICE__INIT, *choices = &choice;
        Plugin__Choices request = PLUGIN__CHOICES__INIT;
        _cleanup_(arena_done) Arena arena = {};

        (void) json_array_extend(free_ids, reusable);
        choice.available = borrow_ids(&arena, free_ids, &choice.n_available);
        choice.required = borrow_ids(&arena, reusable, &choice.n_required);
        choice.size = (int32_t) quantity_to_units(errand->limit->quantity);
        request.containers = &choices;
        request.n_containers = 1;
        errand->is_choosing = grpc_call(plugin->channel, &get_preference, &request, PREFERENCE_TIMEOUT_USEC,
                                        on_preference, errand, &errand->call) >= 0;
}

static bool another_is_choosing(const Errand *errand) {
        const Errand *other;

        LIST_FOREACH(other, &errand->devices->errands, errands)
                if (other->is_choosing && streq(other->limit->name, errand->limit->name))
                        return true;
        return false;
}

static const Plugin *require_plugin(Errand *errand) {
        const Plugin *plugin = plugin_find(errand->devices, errand->limit->name);

        if (plugin && plugin->is_up)
                return plugin;
        stall(errand, "no device plugin offers %s; check that it runs on this node", errand->limit->name);
        return NULL;
}

/* These stages return whether the limit that the errand is at has passed them. */

/* Devices that were chosen but not handed over may have failed or gone since. */
static bool check_choice(Errand *errand) {
        json_t *own = allocation_of(errand);
        const Plugin *plugin;
        bool is_sound = true;

        if (!own || json_object_get(own, "edits"))
                return true;
        plugin = require_plugin(errand);
        if (!plugin)
                return false;

        FOREACH_JSON(id, json_object_get(own, "ids"))
                is_sound = is_sound && plugin_is_healthy(plugin, json_string_value(id));
        if (!is_sound) {
                allocation_remove(pod_of(errand), errand->container->name, errand->limit->name);
                ledger_touch(errand->devices);
        }
        return true;
}

/* Before it takes any: a pod that holds some while it waits for others could block another for good. */
static bool check_supply(Errand *errand) {
        const char *resource = errand->limit->name;
        int64_t needed = quantity_to_units(pod_aggregate(errand->spec, BOUND_LIMIT, resource).total);
        _cleanup_json_ json_t *others = json_copy(errand->devices->ledger.pods), *usable = NULL;
        const Plugin *plugin;

        if (allocation_of(errand))
                return true;
        plugin = require_plugin(errand);
        if (!plugin)
                return false;

        (void) json_object_del(others, errand->spec->metadata.uid);
        usable = others ? choice_free(others, resource, plugin->health) : NULL;
        if ((int64_t) json_array_size(usable) < needed)
                stall(errand,
                      "the pod needs %" PRIi64
                      " of %s, and %zu are healthy and free; see \"keelctl get devices\"",
                      needed, resource, json_array_size(usable));
        return (int64_t) json_array_size(usable) >= needed;
}

static bool choose(Errand *errand) {
        const char *resource = errand->limit->name;
        const Plugin *plugin = plugin_find(errand->devices, resource);
        _cleanup_json_ json_t *free_ids = NULL, *reusable = NULL;
        int64_t lacking;

        if (allocation_of(errand))
                return true;
        note_waiting(errand);
        if (another_is_choosing(errand))
                return false;

        free_ids = choice_free(errand->devices->ledger.pods, resource, plugin->health);
        reusable =
                choice_reusable(pod_of(errand), errand->spec, errand->container, resource, plugin->health);
        lacking = quantity_to_units(errand->limit->quantity) - (int64_t) json_array_size(reusable);
        if (lacking > (int64_t) json_array_size(free_ids))
                stall(errand, "container %s needs more of %s than are healthy and free",
                      errand->container->name, resource);
        else if (plugin->has_preferences && lacking > 0)
                ask_preference(errand, plugin, reusable, free_ids);
        else
                take(errand, NULL);
        return allocation_of(errand);
}

static void on_allocated(void *userdata, const GrpcReply *reply) {
        const Plugin__Allocations *response = reply->response;
        Errand *errand = userdata;
        json_t *edits;
        Error error;

        if (!response || response->n_containers != 1)
                fail(errand, response ? "its answer is not about one container" : reply->message);
        else if (edits_from_allocation(response->containers[0], &edits, &error) < 0)
                fail(errand, error.message);
        else if (json_object_update_new(
                         allocation_of(errand),
                         json_pack("{s:o, s:b}", "edits", edits, "preStart",
                                   plugin_find(errand->devices, errand->limit->name)->wants_pre_start)) < 0)
                fail(errand, "out of memory");
        else {
                errand->backoff = (Backoff){};
                ledger_touch(errand->devices);
        }
}

static bool hand_over(Errand *errand) {
        Plugin__Ids ids = PLUGIN__IDS__INIT, *lists = &ids;
        Plugin__IdLists request = PLUGIN__ID_LISTS__INIT;
        _cleanup_(arena_done) Arena arena = {};

        if (json_object_get(allocation_of(errand), "edits"))
                return true;
        note_waiting(errand);
        if (errand->devices->ledger.failure < 0)
                errand->progress = ledger_saved(&errand->devices->ledger, &errand->error);
        if (ledger_saved(&errand->devices->ledger, &(Error){}) != PROGRESS_DONE ||
            !devices_is_due(errand->devices, &errand->backoff))
                return false;

        ids.ids = borrow_ids(&arena, json_object_get(allocation_of(errand), "ids"), &ids.n_ids);
        request.containers = &lists;
        request.n_containers = 1;
        if (arena.exhausted ||
            grpc_call(plugin_find(errand->devices, errand->limit->name)->channel, &allocate, &request,
                      ALLOCATE_TIMEOUT_USEC, on_allocated, errand, &errand->call) < 0)
                fail(errand, "out of memory");
        return false;
}

/* In a cluster, a resource that no plugin has ever offered is one that only the scheduler counts. */
static bool is_of_plugin(const Devices *devices, const PodSpec *spec, const Resource *limit) {
        return resource_is_extended(limit->name) && limit->quantity.nanos > 0 &&
               (!spec->assigned || json_has_string(devices->ledger.resources, limit->name));
}

bool devices_are_owed(const Devices *devices, const PodSpec *spec, const ContainerSpec *container) {
        const json_t *pod = json_object_get(devices->ledger.pods, spec->metadata.uid);

        FOREACH_ITEM(limit, container->resources.bounds[BOUND_LIMIT])
                if (is_of_plugin(devices, spec, limit) &&
                    !allocation_find(pod, container->name, limit->name))
                        return true;
        return false;
}

static void advance(Errand *errand) {
        static bool (*const stages[])(Errand *) = { check_choice, check_supply, choose, hand_over };

        if (errand->call)
                return;
        for (size_t i = 0; i < ELEMENTSOF(stages); i++)
                FOREACH_ITEM(container, errand->spec->containers)
                        FOREACH_ITEM(limit, container->resources.bounds[BOUND_LIMIT]) {
                                errand->container = container;
                                errand->limit = limit;
                                if (is_of_plugin(errand->devices, errand->spec, limit) && !stages[i](errand))
                                        return;
                        }
        errand->progress = PROGRESS_DONE;
}

void errands_tend(Devices *devices) {
        Errand *errand;

        LIST_FOREACH(errand, &devices->errands, errands)
                advance(errand);
}

void errands_retry_now(Devices *devices) {
        Errand *errand;

        LIST_FOREACH(errand, &devices->errands, errands)
                errand->backoff = (Backoff){};
}

/* Pods are served in the order in which they asked. */
static Errand *errand_for(Devices *devices, PodSpec *spec) {
        Errand *errand, *last = NULL;

        LIST_FOREACH(errand, &devices->errands, errands) {
                if (streq(errand->spec->metadata.uid, spec->metadata.uid))
                        return errand;
                last = errand;
        }

        errand = malloc(sizeof(Errand));
        if (!errand)
                return NULL;
        *errand = (Errand){ devices, .spec = pod_spec_ref(spec) };
        if (last)
                LIST_INSERT_AFTER(last, errand, errands);
        else
                LIST_INSERT_HEAD(&devices->errands, errand, errands);

        if (pod_of(errand))
                (void) ledger_pod(&devices->ledger, &spec->metadata);
        advance(errand);
        return errand;
}

Progress devices_allocate(Devices *devices, PodSpec *spec, Error *error) {
        Errand *errand = errand_for(devices, spec);

        if (!errand)
                return error_set(error, PROGRESS_FAILING, "out of memory");
        if (errand->progress == PROGRESS_DONE) {
                errand_free(errand);
                return PROGRESS_DONE;
        }
        *error = errand->error;
        return errand->progress;
}

int devices_pre_start(Devices *devices, const PodSpec *spec, const ContainerSpec *container, size_t *cursor,
                      GrpcHandler handler, void *userdata, GrpcCall **handle, Error *error) {
        const json_t *all =
                json_object_get(json_object_get(devices->ledger.pods, spec->metadata.uid), "allocations");
        _cleanup_(arena_done) Arena arena = {};
        Plugin__Ids request = PLUGIN__IDS__INIT;

        for (const json_t *allocation; (allocation = json_array_get(all, (*cursor)++));) {
                const char *resource = strempty(json_get_string(allocation, "resource"));
                const Plugin *plugin = plugin_find(devices, resource);
                bool is_up = plugin && plugin->is_up;

                if (!streq(json_get_string(allocation, "container"), container->name) ||
                    !(is_up ? plugin->wants_pre_start
                            : json_is_true(json_object_get(allocation, "preStart"))))
                        continue;
                if (!is_up)
                        return error_set(
                                error, -ENOTCONN,
                                "the device plugin for %s must prepare each start; check that it runs on this node",
                                resource);

                request.ids = borrow_ids(&arena, json_object_get(allocation, "ids"), &request.n_ids);
                if (arena.exhausted || grpc_call(plugin->channel, &pre_start, &request,
                                                 PRE_START_TIMEOUT_USEC, handler, userdata, handle) < 0)
                        return error_set(error, -ENOMEM, "%m");
                return 1;
        }
        return 0;
}
