/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/resource-slices.h"

#include "base/log.h"
#include "resource/manager.h"

/* How long a driver may be away, so that it can restart. */
#define GRACE_USEC (30 * USEC_PER_SEC)

/* The path of the node's ResourceSlices, or of one driver's among them. NULL when out of memory. */
static char *slices_path(const Node *node, const char *driver) {
        return api_path_add_parameter(
                strdup(RESOURCE_API "/resourceslices?"), "fieldSelector",
                AT("spec.nodeName=%s%s%s", node->name, driver ? ",spec.driver=" : "", strempty(driver)));
}

/* After a deletion or a failure. The slices are then listed again, for the next driver or the next try. */
static void on_reply(void *userdata, const ApiReply *reply) {
        SliceCleaner *slices = userdata;

        if (!reply->body && api_retry_failed(&slices->retry, reply))
                log_warning("Cannot remove stale ResourceSlices, trying again: %s", reply->message);
        slices->due = 0;
        slice_cleaner_check_soon(slices);
}

static void on_listed(void *userdata, const ApiReply *reply) {
        SliceCleaner *slices = userdata;
        const Node *node = slices->cluster->node;

        slice_cleaner_check_soon(slices);
        slices->due = USEC_INFINITY;
        /* An API server without ResourceSlices gives either answer, depending on its version. */
        if (!reply->body && reply->status != API_NOT_FOUND && reply->status != API_FORBIDDEN) {
                on_reply(slices, reply);
                return;
        }

        if (reply->status == API_FORBIDDEN)
                log_info("Not looking for stale ResourceSlices: %s", reply->message);

        FOREACH_JSON(slice, json_object_get(reply->body, "items")) {
                const char *driver = json_get_string(json_object_get(slice, "spec"), "driver");
                usec_t since =
                        resource_manager_driver_absent_since(slices->cluster->resources, strempty(driver));
                _cleanup_free_ char *path = NULL;

                if (since == USEC_INFINITY || !label_value_is_valid(driver) ||
                    json_object_get(json_object_get(slice, "metadata"), "deletionTimestamp"))
                        continue;
                slices->due = MIN(slices->due, since + GRACE_USEC);
                if (since + GRACE_USEC > clock_monotonic())
                        continue;

                log_info("Removing the ResourceSlices of DRA driver %s, which is not registered.",
                         strempty(driver));
                path = slices_path(node, strempty(driver));
                api_retry_start(&slices->retry, slices->cluster->api, API_DELETE, path,
                                path ? json_object() : NULL, on_reply, slices);
                return;
        }
        api_retry_succeeded(&slices->retry);
}

static void check(void *userdata) {
        SliceCleaner *slices = userdata;
        const Node *node = slices->cluster->node;
        usec_t departure = resource_manager_driver_absent_since(slices->cluster->resources, NULL), next;
        _cleanup_free_ char *path = NULL;

        if (slices->retry.call)
                return;
        if (departure != slices->last_departure)
                slices->due = MIN(slices->due, departure + GRACE_USEC);
        slices->last_departure = departure;

        next = MAX(slices->due, api_retry_next(&slices->retry));
        if (next <= clock_monotonic()) {
                path = slices_path(node, NULL);
                if (path && api_call(slices->cluster->api, &(ApiRequest){ API_GET, path }, on_listed, slices,
                                     &slices->retry.call) >= 0)
                        return;
                next = clock_monotonic() + GRACE_USEC;
        }
        timer_set(&slices->timer, next);
}

void slice_cleaner_check_soon(SliceCleaner *slices) {
        timer_set(&slices->timer, 0);
}

void slice_cleaner_done(SliceCleaner *slices) {
        api_retry_done(&slices->retry);
        timer_done(&slices->timer);
}

int slice_cleaner_init(SliceCleaner *slices, ClusterContext *cluster) {
        *slices = (SliceCleaner){ cluster, .due = USEC_INFINITY };
        if (timer_init(&slices->timer, cluster->event, check, slices) < 0)
                return -ENOMEM;

        slice_cleaner_check_soon(slices);
        return 0;
}
