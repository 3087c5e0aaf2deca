/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One pod on this node: it carries out the steps that plan.h chooses, and never blocks. */
#pragma once

#include "base/concurrency-limit.h"
#include "base/work.h"
#include "cgroup/tree.h"
#include "cri/listing.h"
#include "cri/runtime.h"
#include "eviction/memory/evictor.h"
#include "image/pull-deadline.h"
#include "node/address.h"
#include "pod-state/record.h"
#include "pod/cluster-link.h"
#include "pod/metrics.h"
#include "probe/check.h"
#include "resource/devices.h"
#include "standalone/schedule.h"

#define REASON_REFUSED "Refused"
#define MESSAGE_PREEMPTED "Preempted in order to admit critical pod"
#define MESSAGE_EXPIRED "Pod was active on the node longer than the specified deadline"
#define MESSAGE_SHUT_DOWN "Pod was terminated in response to imminent node shutdown."

/* The node as its pods see it. Pods own none of it, and keep no pointer into the configuration. */
typedef struct PodContext {
        sd_event *event;
        const Config *config;
        const Machine *machine;
        const char *node_name;
        NodeAddress *address;
        Runtime *runtime;
        CgroupTree *tree;
        Evictor *evictor;
        History *history;
        HandlerRunner *runner;
        Devices *devices;
        ConcurrencyLimit starts, pulls; /* the first is for teardowns too */
        ClusterLink *cluster;           /* NULL without one */
        const LocalPolicy *policy;
        EventLog *events;
        PodMetrics metrics;
        Cordon cordon; /* of a node without a cluster */

        bool leaving;            /* the agent is about to exit, so nothing more is asked of the runtime */
        bool shutting_down;      /* the node is */
        bool manifests_complete; /* the last scan could read them all */
        bool runtime_was_listed; /* it is known which pods an earlier agent left there */
        usec_t last_pressure[PRESSURE_COUNT]; /* monotonic; 0 for never, USEC_INFINITY while a threshold is
                                                 met */

        /* Called when a pod's claim on the node began or ended, or the pod is gone. */
        TimerHandler on_change;
        void *userdata;

        /* Called when a pod that is over or deleted has stopped. May be NULL. */
        TimerHandler on_stopped;
        void *stopped_userdata;
} PodContext;

typedef struct ImageFacts {
        char *id, *user_name;
        OptionalInt user_id;
} ImageFacts;

typedef struct TerminationMessageJob {
        char *path, *log_path, *text;
        size_t max_bytes;
} TerminationMessageJob;

/* How often the kernel has run out of memory at a limit within a pod's cgroup. */
typedef struct OomCounts {
        int64_t all, at_pod_limit;
} OomCounts;

/* What a container has in flight. Its facts are in its ContainerState. */
typedef struct Container {
        Pod *pod;
        ContainerState *state;
        GrpcCall *call, *image_call;
        Work *work;
        sd_event_source *exit_watch;

        Check *hook;
        struct Prober *probers[PROBE_KIND_COUNT];

        bool refreshes_previous;
        bool awaits_plugin;
        TerminationMessageJob termination_message;
        uint32_t next_attempt;
        struct CreateJob *create_job;
        ContainerResources sent_resources;
        Digest sent_secrets;
        OomCounts ooms;  /* before it was started */
        char *start_oom; /* says at which limit the kernel killed that start; else NULL */

        Permit pull_permit;
        usec_t pull_began; /* 0 unless it pulls or waits to */
        PullDeadline *pull_deadline;
        unsigned stalled_pulls;  /* in a row */
        size_t credentials_left; /* to try, should the pull fail */
        bool pulled;
        ImageFacts image;
} Container;

typedef enum Condition {
        CONDITION_SANDBOX_READY,
        CONDITION_INITIALIZED,
        CONDITION_CONTAINERS_READY,
        CONDITION_READY,
        CONDITION_RESIZING,
        CONDITION_COUNT,
} Condition;

/* New resources that the node has no room for. A zeroed PendingResize is none. */
typedef struct PendingResize {
        usec_t since; /* realtime */
        bool is_infeasible;
        char *message;
} PendingResize;

struct Pod {
        PodContext *context;
        TAILQ_ENTRY(Pod) pods;

        PodRecord record; /* its spec, and where it lives */
        PodState state;
        ARRAY(Container *) containers;
        bool unseen;      /* adopted, and the runtime has not told all of it yet */
        bool observed;    /* the runtime has told of it */
        bool recalled;    /* and the API server, too */
        bool unsupported; /* assigned with a refusal: it starts nothing, but what the kubelet started goes on
                           */
        bool gone;        /* nothing is left but to free it */
        bool changed;     /* its status may have; cleared by whoever reports it */
        bool has_preempted; /* and its victims are still stopping */
        Assignment
                *assignment; /* NULL until the API server has confirmed it, and once it is removed there */

        struct AssignmentCheckpoint
                *note; /* stands in for the assignment until that is confirmed; may be NULL */

