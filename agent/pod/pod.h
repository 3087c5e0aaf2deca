/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One pod on this node, and the operations that all its steps share. pod-state/plan.h chooses the steps,
 * worker.h runs them, steps.h declares them, and stop.h ends a pod from outside. Nothing here blocks. */
#pragma once

#include "base/work.h"
#include "cri/listing.h"
#include "pod/context.h"
#include "pod/source.h"

#define REASON_REFUSED "Refused"
#define MESSAGE_PREEMPTED "Preempted in order to admit critical pod"
#define MESSAGE_EXPIRED "Pod was active on the node longer than the specified deadline"
#define MESSAGE_SHUT_DOWN "Pod was terminated in response to imminent node shutdown."

typedef struct Container Container;

/* The "oom" counters of the pod's cgroup: for all limits within it, and for the pod's own limit. */
typedef struct OomCounts {
        int64_t all, at_pod_limit;
} OomCounts;

/* The pod conditions whose lastTransitionTime keelet tracks. */
typedef enum Condition {
        CONDITION_SANDBOX_READY,
        CONDITION_INITIALIZED,
        CONDITION_CONTAINERS_READY,
        CONDITION_READY,
        CONDITION_RESIZING,
        CONDITION_RESTARTING_ALL,
        CONDITION_COUNT,
} Condition;

/* What a helper thread needs to save the pod's record or free its logs. The main thread fills it in. */
typedef struct FileJob {
        char *record;
        int record_result;
        bool keeps_log_ends;
} FileJob;

/* The calls of the step for the whole pod that is under way. Each is zeroed while it is not in use. */
typedef struct PodCalls {
        GrpcCall *runtime;
        RuntimeListCall *list;
        Work *work;
        CgroupJob *cgroup;
        usec_t cgroup_began;
        FileJob files;
        char *hosts; /* the text of /etc/hosts that the helper thread writes */
} PodCalls;

/* Owned by step-sandbox.c. */
typedef struct PodSandbox {
        sd_event_source *exit_watch;
        OomCounts ooms;               /* before the sandbox was started */
        usec_t handler_missing_since; /* 0 unless the runtime lacks the pod's handler */
} PodSandbox;

/* Owned by step-volumes.c, step-content.c and csi-volumes.c. */
typedef struct PodVolumes {
        struct VolumeJob *job;
        struct ContentJob *content_job;
        char *content_problem;
        char *csi_problem;
        usec_t csi_wait_began; /* since the claims were last read; 0 unless the pod waits for a CSI volume */
} PodVolumes;

/* Owned by allocation.c and cpusets.c. */
typedef struct PodAllocation {
        ClaimFetch *fetch;
        Backoff retry; /* of that fetch */
        char *problem;

        /* No other container is on the CPUs that the pod had by this generation. */
        uint32_t vacated_generation;
} PodAllocation;

/* Owned by stop.c: the details of the state's stop_reason and deleted. */
typedef struct PodStop {
        char *refusal_reason, *refusal; /* from node admission, as opposed to PodSpec.refusal */
        Eviction *eviction;
        usec_t deleted_at; /* realtime */
} PodStop;

/* Owned by worker.c: the status after the last step, to tell what the next one changes. */
typedef struct PodLastStatus {
        struct {
                bool holds;
                usec_t since;
        } conditions[CONDITION_COUNT];
        Phase phase;
        bool stopped;
        bool has_reported_runs;  /* pod_state_restore_reported() has been called */
        bool awaits_first_start; /* for the start-up metric; false for an adopted pod */
        usec_t work_began;       /* 0 unless the pod is taking steps; for the metrics */
        WorkerOperation work_operation;
} PodLastStatus;

struct Pod {
        PodView view; /* first, so that either pointer gives the other */
        const Node *node;
        PodContext *context;
        const PodSource *source;
        void *source_data; /* what the source keeps about this pod */

        PodRecord record; /* what is stored on disk: the spec, and where the pod's files and cgroup are */
        PodState state;   /* what the planner reads */
        ARRAY(Container *) containers;
        PodSpec *next_spec; /* a later version of the spec, which the next step applies; else NULL */

        Timer timer;
        Permit permit;              /* from context->starts */
        EvictorPod *watched;        /* NULL while the evictor does not watch the pod's cgroup */
        char *problem;              /* why the last step for the whole pod failed */
        char *resize_problem;       /* why the last try at a resize failed */
        bool resize_is_below_usage; /* that problem is a memory limit below the usage */

        PodCalls calls;
        PodSandbox sandbox;
        PodVolumes volumes;
        PodAllocation allocation;
        PodStop stop;
        PodLastStatus last;
};

/* Only for the manager and the sources, which may change pods. */
static inline Pod *pod_from_view(const PodView *view) {
        return (Pod *) view;
}

#define FOREACH_POD(pod, list)                                 \
        for (Pod *pod = pod_from_view(TAILQ_FIRST(list)); pod; \
             (pod) = pod_from_view(TAILQ_NEXT(&(pod)->view, pods)))

static inline const Metadata *pod_metadata(const Pod *pod) {
        return &pod->record.spec->metadata;
}

/* The spec that the pod has or is about to get. Its requests are the ones that count against the node. */
static inline const PodSpec *pod_allocated_spec(const Pod *pod) {
        return pod->next_spec ?: pod->record.spec;
}

/* Whether a change to the pod's record must be saved. */
static inline bool pod_has_record(const Pod *pod) {
        return pod->state.has_node_state && !isempty(pod->record.cgroup.text);
}

static inline PodSourceStatus pod_source_status(const Pod *pod) {
        return pod->source->get_status(pod);
}

/* The ConfigMaps, Secrets, tokens, Services and downward API values for the pod's variables and volumes. */
ReferencedObjects pod_referenced_objects(Arena *arena, const Pod *pod);

/* A request for a permit of a ConcurrencyLimit, with the pod's priority. */
Permit pod_permit(const Pod *pod, Callback on_admitted, void *userdata);

/* Plans again soon. Call it after changing anything that the plan depends on. */
void pod_wake(Pod *pod);
/* Drops the back-offs of the steps that failed. */
void pod_retry_now(Pod *pod);
/* Lists the pod's containers in the runtime again, and retries at once whatever had failed. */
void pod_resync(Pod *pod);
/* Call it when an object or token that the pod refers to has changed, or the pod's labels or annotations. */
void pod_objects_changed(Pod *pod);
/* Makes the pod switch to a later version of its spec. Takes over the reference. */
void pod_update_spec(Pod *pod, PodSpec *next);
