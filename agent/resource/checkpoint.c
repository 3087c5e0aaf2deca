/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/checkpoint.h"

#include "base/checkpoint.h"

/* Without a directory, because store.c reads and writes the file. */
static const CheckpointType checkpoint_type = { .version = 1 };

/* Whether memory ran out since the last check. These arenas live long, so one failure must not stick. */
static int check_memory(Arena *arena) {
        int r = arena->exhausted ? -ENOMEM : 0;

        arena->exhausted = false;
        return r;
}

static const char *copy_string(Arena *arena, const char *text) {
        return arena_strdup(arena, strempty(text)) ?: "";
}

static StringList string_list_from_json(Arena *arena, const json_t *array) {
        StringList list = { arena_new(arena, const char *, json_array_size(array)) };

        FOREACH_JSON(item, list.items ? array : NULL)
                list.items[list.count++] = copy_string(arena, json_string_value(item));
        return list;
}

static json_t *string_list_to_json(StringList list) {
        json_t *array = json_array();

        FOREACH_ITEM(text, list)
                json_append(&array, json_string(*text));
        return array;
}

bool device_checkpoint_has_resource(const DeviceCheckpoint *checkpoint, const char *resource) {
        FOREACH_ITEM(known, checkpoint->resources)
                if (streq(*known, resource))
                        return true;
        return false;
}

int device_checkpoint_add_resource(DeviceCheckpoint *checkpoint, const char *resource) {
        if (device_checkpoint_has_resource(checkpoint, resource))
                return 0;
        resource = arena_strdup(&checkpoint->arena, resource);
        return resource && ARRAY_PUSH(checkpoint->resources, resource) ? 0 : -ENOMEM;
}

DeviceAllocation *device_allocation_find(const PodDeviceInfo *pod, const char *container,
                                         const char *resource) {
        if (pod)
                FOREACH_ITEM(allocation, pod->allocations)
                        if (streq(allocation->container, container) && streq(allocation->resource, resource))
                                return allocation;
        return NULL;
}

void device_allocation_remove(PodDeviceInfo *pod, DeviceAllocation *allocation) {
        const DeviceAllocation *last = &pod->allocations.items[--pod->allocations.count];

        arena_done(&allocation->arena);
        json_decref(allocation->edits);
        memmove(allocation, allocation + 1, (size_t) (last - allocation) * sizeof(DeviceAllocation));
}

DeviceAllocation *device_allocation_add(PodDeviceInfo *pod, const char *container, const char *resource,
                                        const json_t *ids) {
        DeviceAllocation *allocation = device_allocation_find(pod, container, resource);

        if (allocation)
                device_allocation_remove(pod, allocation);
        allocation = ARRAY_APPEND(pod->allocations);
        if (!allocation)
                return NULL;

        allocation->container = copy_string(&allocation->arena, container);
        allocation->resource = copy_string(&allocation->arena, resource);
        allocation->ids = string_list_from_json(&allocation->arena, ids);
        if (!allocation->arena.exhausted)
                return allocation;
        device_allocation_remove(pod, allocation);
        return NULL;
}

PodDeviceInfo *pod_device_info_find(const DeviceCheckpoint *checkpoint, const char *uid) {
        FOREACH_TAILQ(pod, &checkpoint->pods, pods)
                if (streq(pod->uid, uid))
                        return pod;
        return NULL;
}

void pod_device_info_remove(DeviceCheckpoint *checkpoint, PodDeviceInfo *pod) {
        TAILQ_REMOVE(&checkpoint->pods, pod, pods);
        while (pod->allocations.count > 0)
                device_allocation_remove(pod, pod->allocations.items);
        free(pod->allocations.items);
        arena_done(&pod->arena);
        free(pod);
}