        /* Of static pods; see statics.h and queue.h. */
        bool is_wanted;
        bool is_queued; /* it has not been given a place yet */
        bool is_replacement;
        bool skip_preemption;  /* it is only having another try at a handler, and so preempts nobody */
        bool owes_readmission; /* the policy has changed since it was admitted */
        bool is_readmitted;    /* it was deleted for that */
        char *wait_reason, *wait_message;
        char *refused_edit;    /* why the version that its file now has cannot take its place */
        Pod *pending_edit;     /* see pending-edit.h */
        bool restarts_sandbox; /* it was found running, and its file is newer than its sandbox */

        PodSpec *next_spec;  /* see revision.h */
        PodSpec *considered; /* the version of the assignment's spec that was last looked at */
        PendingResize pending_resize;
        char *resize_problem;

        char *ips[2];            /* at most one of each family, as the runtime lists them */
        char *network_namespace; /* its path, if the runtime tells */
        char *problem;           /* why the last step for the whole pod failed */
        char *content_problem, *device_problem;
        char *refusal, *refusal_reason; /* the node's own, as opposed to the spec's */
        Eviction *eviction;
        usec_t deleted_at, handler_missing_since;
        struct {
                bool holds;
                usec_t since;
        } conditions[CONDITION_COUNT];
        Phase reported_phase;
        bool reported_stopped;
        bool awaits_first_start; /* which is timed, unless it was adopted */

        Timer timer;
        Permit permit;
        GrpcCall *call;
        Work *work;
        CgroupJob *cgroup_job;
        sd_event_source *exit_watch;
        EvictorPod *watched;
        struct FileJob *file_job;
        struct VolumeJob *volume_job;
        struct ContentJob *content_job;
        RuntimeListCall *list_call;
        OomCounts ooms; /* before its sandbox was started */
        ClaimFetch *device_fetch;
        Backoff device_retry; /* of that fetch */
};

typedef TAILQ_HEAD(PodList, Pod) PodList;

#define FOREACH_CONTAINER(container, pod)                                                                \
        for (Container * container, **_slot = (pod)->containers.items;                                   \
             (pod)->containers.count > 0 && _slot < (pod)->containers.items + (pod)->containers.count && \
             ((container) = *_slot);                                                                     \
             _slot++)

/* Takes a reference to an admitted spec. */
Pod *pod_new(PodContext *context, PodSpec *spec);

/* For a pod that an earlier agent started. Takes over the record. */
Pod *pod_adopt(PodContext *context, PodRecord *record);

/* Drops what is in flight and leaves the pod's processes as they are. */
Pod *pod_free(Pod *pod);

/* Plans again soon. Call it after changing anything that the plan depends on. */
void pod_wake(Pod *pod);

/* Stops the pod gracefully and removes all of it. */
void pod_delete(Pod *pod);

/* Stops the pod for good and keeps its status. A grace period can only shorten an earlier one. */
void pod_terminate(Pod *pod, OptionalInt deletion_grace_seconds);

/* Ends the pod for a cause that waiting will not mend. The reason is its status's. */
void pod_refuse(Pod *pod, const char *reason, const char *message);

void pod_preempt(Pod *pod, const Metadata *preemptor);

/* Has a static pod that was preempted or shut down start again, with the volumes that it has on the disk. */
void pod_resume(Pod *pod);

/* Ends the pod because the node is going down. One that is deleted or over only has its grace cut. */
void pod_shut_down(Pod *pod, int64_t grace_seconds);

/* An object or a token that it refers to came, changed or went, or its own labels or annotations changed. */
void pod_objects_changed(Pod *pod);

/* For when the configuration has changed. */
void pod_reconfigure(Pod *pod);

/* Asks the runtime afresh, and retries at once whatever had failed. */
void pod_resync(Pod *pod);

/* Takes in an eviction, if the evictor has made one. */
void pod_check_eviction(Pod *pod);

/* Evicts a pod that is not over, for anything but memory. Takes over the annotations for the event, which
 * may be NULL. False if the pod was evicted already. */
bool pod_evict(Pod *pod, const Eviction *eviction, json_t *annotations);

/* Leaves an evicted pod no more than this much of its grace. Does nothing to any other pod. */
void pod_shorten_eviction_grace(Pod *pod, usec_t grace);

static inline const Metadata *pod_metadata(const Pod *pod) {
        return &pod->record.spec->metadata;
}

/* Whether a cluster assigned the pod, and this agent is not the node to which it did: it has no kubeconfig,
 * another name, or another cluster's kubeconfig. Nothing that this agent hears says anything of such a pod.
 */
bool pod_is_of_other_node(const Pod *pod);

/* Its own, or the node's with hostNetwork. The one of the node's family comes first. */
IpPair pod_ips(const Pod *pod);

/* Keeps it for keelctl, and tells the cluster if there is one. */
void pod_context_event(const PodContext *context, const Event *event);

IpPair pod_context_host_ips(const PodContext *context);

/* When the pressure counts as over, if no threshold is met again. */
usec_t pod_context_pressure_until(const PodContext *context, Pressure pressure);
bool pod_context_has_pressure(const PodContext *context, Pressure pressure);
