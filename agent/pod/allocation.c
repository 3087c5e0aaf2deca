/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/allocation.h"

#include "pod/events.h"
#include "pod/stop.h"
#include "resource/dra.h"
#include "resource/topology-manager.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

/* Keeps what the pod waits for, to show in its status. A new failure is logged and sent as an event. */
static void report_progress(Pod *pod, Progress progress, const char *reason, const char *prefix,
                            const Error *error) {
        if (progress == PROGRESS_FAILING && !streq(pod->allocation.problem, error->message)) {
                pod_log(pod, NULL, LOG_WARNING, "%s", error->message);
                pod_event(pod, NULL, EVENT_WARNING, reason, "%s%s", strempty(prefix), error->message);
        }
        (void) text_replace(&pod->allocation.problem, progress == PROGRESS_DONE ? NULL : error->message);
}

static void finish_claim(Pod *pod, int result, const Error *error) {
        if (result < 0) {
                report_progress(pod, PROGRESS_FAILING, dra_provider.event_reason, dra_provider.event_prefix,
                                error);
                backoff_extend(&pod->allocation.retry, clock_monotonic(), RETRY_FIRST_USEC,
                               RETRY_LIMIT_USEC);
        } else
                pod->allocation.retry = (Backoff){};
        pod_wake(pod);
}

/* Adds the claim for the first entry of resourceClaims that lacks one. */
static void add_claim(Pod *pod, const json_t *claim) {
        ResourceManager *manager = pod->context->resources;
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
        } else if (pod->source->fetch_claim(pod, CLAIM_RESOURCE, name, on_claim, pod,
                                            &pod->allocation.fetch) < 0)
                finish_claim(pod, error_set(&error, -ENOMEM, "%m"), &error);
}

static usec_t prepare(Pod *pod) {
        const PodResourceClaim *entry =
                resource_manager_missing_claim(pod->context->resources, pod->record.spec);
        PrepareStatus status;
        Progress progress;

        if (entry) {
                if (pod->allocation.retry.until > clock_monotonic())
                        return pod->allocation.retry.until;
                if (!pod->allocation.fetch && pod_source_status(pod).api)
                        fetch_claim(pod, entry);
                return pod->allocation.fetch || !pod_source_status(pod).api ? USEC_INFINITY
                                                                            : pod->allocation.retry.until;
        }

        progress = resource_manager_prepare(pod->context->resources, pod->record.spec, &status);

        /* A controller replaces an assigned pod that is rejected. Any other pod is better off waiting. */
        if (status.is_rejection && pod->record.spec->assigned && !pod_has_run(&pod->state)) {
                pod_refuse(pod, status.reason, status.error.message);
                return 0;
        }
        report_progress(pod, progress, status.reason, status.prefix, &status.error);
        if (progress != PROGRESS_DONE)
                return USEC_INFINITY;
        pod->record.host_ids = resource_manager_host_ids(pod->context->resources, pod_metadata(pod)->uid);
        pod->state.allocation = ALLOCATION_HELD;
        return 0;
}

void pod_cancel_claim_fetch(Pod *pod) {
        if (pod->allocation.fetch)
                pod->source->cancel_claim(pod, pod->allocation.fetch);
}

static usec_t release(Pod *pod) {
        Error error;
        Progress progress =
                resource_manager_release(pod->context->resources, pod_metadata(pod)->uid, &error);

        pod_cancel_claim_fetch(pod);
        report_progress(pod, progress, "FailedUnprepareDynamicResources", NULL, &error);
        if (progress != PROGRESS_DONE)
                return USEC_INFINITY;
        pod->state.allocation = ALLOCATION_NONE;
        return 0;
}

usec_t pod_sync_allocation(Pod *pod) {
        if (pod->state.allocation == ALLOCATION_RELEASING)
                return release(pod);
        if (pod->state.allocation != ALLOCATION_NONE && pod_is_terminating(&pod->state))
                topology_manager_note_stopping(resource_manager_topology(pod->context->resources),
                                               pod->record.spec);
        else if (pod->state.allocation == ALLOCATION_AWAITED)
                return prepare(pod);
        return USEC_INFINITY;
}