PodDeviceInfo *pod_device_info_add(DeviceCheckpoint *checkpoint, const Metadata *metadata) {
        PodDeviceInfo *pod = pod_device_info_find(checkpoint, metadata->uid);

        if (!pod) {
                pod = calloc(1, sizeof(PodDeviceInfo));
                if (!pod)
                        return NULL;
                pod->uid = copy_string(&pod->arena, metadata->uid);
                TAILQ_INSERT_TAIL(&checkpoint->pods, pod, pods);
        }
        if (isempty(pod->name)) {
                pod->namespace = copy_string(&pod->arena, metadata->namespace);
                pod->name = copy_string(&pod->arena, metadata->name);
        }
        return check_memory(&pod->arena) < 0 ? NULL : pod;
}

int pod_device_info_add_claim(PodDeviceInfo *pod, const char *name, const char *claim_uid) {
        string_map_add_missing(&pod->arena, &pod->claims,
                               &(StringMap){ &(StringPair){ name, claim_uid }, 1 });
        return check_memory(&pod->arena);
}

void claim_driver_remove(ClaimDriver *driver) {
        TAILQ_REMOVE(&driver->claim->drivers, driver, drivers);
        grpc_call_cancel(driver->call);
        free(driver->failure);
}

int claim_driver_set_prepared(ClaimDriver *driver, const json_t *devices) {
        Arena *arena = &driver->claim->arena;

        driver->prepared.items = arena_new(arena, PreparedDevice, json_array_size(devices));
        driver->prepared.count = 0;
        FOREACH_JSON(device, driver->prepared.items ? devices : NULL)
                driver->prepared.items[driver->prepared.count++] = (PreparedDevice){
                        string_list_from_json(arena, json_object_get(device, "requests")),
                        string_list_from_json(arena, json_object_get(device, "cdi")),
                        copy_string(arena, json_get_string(device, "pool")),
                        copy_string(arena, json_get_string(device, "name")),
                };
        if (!arena->exhausted)
                driver->stage = CLAIM_STAGE_PREPARED;
        return check_memory(arena);
}

json_t *prepared_device_to_json(const PreparedDevice *device) {
        return json_pack("{s:o, s:o, s:s*, s:s*}", "requests", string_list_to_json(device->requests), "cdi",
                         string_list_to_json(device->cdi_ids), "pool",
                         isempty(device->pool) ? NULL : device->pool, "name",
                         isempty(device->name) ? NULL : device->name);
}

static ClaimDriver *claim_driver_add(ClaimInfo *claim, const char *name) {
        ClaimDriver *driver;

        TAILQ_FOREACH(driver, &claim->drivers, drivers)
                if (streq(driver->name, name))
                        return driver;

        driver = arena_new(&claim->arena, ClaimDriver, 1);
        if (driver) {
                *driver = (ClaimDriver){ .claim = claim, .name = copy_string(&claim->arena, name) };
                TAILQ_INSERT_TAIL(&claim->drivers, driver, drivers);
        }
        return driver;
}

int claim_info_set_devices(ClaimInfo *claim, const json_t *devices) {
        ClaimDriver *driver;

        /* A removed driver stays in the arena, so the loop may go on from it. */
        TAILQ_FOREACH(driver, &claim->drivers, drivers)
                if (!json_object_get(devices, driver->name))
                        claim_driver_remove(driver);
        FOREACH_JSON_MEMBER(name, ids, devices)
                if ((driver = claim_driver_add(claim, name)))
                        driver->devices = string_list_from_json(&claim->arena, ids);
        return check_memory(&claim->arena);
}

static json_t *claim_devices_to_json(const ClaimInfo *claim) {
        json_t *devices = json_object();

        FOREACH_TAILQ(driver, &claim->drivers, drivers)
                (void) json_object_set_new(devices, driver->name, string_list_to_json(driver->devices));
        return devices;
}

bool claim_info_has_devices(const ClaimInfo *claim, const json_t *devices) {
        _cleanup_json_ json_t *own = claim_devices_to_json(claim);

        return json_equal(own, devices);
}

ClaimInfo *claim_info_find(const DeviceCheckpoint *checkpoint, const char *uid) {
        FOREACH_TAILQ(claim, &checkpoint->claims, claims)
                if (streq(claim->uid, uid))
                        return claim;
        return NULL;
}

