/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pods that the API server has for this node: those assigned to it, and the mirrors of its static pods.
 */
#pragma once

#include "cluster/parts.h"
#include "cluster/status-patch.h"
#include "kube-client/retry.h"

typedef struct RemotePod {
        Assignment assignment; /* first, so that either pointer gives the other; a mirror's has no spec */
        TAILQ_ENTRY(RemotePod) all;
        Cluster *cluster;

        char *namespace, *name, *uid;
        char *mirror_of;     /* the UID of a static pod */
        char *manifest_hash; /* the version of that pod which the mirror shows; may be NULL */
        usec_t created;
        int64_t generation, observed_generation;
        bool in_list;

        ARRAY(struct CachedObject *) objects;
        ARRAY(struct Token *) tokens;

        /* For pod-report.c. */
        ReportedStatus reported;
        Digest sending, sent; /* of the node's own status */
        Digest echo, seen;    /* of the server's: as it answered the last write, and as the watch has it */
        usec_t recheck;       /* when to write again if those two still differ; 0 for never */
        usec_t held_until;    /* when to write a change, should the pod still be setting up; 0 for none */
        uint64_t pod_version; /* of the local pod, when it was last looked at */
        bool changed, deletion_sent;
        ApiRetry attempt;
} RemotePod;

struct RemotePods {
        Cluster *cluster;
        Watch *watch;
        bool listed;
        TAILQ_HEAD(, RemotePod) all;
};

int remote_pods_new(Cluster *cluster, RemotePods **ret);
RemotePods *remote_pods_free(RemotePods *pods);

static inline bool remote_pods_are_listed(const RemotePods *pods) {
        return pods->listed;
}

/* Takes in the status that the server has. */
void remote_pod_observe_status(RemotePod *remote, const json_t *object);

/* The pod on this node that it stands for, or NULL. */
Pod *remote_pod_local(const RemotePod *remote);

/* Tells its pod, if it has one. */
void remote_pod_objects_changed(const RemotePod *remote);
