/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has each ResourceClaim prepared while a pod uses it, and unprepared after the last. */
#include "base/log.h"
#include "cri/cri.h"
#include "resource/parts.h"
#include "resource/resource-claim.h"

/* What one driver still has to do for one claim. */
typedef struct Preparation {
        Devices *devices;
        LIST_ENTRY(Preparation) preparations;
        char *claim_uid, *driver;

        GrpcCall *call;
        Backoff backoff;
        char *problem;
} Preparation;

static void preparation_free(Preparation *preparation) {
        LIST_REMOVE(preparation, preparations);
        grpc_call_cancel(preparation->call);
        free(preparation->claim_uid);
        free(preparation->driver);
        free(preparation->problem);
        free(preparation);
}

void claims_done(Devices *devices) {
        for (Preparation *preparation = LIST_FIRST(&devices->preparations), *next; preparation;
             preparation = next) {
                next = LIST_NEXT(preparation, preparations);
                preparation_free(preparation);
        }
}

static Preparation *preparation_find(const Devices *devices, const char *claim_uid, const char *driver) {
        Preparation *preparation;

        LIST_FOREACH(preparation, &devices->preparations, preparations)
                if (streq(preparation->claim_uid, claim_uid) && streq(preparation->driver, driver))
                        return preparation;
        return NULL;
}

static Preparation *preparation_new(Devices *devices, const char *claim_uid, const char *driver) {
        Preparation *preparation = malloc(sizeof(Preparation));

        if (!preparation)
                return NULL;
        *preparation = (Preparation){ devices, .claim_uid = strdup(claim_uid), .driver = strdup(driver) };
        LIST_INSERT_HEAD(&devices->preparations, preparation, preparations);
        if (preparation->claim_uid && preparation->driver)
                return preparation;
        preparation_free(preparation);
        return NULL;
}

static json_t *claim_of(const Preparation *preparation) {
        return json_object_get(preparation->devices->ledger.claims, preparation->claim_uid);
}

static bool is_leaving(const json_t *entry) {
        return json_is_true(json_object_get(entry, "leaving"));
}

static bool was_asked(const json_t *claim, const char *driver) {
        return json_has_string(json_object_get(claim, "asked"), driver);
}

