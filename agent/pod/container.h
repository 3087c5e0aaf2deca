/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The calls and jobs that one container of a pod has under way. What is known of the container is in its
 * ContainerState. */
#pragma once

#include "cri-config/config.h"
#include "image/pull-deadline.h"
#include "image/pull-verification.h"
#include "pod/pod.h"
#include "pod/provider-lookup.h"

typedef struct TerminationMessageJob {
        char *path, *log_path, *text;
        size_t max_bytes;
} TerminationMessageJob;

/* Owned by step-image.c. */
typedef struct ImageFetch {
        size_t mount; /* whose image volume is being fetched; past the last for the container's own image */
        PullVerifier *verifier;
        uint64_t pulled_bytes;
        GrpcCall *call;
        Permit permit;     /* from context->pulls */
        usec_t pull_began; /* 0 unless the image is being pulled, or waits for a permit or a provider */
        PullDeadline *deadline;
        unsigned stalled_pulls; /* how many pulls in a row made no progress */
        size_t n_tries;         /* how many pulls have begun, each with another credential */
        char *failure;          /* of the last of those */
        ProviderLookup *providers;
        bool asked_providers, pulled;
} ImageFetch;

/* Owned by cpusets.c. */
typedef struct CpusetUpdate {
        GrpcCall *call;
        uint32_t sent_generation; /* by that call or by CreateContainer */
        bool was_before_start;    /* the last update was of a run that had only been created */
        Backoff retry;
} CpusetUpdate;

struct Container {
        Pod *pod;
        ContainerState *state;

        GrpcCall *call;
        Work *work;
        sd_event_source *exit_watch;
        HandlerCall *hook;
        struct Prober *probers[PROBE_KIND_COUNT];
        ProbeStats *probe_stats[PROBE_KIND_COUNT]; /* of all runs; NULL until the first result */

        ImageFetch fetch;
        ImageInfo image; /* the image of the next run */

        struct CreateJob *create_job;
        uint32_t next_attempt;
        bool awaits_plugin; /* "call" is to a device plugin */
        ContainerResources sent_resources;
        Digest sent_secrets;
        CpusetUpdate cpuset;

        OomCounts ooms;  /* before the container was created or started */
        char *start_oom; /* set if the OOM killer made the start fail; else NULL */

        bool refreshes_previous; /* "call" asks for the status of the previous run */
        TerminationMessageJob termination_message;
};

#define FOREACH_CONTAINER(container, pod)                                                                \
        for (Container * container, **_slot = (pod)->containers.items;                                   \
             (pod)->containers.count > 0 && _slot < (pod)->containers.items + (pod)->containers.count && \
             ((container) = *_slot);                                                                     \
             _slot++)

/* Adds the containers that the spec has and the pod lacks. They are not usable until record.spec is that
 * spec and pod_apply_spec() was called. */
int pod_add_containers(Pod *pod, const PodSpec *spec);
/* Points the pod's state at record.spec, and works out each container's resources from it. */
void pod_apply_spec(Pod *pod);

/* Derives the container's activity from its calls, and wakes the pod. Call it when any of those calls has
 * begun or ended. */
void container_step_done(Container *container);
void container_cancel_fetch(Container *container);

/* Kills what is left in the cgroup of the current run, if that run counts as exited. When a shim dies,
 * containerd 2 reports its containers as exited and leaves them running. The next run would then share its
 * volumes with the old one. */
void container_kill_if_exited(const Container *container);
