/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pods that the API server has for this node: assigned pods, and the mirror pods of static pods. */
#pragma once

#include "cluster/context.h"
#include "cluster/reported-status.h"

typedef struct RemotePod {
        Assignment assignment; /* first, so that either pointer gives the other; a mirror's has no spec */
        TAILQ_ENTRY(RemotePod) all;
        struct RemotePods *owner;

        char *namespace, *name, *uid;
        char *mirror_of;     /* the UID of a static pod */
        char *manifest_hash; /* the version of that pod which the mirror shows; may be NULL */
        usec_t created;
        int64_t generation, observed_generation;
        bool in_list;

        /* For pod-objects.c. */
        ARRAY(struct CachedObject *) objects;
        ARRAY(struct Token *) tokens;
        LIST_HEAD(, AccountFetch) account_fetches;
        json_t *account; /* the ServiceAccount as it was last fetched, for use in an outage */

        bool uses_trust_bundles;                     /* see trust-bundles.h */
        ARRAY(struct PodCertificate *) certificates; /* see pod-certificates.h */

        /* For pod-report.c. */
        ReportedStatus reported;
        Digest sending, sent; /* digests of the status that the node computed */
        Digest write_reply_digest,
                watch_digest; /* of the server's status: after the last write, and in the watch */
        usec_t recheck;       /* when to write again if the two digests still differ; 0 for never */
        usec_t held_until;    /* until when a write waits for the pod's setup; else 0 */
        uint64_t pod_version; /* of the local pod at the last check */
        bool changed, deletion_sent;
        ApiRetry retry;
} RemotePod;

typedef struct RemotePods {
        ClusterContext *cluster;
        TAILQ_HEAD(, RemotePod) all;
        LIST_HEAD(, CachedObject) objects;  /* see pod-objects.h */
        struct TrustBundles *trust_bundles; /* NULL while no pod uses any */

        Watch *watch;
        bool listed;
} RemotePods;

/* Tells the local pod, if there is one, that its spec or an object that it refers to has changed. */
static inline void remote_pod_objects_changed(const RemotePod *remote) {
        if (remote->assignment.pod)
                pod_objects_changed(remote->assignment.pod);
}