static void fail(Preparation *preparation, const char *problem) {
        (void) text_replace(&preparation->problem, problem);
        backoff_extend(&preparation->backoff, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        devices_stir(preparation->devices);
}

static void succeed(Preparation *preparation, const char *deed) {
        const json_t *claim = claim_of(preparation);

        log_info("Driver %s has %s ResourceClaim %s/%s.", preparation->driver, deed,
                 strempty(json_get_string(claim, "namespace")), strempty(json_get_string(claim, "name")));
        ledger_touch(preparation->devices);
        preparation_free(preparation);
}

static json_t *strings(char *const *texts, size_t count) {
        json_t *array = json_array();

        for (size_t i = 0; i < count; i++)
                json_append(&array, json_string(texts[i]));
        return array;
}

/* NULL if it makes no sense. */
static json_t *prepared_devices(const Plugin__Prepared *result) {
        json_t *all = json_array();

        for (size_t i = 0; result && i < result->n_devices; i++) {
                const Plugin__PreparedDevice *device = result->devices[i];

                for (size_t k = 0; k < device->n_cdi_ids; k++)
                        if (!cdi_id_is_valid(device->cdi_ids[k]))
                                json_decref(TAKE_PTR(all));
                json_append(&all, json_pack("{s:o, s:o}", "requests",
                                            strings(device->requests, device->n_requests), "cdi",
                                            strings(device->cdi_ids, device->n_cdi_ids)));
        }
        return all;
}

#define ANSWERS_FOR(response, preparation) \
        ((response)->n_claims == 1 && streq((response)->claims[0]->uid, (preparation)->claim_uid))
#define OTHER_CLAIMS "its answer is not about that claim"

static const char *take_answer(Preparation *preparation, const GrpcReply *reply) {
        const Plugin__PrepareResponse *response = reply->response;
        const Plugin__Prepared *result;

        if (!response || !ANSWERS_FOR(response, preparation))
                return response ? OTHER_CLAIMS : reply->message;

        result = response->claims[0]->result;
        if (result && !isempty(result->error))
                return result->error;
        if (json_object_set_new(json_ensure_object(claim_of(preparation), "prepared"), preparation->driver,
                                prepared_devices(result)) < 0)
                return "its answer has a CDI device id that is not VENDOR/CLASS=NAME";
        return NULL;
}

static void on_prepared(void *userdata, const GrpcReply *reply) {
        Preparation *preparation = userdata;
        const char *problem = take_answer(preparation, reply);

        if (!problem)
                succeed(preparation, "prepared");
        else if (is_leaving(claim_of(preparation)))
                devices_stir(preparation->devices);
        else
                fail(preparation, problem);
}

static void on_unprepared(void *userdata, const GrpcReply *reply) {
        const Plugin__UnprepareResponse *response = reply->response;
        Preparation *preparation = userdata;

        if (!response || !ANSWERS_FOR(response, preparation))
                fail(preparation, response ? OTHER_CLAIMS : reply->message);
        else if (response->claims[0]->result && !isempty(response->claims[0]->result->error))
                fail(preparation, response->claims[0]->result->error);
        else {
                (void) json_object_del(json_object_get(claim_of(preparation), "drivers"),
                                       preparation->driver);
                succeed(preparation, "unprepared");
        }
}

/* One call at a time, so that unpreparing cannot overtake preparing. */
static void ask_driver(Devices *devices, const char *uid, json_t *claim, const char *name) {
        Preparation *preparation =
                preparation_find(devices, uid, name) ?: preparation_new(devices, uid, name);
        const Driver *driver = driver_find(devices, name);
        Plugin__Claim request = PLUGIN__CLAIM__INIT;
        Error error;

        if (driver && !was_asked(claim, name)) {
                (void) json_array_append_new(json_ensure_array(claim, "asked"), json_string(name));
                ledger_touch(devices);
        }
        if (!preparation || preparation->call || !driver || !was_asked(claim, name) ||
            ledger_saved(&devices->ledger, &error) != PROGRESS_DONE ||
            !devices_is_due(devices, &preparation->backoff))
                return;

        request.uid = cri_string(uid);
        request.namespace_name = cri_string(json_get_string(claim, "namespace"));
        request.name = cri_string(json_get_string(claim, "name"));
        if (driver_call(driver, !is_leaving(claim), &request,
                        is_leaving(claim) ? on_unprepared : on_prepared, preparation,
                        &preparation->call) < 0)
                fail(preparation, "out of memory");
}

static bool has_user(const Ledger *ledger, const char *claim_uid) {
        const char *pod_uid, *entry;
        json_t *pod, *value;

        json_object_foreach(ledger->pods, pod_uid, pod)
                json_object_foreach(json_object_get(pod, "claims"), entry, value)
                        if (!is_leaving(pod) && streq(json_string_value(value), claim_uid))
                                return true;
        return false;
}

void claims_retry_now(Devices *devices, const char *driver) {
        Preparation *preparation;

        LIST_FOREACH(preparation, &devices->preparations, preparations)
                if (streq(preparation->driver, driver))
                        preparation->backoff = (Backoff){};
}

/* A driver that was never asked has nothing to undo, and may not even be installed. */
static void begin_leaving(Devices *devices, const char *uid, json_t *claim) {
        json_t *drivers = json_object_get(claim, "drivers"), *allocated;
        const char *driver;
        void *next;

        json_object_foreach_safe(drivers, next, driver, allocated) {
                Preparation *preparation = preparation_find(devices, uid, driver);

                if (preparation && preparation->call) {
                        free(TAKE_PTR(preparation->problem));
                        preparation->backoff = (Backoff){};
                } else if (preparation)
                        preparation_free(preparation);
                if (!was_asked(claim, driver))
                        (void) json_object_del(drivers, driver);
        }
        (void) json_object_set_new(claim, "leaving", json_true());
        ledger_touch(devices);
}

void claims_tend(Devices *devices) {
        const char *uid, *driver;
        json_t *claim, *allocated;
        void *next;

        json_object_foreach_safe(devices->ledger.claims, next, uid, claim) {
                if (!is_leaving(claim) && !has_user(&devices->ledger, uid))
                        begin_leaving(devices, uid, claim);

                json_object_foreach(json_object_get(claim, "drivers"), driver, allocated)
                        if (is_leaving(claim) ||
                            !json_object_get(json_object_get(claim, "prepared"), driver))
                                ask_driver(devices, uid, claim, driver);

                if (is_leaving(claim) && json_object_size(json_object_get(claim, "drivers")) == 0) {
                        (void) json_object_del(devices->ledger.claims, uid);
                        ledger_touch(devices);
                }
        }
}

static Progress claim_progress(const Devices *devices, const char *uid, bool leaves, Error *error) {
        const json_t *claim = json_object_get(devices->ledger.claims, uid);
        const char *name = strempty(json_get_string(claim, "name")),
                   *verb = leaves ? "unprepare" : "prepare", *driver;
        Progress progress = PROGRESS_DONE;
        json_t *allocated;

        json_object_foreach(json_object_get(claim, "drivers"), driver, allocated) {
                const Preparation *preparation = preparation_find(devices, uid, driver);

                if (!leaves && json_object_get(json_object_get(claim, "prepared"), driver))
                        continue;
                if (leaves && !is_leaving(claim))
                        return error_set(error, PROGRESS_PENDING, "releasing ResourceClaim %s", name);
                if (!driver_find(devices, driver))
                        return error_set(
                                error, PROGRESS_FAILING,
                                "DRA driver %s is not registered, and must %s ResourceClaim %s; check that it runs on this node",
                                driver, verb, name);
                if (preparation && preparation->problem)
                        return error_set(error, PROGRESS_FAILING,
                                         "DRA driver %s did not %s ResourceClaim %s: %s", driver, verb, name,
                                         preparation->problem);
                progress = error_set(error, PROGRESS_PENDING,
                                     "waiting for DRA driver %s to %s ResourceClaim %s", driver, verb, name);
        }
        return progress;
}

Progress claims_progress(const Devices *devices, const json_t *pod, Error *error) {
        Progress worst = PROGRESS_DONE;
        const char *entry;
        json_t *value;

        json_object_foreach(json_object_get(pod, "claims"), entry, value) {
                const char *uid = strempty(json_string_value(value));

                if (worst != PROGRESS_FAILING && !(is_leaving(pod) && has_user(&devices->ledger, uid))) {
                        Progress own = claim_progress(devices, uid, is_leaving(pod), error);

                        worst = MAX(worst, own);
                }
        }
        return worst != PROGRESS_DONE && devices->ledger.failure < 0 ? ledger_saved(&devices->ledger, error)
                                                                     : worst;
}

Progress devices_prepare_claims(Devices *devices, const PodSpec *spec, Error *error) {
        return claims_progress(devices, json_object_get(devices->ledger.pods, spec->metadata.uid), error);
}

const PodResourceClaim *devices_missing_claim(const Devices *devices, const PodSpec *spec) {
        const json_t *pod = json_object_get(devices->ledger.pods, spec->metadata.uid);

        FOREACH_ITEM(entry, spec->claims)
                if (!json_object_get(json_object_get(pod, "claims"), entry->name))
                        return entry;
        return NULL;
}

static int add_claim(Ledger *ledger, const json_t *claim, const char *uid, Error *error) {
        _cleanup_json_ json_t *entry = JSON_PICK(json_object_get(claim, "metadata"), "namespace", "name");
        json_t *known = json_object_get(ledger->claims, uid);

        if (json_object_set_new(entry, "drivers", resource_claim_allocation(claim)) < 0)
                return error_set(error, -ENOMEM, "%m");
        if (known && !is_leaving(known) && json_object_del(known, "imported") == 0)
                (void) json_object_update(known, entry);
        if (known && (is_leaving(known) ||
                      !json_equal(json_object_get(known, "drivers"), json_object_get(entry, "drivers"))))
                return error_set(error, -EBUSY,
                                 "ResourceClaim %s must first be unprepared after an earlier pod",
                                 json_get_string(entry, "name"));
        return known || json_object_set(ledger->claims, uid, entry) >= 0 ? 0
                                                                         : error_set(error, -ENOMEM, "%m");
}

int devices_join_claim(Devices *devices, const PodSpec *spec, const PodResourceClaim *entry,
                       const json_t *claim, Error *error) {
        const char *uid = strempty(json_get_string(json_object_get(claim, "metadata"), "uid"));
        int r = claim ? resource_claim_check(claim, &spec->metadata, entry, error)
                                ?: add_claim(&devices->ledger, claim, uid, error)
                      : 0;
        json_t *joined;

        if (r < 0)
                return r;
        ledger_touch(devices);
        joined = json_ensure_object(ledger_pod(&devices->ledger, &spec->metadata), "claims");
        if (json_object_set_new(joined, entry->name, json_string(uid)) < 0)
                return error_set(error, -ENOMEM, "%m");
        (void) json_object_del(joined, IMPORTED_ENTRY(uid));
        return 0;
}

/* A driver may name a request's alternative, as "REQUEST/ALTERNATIVE". */
static bool serves_request(const json_t *device, const char *request) {
        const json_t *requests = json_object_get(device, "requests");

        FOREACH_JSON(item, requests) {
                const char *rest = startswith(strempty(json_string_value(item)), strempty(request));

                if (rest && (*rest == '\0' || *rest == '/'))
                        return true;
        }
        return !request || json_array_size(requests) == 0;
}

int claims_add_edits(const Devices *devices, const json_t *pod, const ContainerSpec *container,
                     json_t *edits) {
        int r = 0;

        FOREACH_ITEM(use, container->claims) {
                const char *uid = strempty(json_get_string(json_object_get(pod, "claims"), use->name)),
                           *driver;
                json_t *prepared;

                json_object_foreach(
                        json_object_get(json_object_get(devices->ledger.claims, uid), "prepared"), driver,
                        prepared)
                        FOREACH_JSON(device, prepared) {
                                _cleanup_json_ json_t *more = JSON_PICK(device, "cdi");

                                if (serves_request(device, use->request))
                                        r = r ?: more ? edits_merge(edits, more) : -ENOMEM;
                        }
        }
        return r;
}
