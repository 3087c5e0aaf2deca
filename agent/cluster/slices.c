/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Removes the ResourceSlices of DRA drivers that are gone, so that no pod is sent here for their devices. */
#include "base/log.h"
#include "cluster/parts.h"
#include "kube-client/retry.h"

/* For a driver to restart in. */
#define GRACE_USEC (30 * USEC_PER_SEC)

#define SLICES_OF_NODE RESOURCE_API "/resourceslices?fieldSelector=spec.nodeName%%3D%s"

struct Slices {
        Cluster *cluster;
        Timer timer;
        ApiRetry attempt;
        usec_t last_departure; /* that was taken notice of */
        usec_t due;
};

static void note_failure(Slices *slices, const ApiReply *reply) {
        if (api_retry_failed(&slices->attempt, reply))
                log_warning("Cannot remove stale ResourceSlices, trying again: %s", reply->message);
        slices->due = 0;
}

/* It lists again afterwards, for the next driver. */
static void on_deleted(void *userdata, const ApiReply *reply) {
        Slices *slices = userdata;

        if (!reply->body)
                note_failure(slices, reply);
        slices->due = 0;
        slices_check_soon(slices);
}

static void on_listed(void *userdata, const ApiReply *reply) {
        Slices *slices = userdata;
        const Node *node = slices->cluster->node;

        slices_check_soon(slices);
        slices->due = USEC_INFINITY;
        if (!reply->body && reply->status != API_NOT_FOUND) {
                note_failure(slices, reply);
                return;
        }

        FOREACH_JSON(slice, json_object_get(reply->body, "items")) {
                const char *driver = json_get_string(json_object_get(slice, "spec"), "driver");
                usec_t since = devices_driver_absent_since(slices->cluster->devices, strempty(driver));
                char path[512];

                if (since == USEC_INFINITY || !label_value_is_valid(driver) ||
                    json_object_get(json_object_get(slice, "metadata"), "deletionTimestamp"))
                        continue;
                slices->due = MIN(slices->due, since + GRACE_USEC);
                if (since + GRACE_USEC > clock_monotonic())
                        continue;

                log_info("Removing the ResourceSlices of DRA driver %s, which is not registered.",
                         strempty(driver));
                (void) TEXT_FORMAT(path, SLICES_OF_NODE ",spec.driver%%3D%s", node->name, strempty(driver));
                api_retry_start(&slices->attempt, slices->cluster->api, API_DELETE, path, json_object(),
                                on_deleted, slices);
                return;
        }
        api_retry_succeeded(&slices->attempt);
}

static void check(void *userdata) {
        Slices *slices = userdata;
        const Node *node = slices->cluster->node;
        usec_t departure = devices_driver_absent_since(slices->cluster->devices, NULL), next;
        char path[512];

        if (slices->attempt.call)
                return;
        if (departure != slices->last_departure)
                slices->due = MIN(slices->due, departure + GRACE_USEC);
        slices->last_departure = departure;

        next = MAX(slices->due, api_retry_next(&slices->attempt));
        if (next <= clock_monotonic()) {
                (void) TEXT_FORMAT(path, SLICES_OF_NODE, node->name);
                if (api_call(slices->cluster->api, &(ApiRequest){ API_GET, path }, on_listed, slices,
                             &slices->attempt.call) >= 0)
                        return;
                next = clock_monotonic() + GRACE_USEC;
        }
        timer_set(&slices->timer, next);
}

void slices_check_soon(Slices *slices) {
        timer_set(&slices->timer, 0);
}

Slices *slices_free(Slices *slices) {
        if (slices) {
                api_retry_done(&slices->attempt);
                timer_done(&slices->timer);
        }
        free(slices);
        return NULL;
}

int slices_new(Cluster *cluster, Slices **ret) {
        Slices *slices = *ret = malloc(sizeof(Slices));

        if (!slices)
                return -ENOMEM;
        *slices = (Slices){ cluster, .due = USEC_INFINITY };
        if (timer_init(&slices->timer, cluster->event, check, slices) < 0)
                return -ENOMEM;

        slices_check_soon(slices);
        return 0;
}
