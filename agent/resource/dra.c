/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/dra.h"

#include "base/log.h"
#include "cri/cri.h"
#include "resource/edits.h"
#include "resource/resource-claim.h"

#define CALL_TIMEOUT_USEC (45 * USEC_PER_SEC)

static void forget_failure(ClaimDriver *driver) {
        free(TAKE_PTR(driver->failure));
        driver->backoff = (Backoff){};
}

static void call_failed(ClaimDriver *driver, const char *failure) {
        (void) text_replace(&driver->failure, failure);
        device_store_back_off(driver->store, &driver->backoff);
}

static void call_succeeded(ClaimDriver *driver, const char *verb) {
        log_info("Driver %s has %s ResourceClaim %s/%s.", driver->name, verb, driver->claim->namespace,
                 driver->claim->name);
        forget_failure(driver);
        device_store_mark_changed(driver->store);
}

/* Why a call for the driver's claim has failed, or NULL. A macro, since the responses differ in type. */
#define FAILURE_OF(reply, response, driver)                                                      \
        (!(response) ? (reply)->message                                                          \
         : (response)->n_claims != 1 || !streq((response)->claims[0]->key, (driver)->claim->uid) \
                 ? "its answer is not about that claim"                                          \
         : (response)->claims[0]->value && !isempty((response)->claims[0]->value->error)         \
                 ? (response)->claims[0]->value->error                                           \
                 : NULL)

/* Returns why the answer cannot be recorded, or NULL. */
static const char *record_prepared(ClaimDriver *driver, const Plugin__NodePrepareResourceResponse *answer) {
        _cleanup_json_ json_t *devices = json_array();

        for (size_t i = 0; answer && i < answer->n_devices; i++) {
                const PreparedDevice device = { PROTO_STRINGS(answer->devices[i], request_names),
                                                PROTO_STRINGS(answer->devices[i], cdi_device_ids),
                                                answer->devices[i]->pool_name,
                                                answer->devices[i]->device_name };

                json_append(&devices, prepared_device_to_json(&device));
                FOREACH_ITEM(id, device.cdi_ids)
                        if (!cdi_id_is_valid(*id))
                                json_decref(TAKE_PTR(devices));
        }
        if (!devices)
                return "its answer has a CDI device id that is not VENDOR/CLASS=NAME";
        return claim_driver_set_prepared(driver, devices) < 0 ? "out of memory" : NULL;
}

static void on_prepared(void *userdata, const GrpcReply *reply) {
        const Plugin__NodePrepareResourcesResponse *response = reply->response;
        ClaimDriver *driver = userdata;
        const char *failure = FAILURE_OF(reply, response, driver);

        if (response && !failure)
                failure = record_prepared(driver, response->claims[0]->value);

        if (!failure)
                call_succeeded(driver, "prepared");
        else if (driver->claim->is_releasing) /* unprepare it without a back-off */
                device_store_schedule_sync(driver->store);
        else
                call_failed(driver, failure);
}

static void on_unprepared(void *userdata, const GrpcReply *reply) {
        const Plugin__NodeUnprepareResourcesResponse *response = reply->response;
        ClaimDriver *driver = userdata;
        const char *failure = FAILURE_OF(reply, response, driver);

        if (failure) {
                call_failed(driver, failure);
                return;
        }
        call_succeeded(driver, "unprepared");
        claim_driver_remove(driver);
}

/* One call at a time for each claim and driver, so that unpreparing cannot overtake preparing. */
static void call_driver(const DraDrivers *dra, ClaimDriver *driver) {
        Plugin__NodePrepareResourcesRequest request = PLUGIN__NODE_PREPARE_RESOURCES_REQUEST__INIT;
        Plugin__Claim message = PLUGIN__CLAIM__INIT, *messages = &message;
        const DraDriver *instance = dra_drivers_find(dra, driver->name);
        const ClaimInfo *claim = driver->claim;

        if (!instance)
                return;
        if (driver->stage == CLAIM_STAGE_NEW) {
                driver->stage = CLAIM_STAGE_ASKED;
                device_store_mark_changed(dra->store);
        }
        if (driver->call || !device_store_is_saved(dra->store) ||
            !device_store_is_due(dra->store, &driver->backoff))
                return;

        message.uid = protobuf_string(claim->uid);
        message.namespace_ = protobuf_string(claim->namespace);
        message.name = protobuf_string(claim->name);
        request.claims = &messages;
        request.n_claims = 1;
        driver->store = dra->store;
        if (grpc_call(instance->channel,
                      claim->is_releasing ? &instance->methods->unprepare : &instance->methods->prepare,
                      &request, CALL_TIMEOUT_USEC, claim->is_releasing ? on_unprepared : on_prepared, driver,
                      &driver->call) < 0)
                call_failed(driver, "out of memory");
}

