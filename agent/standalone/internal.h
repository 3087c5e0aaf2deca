/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the manifest directory, as a source of pods, keeps about the node and about each static pod. For the
 * files of this folder; everyone else uses standalone.h. */
#pragma once

#include "base/path-watch.h"
#include "manager/source.h"
#include "standalone/schedule.h"
#include "standalone/sources.h"
#include "standalone/url-poller.h"

typedef struct Standalone {
        PodManager *manager;
        const Node *node;
        const PodList *pods;
        const LocalPolicy *cluster_classes; /* the cluster's RuntimeClasses; empty on a standalone node */
        Cordon cordon;                      /* always CORDON_NONE in a cluster */

        Sources sources;
        bool is_synced; /* the directories have been read once; no pod is added or deleted before that */
        PathWatch *policy_watch, *manifest_watch;
        UrlPoller *url_poller; /* NULL without a staticPodURL */
        Timer rescan;

        struct Workloads *workloads;
        struct Services *services;
        struct Claims *claims;
        struct ImageArchives *archives; /* NULL in a cluster */
        bool has_removed_network;       /* see default_network_remove() */
} Standalone;

/* The source_data of a static pod, and of a pod that a workload's controller has made. */
typedef struct StaticPod {
        const Standalone *owner;

        /* Owned by static-pods.c. */
        bool is_wanted;         /* the present pass has found a manifest that keeps the pod */
        bool needs_readmission; /* the policy may have changed since the pod was admitted */
        bool is_readmitted;     /* the pod was deleted, to be admitted anew */
        char *edit_problem;     /* why the manifest's new version cannot replace the pod */
        Pod *pending_edit;      /* see pending-edit.h */

        /* Owned by controlled-pods.c. */
        PodSpec *unadmitted; /* as the controller made it; NULL once the pod has run, or if it was adopted */
        /* The pod is deleted once the Services have let go of it; monotonic, or 0. */
        usec_t terminating_since;
        bool must_not_start; /* its Job has counted it, or has finished */

        bool is_endpoint;     /* of a Service; owned by services.c */
        uint32_t status_hash; /* of what controllers and Services read; owned by pod-source.c */

        /* Owned by queue.c. */
        bool is_queued;       /* the pod has not been scheduled yet */
        bool is_replacement;  /* of a pod that was scheduled */
        bool skip_preemption; /* readmitted only to retry a missing runtime handler, so it preempts no pod */
        char *wait_reason, *wait_message;
} StaticPod;

/* NULL for a pod from the API server. */
static inline StaticPod *static_pod(const Pod *pod) {
        return pod->record.spec->assigned ? NULL : pod->source_data;
}

static inline bool pod_is_controlled(const Pod *pod) {
        return pod->record.spec->origin.workload;
}

static inline bool pod_is_queued(const Pod *pod) {
        return static_pod(pod) && static_pod(pod)->is_queued;
}

/* pod-source.c */

/* Makes the manifest directory the source of a pod. */
int static_pod_attach(const Standalone *owner, Pod *pod);
void static_pod_drop_pending_edit(Pod *pod);

/* static-pods.c */

/* Deletes the static pods that are no longer wanted and adds those that are missing. A pod whose spec is
 * unchanged takes its new metadata in place. A pod whose edit could not start keeps running as it is. A pod
 * that has not started is admitted anew if the policy has changed. Returns the first failure, but goes on
 * with the other pods. */
int static_pods_sync(const Standalone *owner);

/* The parts of that work which controlled pods share. */

/* Applies the local policy, as an API server would. NULL when out of memory. */
PodSpec *static_pod_admit(const Standalone *owner, const PodSpec *wanted);
/* Adds a pod with an admitted spec. old is the pod whose name or UID it takes, and may be NULL. ret may be
 * NULL. */
int static_pod_add(const Standalone *owner, PodSpec *spec, const Pod *old, Pod **ret);
/* Whether a pod with this admitted spec could not start in the old one's place yet. If so, the old pod's
 * status says why. */
bool static_pod_blocks_edit(Pod *old, PodSpec *edited);
/* Forgets the edit that the pod was waiting for. */
void static_pod_clear_edit(Pod *pod);
/* Deletes a pod that has not started if admission would now give another result, so that it is added anew.
 * wanted is its spec before admission, or NULL if that is not known. */
int static_pod_readmit_if_changed(Pod *pod, const PodSpec *wanted);
/* Starts a pod again that was preempted, shut down or rejected by node admission, once it fits. */
void static_pod_retry_if_fits(Pod *pod);
