/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/devices.h"

#include "pod/steps.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

#define REASON_CLAIMS "FailedPrepareDynamicResources"

static void note(Pod *pod, Progress progress, const char *reason, const Error *error) {
        if (progress == PROGRESS_FAILING && !streq(pod->devices.problem, error->message)) {
                pod_log(pod, NULL, LOG_WARNING, "%s", error->message);
                pod_event(pod, NULL, EVENT_WARNING, reason, "%s%s",
                          streq(reason, REASON_CLAIMS) ? "Failed to prepare dynamic resources: " : "",
                          error->message);
        }
        (void) text_replace(&pod->devices.problem, progress == PROGRESS_DONE ? NULL : error->message);
}

static void note_join(Pod *pod, int result, const Error *error) {
        if (result < 0) {
                note(pod, PROGRESS_FAILING, REASON_CLAIMS, error);
                backoff_extend(&pod->devices.retry, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        } else
                pod->devices.retry = (Backoff){};
        pod_wake(pod);
}

static void on_claim(void *userdata, const json_t *claim, const json_t *volume, const Error *fetch_error) {
        Pod *pod = userdata;
        Devices *devices = pod->context->devices;
        const PodResourceClaim *entry = devices_missing_claim(devices, pod->record.spec);
        Error error;

        if (!claim)
                note_join(pod, -EIO, fetch_error);
        else
                note_join(pod,
                          entry ? devices_join_claim(devices, pod->record.spec, entry, claim, &error) : 0,
                          &error);
}

/* A template's claim is named in the pod's status. An entry there without a name needs none. */
static void join(Pod *pod, const PodResourceClaim *entry) {

        const json_t *reported = NULL;
        const char *name;
        Error error;

        FOREACH_JSON(status, pod_source_status(pod).api->resource_claim_statuses)
                if (streq(json_get_string(status, "name"), entry->name))
                        reported = status;
        name = entry->claim_name ?: json_get_string(reported, "resourceClaimName");

        if (!name && reported)
                note_join(pod,
                          devices_join_claim(pod->context->devices, pod->record.spec, entry, NULL, &error),
                          &error);
        else if (!name || !name_is_dns_subdomain(name))
                note_join(pod,
                          error_set(&error, -ENOENT, "no ResourceClaim has been made from template %s yet",
                                    entry->template_name),
                          &error);
        else if (pod->source->fetch_claim(pod, CLAIM_RESOURCE, name, on_claim, pod, &pod->devices.fetch) < 0)
                note_join(pod, error_set(&error, -ENOMEM, "%m"), &error);
}

static usec_t await(Pod *pod) {
        Devices *devices = pod->context->devices;
        const PodResourceClaim *entry = devices_missing_claim(devices, pod->record.spec);
        Progress progress;
        Error error;

        if (entry) {
                if (pod->devices.retry.until > clock_monotonic())
                        return pod->devices.retry.until;
                if (!pod->devices.fetch && pod_source_status(pod).api)
                        join(pod, entry);
                return pod->devices.fetch || !pod_source_status(pod).api ? USEC_INFINITY
                                                                         : pod->devices.retry.until;
        }

        progress = devices_prepare_claims(devices, pod->record.spec, &error);
        if (progress != PROGRESS_DONE) {
                note(pod, progress, REASON_CLAIMS, &error);
                return USEC_INFINITY;
        }

        progress = devices_allocate(devices, pod->record.spec, &error);
        note(pod, progress, "FailedAllocateDevices", &error);
        if (progress != PROGRESS_DONE)
                return USEC_INFINITY;
        pod->state.devices = DEVICES_HELD;
        return 0;
}

void pod_cancel_device_fetch(Pod *pod) {
        if (pod->devices.fetch)
                pod->source->cancel_claim(pod, pod->devices.fetch);
}

static usec_t release(Pod *pod) {
        Error error;
        Progress progress = devices_release(pod->context->devices, pod_metadata(pod)->uid, &error);

        pod_cancel_device_fetch(pod);
        note(pod, progress, "FailedUnprepareDynamicResources", &error);
        if (progress != PROGRESS_DONE)
                return USEC_INFINITY;
        pod->state.devices = DEVICES_NONE;
        return 0;
}

usec_t pod_tend_devices(Pod *pod) {
        if (pod->state.devices == DEVICES_AWAITED)
                return await(pod);
        return pod->state.devices == DEVICES_RELEASING ? release(pod) : USEC_INFINITY;
}