static bool is_in_use(const DeviceCheckpoint *checkpoint, const char *claim_uid) {
        FOREACH_TAILQ(pod, &checkpoint->pods, pods)
                FOREACH_ITEM(entry, pod->claims)
                        if (!pod->is_releasing && streq(entry->value, claim_uid))
                                return true;
        return false;
}

static void start_releasing(DeviceStore *store, ClaimInfo *claim) {
        for (ClaimDriver *driver = TAILQ_FIRST(&claim->drivers), *next; driver; driver = next) {
                next = TAILQ_NEXT(driver, drivers);
                forget_failure(driver);
                /* A driver that was never asked has nothing to undo, and may not even be installed. */
                if (driver->stage == CLAIM_STAGE_NEW)
                        claim_driver_remove(driver);
        }
        claim->is_releasing = true;
        device_store_mark_changed(store);
}

static void sync_claims(void *state) {
        const DraDrivers *dra = state;
        DeviceCheckpoint *checkpoint = &dra->store->checkpoint;

        FOREACH_LIST(driver, &dra->list, drivers)
                if (driver->channel)
                        dra_health_sync(&driver->health, dra->store, driver->channel);

        for (ClaimInfo *claim = TAILQ_FIRST(&checkpoint->claims), *next; claim; claim = next) {
                next = TAILQ_NEXT(claim, claims);
                if (!claim->is_releasing && !is_in_use(checkpoint, claim->uid))
                        start_releasing(dra->store, claim);

                FOREACH_TAILQ(driver, &claim->drivers, drivers)
                        if (claim->is_releasing || driver->stage != CLAIM_STAGE_PREPARED)
                                call_driver(dra, driver);

                if (claim->is_releasing && TAILQ_EMPTY(&claim->drivers)) {
                        claim_info_remove(checkpoint, claim);
                        device_store_mark_changed(dra->store);
                }
        }
}

static Progress claim_progress(const DraDrivers *dra, const ClaimInfo *claim, bool releases, Error *error) {
        const char *verb = releases ? "unprepare" : "prepare";
        Progress progress = PROGRESS_DONE;

        FOREACH_TAILQ(driver, &claim->drivers, drivers) {
                if (!releases && driver->stage == CLAIM_STAGE_PREPARED)
                        continue;
                if (releases && !claim->is_releasing)
                        return error_set(error, PROGRESS_PENDING, "releasing ResourceClaim %s", claim->name);
                if (!dra_drivers_find(dra, driver->name))
                        return error_set(
                                error, PROGRESS_FAILING,
                                "DRA driver %s is not registered, and must %s ResourceClaim %s; check that it runs on this node",
                                driver->name, verb, claim->name);
                if (driver->failure)
                        return error_set(error, PROGRESS_FAILING,
                                         "DRA driver %s did not %s ResourceClaim %s: %s", driver->name, verb,
                                         claim->name, driver->failure);
                progress = error_set(error, PROGRESS_PENDING,
                                     "waiting for DRA driver %s to %s ResourceClaim %s", driver->name, verb,
                                     claim->name);
        }
        return progress;
}

/* Only reports, since sync_claims() makes the calls. A pod that is releasing waits for those of its claims
 * that no other pod uses. */
static Progress pod_progress(void *state, const char *pod_uid, Error *error) {
        const DraDrivers *dra = state;
        const DeviceCheckpoint *checkpoint = &dra->store->checkpoint;
        const PodDeviceInfo *pod = pod_device_info_find(checkpoint, pod_uid);
        Progress worst = PROGRESS_DONE;

        if (!pod)
                return PROGRESS_DONE;
        FOREACH_ITEM(entry, pod->claims) {
                const ClaimInfo *claim = claim_info_find(checkpoint, entry->value);

                if (claim && worst != PROGRESS_FAILING &&
                    !(pod->is_releasing && is_in_use(checkpoint, claim->uid)))
                        worst = claim_progress(dra, claim, pod->is_releasing, error) ?: worst;
        }
        return worst != PROGRESS_DONE && store_writer_is_failing(&dra->store->writer, error)
                       ? PROGRESS_FAILING
                       : worst;
}

static Progress prepare(void *state, PodSpec *spec, PrepareStatus *status) {
        return pod_progress(state, spec->metadata.uid, &status->error);
}

