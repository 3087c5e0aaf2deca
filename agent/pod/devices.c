/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/devices.h"

#include "pod/events.h"
#include "resource/dra.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

/* Keeps what the pod waits for, to show in its status. A new failure is logged and sent as an event. */
static void report_progress(Pod *pod, Progress progress, const char *reason, const char *prefix,
                            const Error *error) {
        if (progress == PROGRESS_FAILING && !streq(pod->devices.problem, error->message)) {
                pod_log(pod, NULL, LOG_WARNING, "%s", error->message);
                pod_event(pod, NULL, EVENT_WARNING, reason, "%s%s", strempty(prefix), error->message);
        }
        (void) text_replace(&pod->devices.problem, progress == PROGRESS_DONE ? NULL : error->message);
}

static void finish_claim(Pod *pod, int result, const Error *error) {
        if (result < 0) {
                report_progress(pod, PROGRESS_FAILING, dra_provider.event_reason, dra_provider.event_prefix,
                                error);
                backoff_extend(&pod->devices.retry, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        } else
                pod->devices.retry = (Backoff){};
        pod_wake(pod);
}

/* Adds the claim for the first entry of resourceClaims that lacks one. */
static void add_claim(Pod *pod, const json_t *claim) {
        ResourceManager *manager = pod->context->devices;
        const PodResourceClaim *entry = resource_manager_missing_claim(manager, pod->record.spec);
        Error error;
        int r = entry ? resource_manager_add_claim(manager, pod->record.spec, entry, claim, &error) : 0;

        finish_claim(pod, r, &error);
}

static void on_claim(void *userdata, const json_t *claim, const json_t *volume, const Error *error) {
        if (claim)
                add_claim(userdata, claim);
        else
                finish_claim(userdata, -EIO, error);
}

/* The pod's status names the claim made from a template. An entry there without a name needs no claim. */
static void fetch_claim(Pod *pod, const PodResourceClaim *entry) {
        const json_t *reported = NULL;
        const char *name;
        Error error;

        FOREACH_JSON(status, pod_source_status(pod).api->resource_claim_statuses)
                if (streq(json_get_string(status, "name"), entry->name))
                        reported = status;
        name = entry->claim_name ?: json_get_string(reported, "resourceClaimName");

        if (!name && reported)
                add_claim(pod, NULL);
        else if (!name || !name_is_dns_subdomain(name)) {
                error_format(&error, 0, "no ResourceClaim has been made from template %s yet",
                             entry->template_name);
                finish_claim(pod, -ENOENT, &error);
        } else if (pod->source->fetch_claim(pod, CLAIM_RESOURCE, name, on_claim, pod, &pod->devices.fetch) <
                   0)
                finish_claim(pod, error_set(&error, -ENOMEM, "%m"), &error);
}

static usec_t prepare(Pod *pod) {
        const PodResourceClaim *entry =
                resource_manager_missing_claim(pod->context->devices, pod->record.spec);
        const ResourceProvider *provider;
        Progress progress;
        Error error;

        if (entry) {
                if (pod->devices.retry.until > clock_monotonic())
                        return pod->devices.retry.until;
                if (!pod->devices.fetch && pod_source_status(pod).api)
                        fetch_claim(pod, entry);
                return pod->devices.fetch || !pod_source_status(pod).api ? USEC_INFINITY
                                                                         : pod->devices.retry.until;
        }

        progress = resource_manager_prepare(pod->context->devices, pod->record.spec, &provider, &error);
        report_progress(pod, progress, provider->event_reason, provider->event_prefix, &error);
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
        Progress progress = resource_manager_release(pod->context->devices, pod_metadata(pod)->uid, &error);

        pod_cancel_device_fetch(pod);
        report_progress(pod, progress, "FailedUnprepareDynamicResources", NULL, &error);
        if (progress != PROGRESS_DONE)
                return USEC_INFINITY;
        pod->state.devices = DEVICES_NONE;
        return 0;
}

usec_t pod_sync_devices(Pod *pod) {
        if (pod->state.devices == DEVICES_AWAITED)
                return prepare(pod);
        return pod->state.devices == DEVICES_RELEASING ? release(pod) : USEC_INFINITY;
}