void claim_info_remove(DeviceCheckpoint *checkpoint, ClaimInfo *claim) {
        TAILQ_REMOVE(&checkpoint->claims, claim, claims);
        while (!TAILQ_EMPTY(&claim->drivers))
                claim_driver_remove(TAILQ_FIRST(&claim->drivers));
        arena_done(&claim->arena);
        free(claim);
}

ClaimInfo *claim_info_add(DeviceCheckpoint *checkpoint, const Metadata *metadata) {
        ClaimInfo *claim = calloc(1, sizeof(ClaimInfo));

        if (!claim)
                return NULL;
        claim->uid = copy_string(&claim->arena, metadata->uid);
        claim->namespace = copy_string(&claim->arena, metadata->namespace);
        claim->name = copy_string(&claim->arena, metadata->name);
        TAILQ_INIT(&claim->drivers);
        TAILQ_INSERT_TAIL(&checkpoint->claims, claim, claims);
        if (!claim->arena.exhausted)
                return claim;
        claim_info_remove(checkpoint, claim);
        return NULL;
}

void device_checkpoint_done(DeviceCheckpoint *checkpoint) {
        while (!TAILQ_EMPTY(&checkpoint->pods))
                pod_device_info_remove(checkpoint, TAILQ_FIRST(&checkpoint->pods));
        while (!TAILQ_EMPTY(&checkpoint->claims))
                claim_info_remove(checkpoint, TAILQ_FIRST(&checkpoint->claims));
        free(checkpoint->resources.items);
        arena_done(&checkpoint->arena);
}

#define METADATA_OF(uid, json) \
        (&(Metadata){ json_get_string(json, "name"), json_get_string(json, "namespace"), uid })

static int parse_pod(DeviceCheckpoint *checkpoint, const char *uid, const json_t *json, bool is_same_boot) {
        PodDeviceInfo *pod = pod_device_info_add(checkpoint, METADATA_OF(uid, json));

        if (!pod)
                return -ENOMEM;
        pod->is_releasing = json_is_true(json_object_get(json, "leaving"));
        FOREACH_JSON_MEMBER(name, claim_uid, json_object_get(json, "claims"))
                if (pod_device_info_add_claim(pod, name, json_string_value(claim_uid)) < 0)
                        return -ENOMEM;

        FOREACH_JSON(item, json_object_get(json, "allocations")) {
                const json_t *pre_start = json_object_get(item, "preStart");
                DeviceAllocation *allocation = device_allocation_add(pod, json_get_string(item, "container"),
                                                                     json_get_string(item, "resource"),
                                                                     json_object_get(item, "ids"));

                if (!allocation)
                        return -ENOMEM;
                allocation->edits = is_same_boot ? json_incref(json_object_get(item, "edits")) : NULL;
                allocation->pre_start = (OptionalBool){ pre_start != NULL, json_is_true(pre_start) };
        }
        return 0;
}

