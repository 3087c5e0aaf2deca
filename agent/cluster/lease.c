/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Node's Lease, whose renewal is how the control plane knows that the node is alive. */
#include <inttypes.h>

#include "base/log.h"
#include "cluster/parts.h"
#include "kube-client/retry.h"

#define LEASES_PATH "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"

struct Lease {
        Cluster *cluster;
        Timer timer;
        ApiRetry attempt;
        bool missing;
};

static usec_t renewal_interval(const Lease *lease) {
        usec_t interval = lease->cluster->node->config->lease_seconds * USEC_PER_SEC / 4;

        return interval + interval * arc4random_uniform(40) / 1000;
}

/* The server takes exactly six fractional digits here. */
static json_t *micro_time(usec_t realtime) {
        TimeText seconds = timestamp_format(realtime);

        return json_sprintf("%.*s.%06" PRIi64 "Z", (int) strlen(seconds.text) - 1, seconds.text,
                            realtime % USEC_PER_SEC);
}

static void on_renewed(void *userdata, const ApiReply *reply) {
        Lease *lease = userdata;
        usec_t regular = clock_monotonic() + renewal_interval(lease);

        lease->missing = reply->status == API_NOT_FOUND;
        if (reply->body)
                api_retry_succeeded(&lease->attempt);
        else if (api_retry_failed(&lease->attempt, reply))
                log_warning("Cannot renew the Node's Lease, trying again: %s", reply->message);
        timer_set(&lease->timer, reply->body ? regular : MIN(regular, api_retry_next(&lease->attempt)));
}

/* A patch needs no resourceVersion, so a renewal is always one request. */
static void renew(void *userdata) {
        Lease *lease = userdata;
        Cluster *cluster = lease->cluster;
        const char *name = cluster->node->name;
        char path[sizeof(LEASES_PATH) + 256];

        if (!cluster_is_joined(cluster) || lease->attempt.call)
                return;

        (void) TEXT_FORMAT(path, LEASES_PATH "/%s", name);
        api_retry_start(&lease->attempt, cluster->api, lease->missing ? API_POST : API_PATCH,
                        lease->missing ? LEASES_PATH : path,
                        json_pack("{s:s, s:s, s:{s:s, s:o}, s:{s:s, s:I, s:o}}", "apiVersion",
                                  "coordination.k8s.io/v1", "kind", "Lease", "metadata", "name", name,
                                  "ownerReferences",
                                  cluster_owner_references(cluster, /* controller= */ false), "spec",
                                  "holderIdentity", name, "leaseDurationSeconds",
                                  (json_int_t) cluster->node->config->lease_seconds, "renewTime",
                                  micro_time(clock_realtime())),
                        on_renewed, lease);
        timer_set(&lease->timer, api_retry_next(&lease->attempt));
}

void lease_renew_now(Lease *lease) {
        timer_set(&lease->timer, 0);
}

Lease *lease_free(Lease *lease) {
        if (lease) {
                timer_done(&lease->timer);
                api_retry_done(&lease->attempt);
        }
        free(lease);
        return NULL;
}

int lease_new(Cluster *cluster, Lease **ret) {
        Lease *lease = *ret = calloc(1, sizeof(Lease));

        if (!lease)
                return -ENOMEM;
        lease->cluster = cluster;
        return timer_init(&lease->timer, cluster->event, renew, lease);
}
