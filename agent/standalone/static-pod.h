/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the manifest directory, as a source of pods, keeps about the node and about each static pod. For the
 * files of this folder; everyone else uses standalone.h. */
#pragma once

#include "manager/source.h"
#include "standalone/schedule.h"

typedef struct StaticPods {
        PodManager *manager;
        const Node *node;
        const PodList *pods;

        const PodSpecList
                *wanted;  /* NULL until the manifests were read; nothing is added or deleted before */
        bool is_complete; /* the last scan could read all manifests */
        const LocalPolicy *policy;
        const LocalPolicy *cluster_classes; /* the cluster's RuntimeClasses; empty on a standalone node */
        Cordon cordon;                      /* always open in a cluster */
} StaticPods;

/* A static pod's source_data. */
typedef struct StaticPod {
        StaticPods *owner;

        /* Owned by static-pods.c. */
        bool is_wanted;         /* the present pass has found a manifest that keeps the pod */
        bool needs_readmission; /* the policy may have changed since the pod was admitted */
        bool is_readmitted;     /* the pod was deleted, to be admitted anew */
        char *edit_problem;     /* why the version that its file now has cannot replace it */
        Pod *pending_edit;      /* see pending-edit.h */

        /* Owned by queue.c. */
        bool is_queued;       /* it has not been scheduled yet */
        bool is_replacement;  /* of a pod that was scheduled */
        bool skip_preemption; /* it is only having another try at a missing runtime handler */
        char *wait_reason, *wait_message;
} StaticPod;

/* NULL for a pod from the API server. */
static inline StaticPod *static_pod(const Pod *pod) {
        return pod->record.spec->assigned ? NULL : pod->source_data;
}

static inline bool pod_is_queued(const Pod *pod) {
        return static_pod(pod) && static_pod(pod)->is_queued;
}

/* Makes the manifest directory the source of a pod. */
int static_pod_attach(StaticPods *owner, Pod *pod);
void static_pod_drop_pending_edit(Pod *pod);
