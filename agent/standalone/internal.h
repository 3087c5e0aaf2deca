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
} Standalone;

/* A static pod's source_data. */
typedef struct StaticPod {
        const Standalone *owner;

        /* Owned by static-pods.c. */
        bool is_wanted;         /* the present pass has found a manifest that keeps the pod */
        bool needs_readmission; /* the policy may have changed since the pod was admitted */
        bool is_readmitted;     /* the pod was deleted, to be admitted anew */
        char *edit_problem;     /* why the manifest's new version cannot replace the pod */
        Pod *pending_edit;      /* see pending-edit.h */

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
