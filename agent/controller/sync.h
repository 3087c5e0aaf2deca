/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One sync of a workload: what its controller is shown, and what it decides. A controller changes only the
 * Workload and the Sync. The caller stores the one, and carries out the other. */
#pragma once

#include "controller/workload.h"
#include "pod-state/state.h"

#define LABEL_POD_INDEX "apps.kubernetes.io/pod-index"
#define LABEL_COMPLETION_INDEX "batch.kubernetes.io/job-completion-index"
#define LABEL_CONTROLLER_UID "batch.kubernetes.io/controller-uid"

/* One of the workload's pods. */
typedef struct ControlledPod {
        const Metadata *metadata;
        const char *revision; /* the hash of its template */
        Phase phase;
        usec_t started;
        usec_t ready_since; /* 0 unless the pod is ready */
        int64_t restarts;   /* of all its containers */
        bool is_scheduled;
        bool is_refused;     /* the node will not run the pod, so another would fail too */
        bool is_disrupted;   /* evicted, preempted or shut down; it starts again by itself */
        bool is_terminating; /* it has been deleted */
        bool has_stopped;

        /* Set by the controller. With a replacement, the caller deletes the pod only once a pod of that
         * revision could start in its place. */
        bool must_be_deleted;
        const Revision *replacement;
} ControlledPod;

typedef struct NewPod {
        const Revision *revision;
        int64_t index; /* a StatefulSet's ordinal, or an indexed Job's index */
} NewPod;

/* One of a CronJob's Jobs. */
typedef struct ControlledJob {
        const Workload *workload;
        bool must_be_deleted; /* set by the controller */
} ControlledJob;

typedef struct ControllerEvent {
        bool is_warning;
        const char *reason;
        FieldPath message;
} ControllerEvent;

/* The arrays are on the heap. */
typedef struct Sync {
        Workload *workload;
        usec_t now;
        ARRAY(ControlledPod) pods;
        ARRAY(ControlledJob) jobs; /* oldest first */
        bool fits_node;            /* a DaemonSet's pod selects this node, and tolerates its taints */

        /* Set by the controller. */
        ARRAY(NewPod) new_pods;
        usec_t new_job; /* the scheduled time for which a CronJob makes a Job; else 0 */
        ARRAY(ControllerEvent) events;
        usec_t again; /* when to sync again even if nothing changes; 0 for never */
        bool is_out_of_memory;
} Sync;

void sync_done(Sync *sync);

/* For the controllers. */

void sync_create_pod(Sync *sync, const Revision *revision, int64_t index);
void sync_event(Sync *sync, bool is_warning, const char *reason, const char *format, ...) _printf_(4, 5);
/* Whether the time has come. If not, the workload is synced again then. */
bool sync_is_due(Sync *sync, usec_t time);

static inline bool controlled_pod_stays(const ControlledPod *pod) {
        return !pod->is_terminating && !pod->must_be_deleted;
}

static inline bool controlled_pod_has(const ControlledPod *pod, const Revision *revision) {
        return revision && streq(pod->revision, revision->hash.text);
}

/* Whether the pod stays, and has been ready for minReadySeconds. */
bool sync_pod_is_available(Sync *sync, const ControlledPod *pod);
/* The value of the pod's label as a number, or -1. */
int64_t controlled_pod_index(const ControlledPod *pod, const char *label);

typedef struct PodCounts {
        int64_t all, ready, available; /* of the pods that stay */
        int64_t terminating;
} PodCounts;

/* Counts the pods of one revision, or of all for NULL. */
PodCounts sync_count_pods(Sync *sync, const Revision *revision);

/* Marks this many of those pods for deletion, starting with the ones that are least missed. Finished pods
 * stay. */
void sync_delete_surplus(Sync *sync, const Revision *revision, int64_t count);