/* NULL if the pod has not added that entry of its resourceClaims. */
static const char *claim_uid_of(const DeviceStore *store, const PodSpec *spec, const char *name) {
        const PodDeviceInfo *pod = pod_device_info_find(&store->checkpoint, spec->metadata.uid);

        return pod ? string_map_get(&pod->claims, name) : NULL;
}

const PodResourceClaim *dra_missing_claim(const DeviceStore *store, const PodSpec *spec) {
        FOREACH_ITEM(entry, spec->claims)
                if (!claim_uid_of(store, spec, entry->name))
                        return entry;
        return NULL;
}

static int record_claim(DeviceStore *store, const json_t *object, const char *uid, Error *error) {
        const json_t *metadata = json_object_get(object, "metadata");
        const Metadata names = { json_get_string(metadata, "name"), json_get_string(metadata, "namespace"),
                                 uid };
        _cleanup_json_ json_t *devices = resource_claim_allocation(object);
        ClaimInfo *claim = claim_info_find(&store->checkpoint, uid);

        if (!claim || (claim->is_imported && !claim->is_releasing)) {
                device_store_mark_changed(store);
                claim = claim ?: claim_info_add(&store->checkpoint, &names);
                if (!claim || claim_info_set_devices(claim, devices) < 0)
                        return error_set(error, -ENOMEM, "%m");
                claim->is_imported = false;
        }
        if (claim->is_releasing || !claim_info_has_devices(claim, devices))
                return error_set(error, -EBUSY,
                                 "ResourceClaim %s must first be unprepared after an earlier pod",
                                 names.name);
        return 0;
}

int dra_add_claim(DeviceStore *store, const PodSpec *spec, const PodResourceClaim *entry,
                  const json_t *object, Error *error) {
        const char *uid = strempty(json_get_string(json_object_get(object, "metadata"), "uid"));
        int r = object ? resource_claim_check(object, &spec->metadata, entry, error)
                                 ?: record_claim(store, object, uid, error)
                       : 0;
        PodDeviceInfo *pod;

        if (r < 0)
                return r;
        device_store_mark_changed(store);
        pod = pod_device_info_add(&store->checkpoint, &spec->metadata);
        if (!pod || pod_device_info_add_claim(pod, entry->name, uid) < 0)
                return error_set(error, -ENOMEM, "%m");

        /* The new entry, which is the last, takes the place of one that was imported for the same claim. */
        FOREACH_ITEM(other, pod->claims)
                if (streq(startswith(other->key, IMPORTED_CLAIM_PREFIX), uid))
                        *other = pod->claims.items[--pod->claims.count];
        return 0;
}

/* A device without requests serves them all. A driver may name a subrequest, as "REQUEST/SUBREQUEST". */
static bool serves_request(const PreparedDevice *device, const char *request) {
        FOREACH_ITEM(name, device->requests) {
                const char *rest = startswith(*name, strempty(request));

                if (rest && (*rest == '\0' || *rest == '/'))
                        return true;
        }
        return !request || device->requests.count == 0;
}

void dra_for_each_device(const DeviceStore *store, const PodSpec *spec, const ContainerSpec *container,
                         DraDeviceVisitor visit, void *userdata) {
        FOREACH_ITEM(use, container->claims) {
                const ClaimInfo *claim =
                        claim_info_find(&store->checkpoint, claim_uid_of(store, spec, use->name));

                if (claim)
                        FOREACH_TAILQ(driver, &claim->drivers, drivers)
                                FOREACH_ITEM(device, driver->prepared)
                                        if (serves_request(device, use->request))
                                                visit(userdata, use, driver, device);
        }
}

static void add_cdi_ids(void *edits, const ContainerResourceClaim *use, const ClaimDriver *driver,
                        const PreparedDevice *device) {
        FOREACH_ITEM(id, device->cdi_ids)
                (void) edits_add(edits, "cdi", json_string(*id));
}

static void add_edits(const void *state, const PodSpec *spec, const ContainerSpec *container,
                      json_t *edits) {
        dra_for_each_device(((const DraDrivers *) state)->store, spec, container, add_cdi_ids, edits);
}

const ResourceProvider dra_provider = {
        .event_reason = "FailedPrepareDynamicResources",
        .event_prefix = "Failed to prepare dynamic resources: ",
        .state_size = sizeof(DraDrivers),
        .init = dra_drivers_init,
        .done = dra_drivers_done,
        .sync = sync_claims,
        .prepare = prepare,
        .add_edits = add_edits,
        .release = pod_progress,
};