static int parse_claim(DeviceCheckpoint *checkpoint, const char *uid, const json_t *json,
                       bool is_same_boot) {
        ClaimInfo *claim = claim_info_add(checkpoint, METADATA_OF(uid, json));

        if (!claim || claim_info_set_devices(claim, json_object_get(json, "drivers")) < 0)
                return -ENOMEM;
        claim->is_imported = json_is_true(json_object_get(json, "imported"));
        claim->is_releasing = json_is_true(json_object_get(json, "leaving"));

        FOREACH_TAILQ(driver, &claim->drivers, drivers) {
                const json_t *prepared = json_object_get(json_object_get(json, "prepared"), driver->name);

                if (json_has_string(json_object_get(json, "asked"), driver->name))
                        driver->stage = CLAIM_STAGE_ASKED;
                if (prepared && is_same_boot && claim_driver_set_prepared(driver, prepared) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int device_checkpoint_parse(DeviceCheckpoint *checkpoint, const char *text, const char *boot_id) {
        _cleanup_json_ json_t *json = NULL;
        int parsed = checkpoint_parse(&checkpoint_type, text, &json), r;
        bool is_same_boot = streq(json_get_string(json, "bootID"), boot_id);

        TAILQ_INIT(&checkpoint->pods);
        TAILQ_INIT(&checkpoint->claims);
        checkpoint->boot_id = copy_string(&checkpoint->arena, boot_id);
        r = check_memory(&checkpoint->arena);

        FOREACH_JSON(resource, json_object_get(json, "resources"))
                r = r ?: device_checkpoint_add_resource(checkpoint, strempty(json_string_value(resource)));
        FOREACH_JSON_MEMBER(uid, value, json_object_get(json, "pods"))
                r = r ?: parse_pod(checkpoint, uid, value, is_same_boot);
        FOREACH_JSON_MEMBER(uid, value, json_object_get(json, "claims"))
                r = r ?: parse_claim(checkpoint, uid, value, is_same_boot);
        return r ?: parsed;
}

/* Empty lists and false flags are not stored. Takes over the array or object. */
static json_t *unless_empty(json_t *json) {
        if (json_array_size(json) == 0 && json_object_size(json) == 0)
                json_decref(TAKE_PTR(json));
        return json;
}

static json_t *pod_device_info_to_json(const PodDeviceInfo *pod) {
        json_t *allocations = json_array();

        FOREACH_ITEM(allocation, pod->allocations)
                json_append(&allocations,
                            json_build((JsonMembers){
                                    { "container", json_string(allocation->container) },
                                    { "resource", json_string(allocation->resource) },
                                    { "ids", string_list_to_json(allocation->ids) },
                                    { "edits", json_incref(allocation->edits) },
                                    { "preStart", allocation->pre_start.set
                                                          ? json_boolean(allocation->pre_start.value)
                                                          : NULL },
                            }));
        return json_build((JsonMembers){
                { "namespace", json_string(pod->namespace) },
                { "name", json_string(pod->name) },
                { "claims", unless_empty(string_map_to_json(&pod->claims)) },
                { "allocations", unless_empty(allocations) },
                { "leaving", pod->is_releasing ? json_true() : NULL },
        });
}

static json_t *claim_info_to_json(const ClaimInfo *claim) {
        json_t *asked = json_array(), *prepared = json_object();

        FOREACH_TAILQ(driver, &claim->drivers, drivers) {
                if (driver->stage != CLAIM_STAGE_NEW)
                        json_append(&asked, json_string(driver->name));
                if (driver->stage == CLAIM_STAGE_PREPARED) {
                        json_t *devices = json_ensure_array(prepared, driver->name);

                        FOREACH_ITEM(device, driver->prepared)
                                (void) json_array_append_new(devices, prepared_device_to_json(device));
                }
        }
        return json_build((JsonMembers){
                { "namespace", json_string(claim->namespace) },
                { "name", json_string(claim->name) },
                { "drivers", claim_devices_to_json(claim) },
                { "asked", unless_empty(asked) },
                { "prepared", unless_empty(prepared) },
                { "imported", claim->is_imported ? json_true() : NULL },
                { "leaving", claim->is_releasing ? json_true() : NULL },
        });
}

char *device_checkpoint_format(const DeviceCheckpoint *checkpoint) {
        json_t *pods = json_object(), *claims = json_object();

        FOREACH_TAILQ(pod, &checkpoint->pods, pods)
                (void) json_object_set_new(pods, pod->uid, pod_device_info_to_json(pod));
        FOREACH_TAILQ(claim, &checkpoint->claims, claims)
                (void) json_object_set_new(claims, claim->uid, claim_info_to_json(claim));
        return checkpoint_format(&checkpoint_type,
                                 json_pack("{s:s, s:o, s:o, s:o}", "bootID", checkpoint->boot_id,
                                           "resources", string_list_to_json(checkpoint->resources), "pods",
                                           pods, "claims", claims));
}
