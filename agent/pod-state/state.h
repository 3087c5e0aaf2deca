/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that is known of one pod, and the facts that follow from it, such as its phase and readiness.
 *
 * A PodState has a ContainerState for each container of the spec, and each of those has its current and its
 * previous Run. The steps in agent/pod write what they learn into the state, and the planner (plan.h)
 * chooses the next step from it. Nothing here does I/O. Times are monotonic unless they say "realtime". */
#pragma once

#include "base/backoff.h"
#include "cgroup/sizing.h"
#include "cri/container.h"

/* The kubelet's CrashLoopBackOff schedule. Sandboxes and evicted static pods follow it too. */
#define BACKOFF_FIRST_USEC (10 * USEC_PER_SEC)
#define BACKOFF_LIMIT_USEC (300 * USEC_PER_SEC)

/* What the kubelet reports for a container whose exit it did not see. */
#define STATUS_UNKNOWN_EXIT_CODE 137
#define REASON_STATUS_UNKNOWN "ContainerStatusUnknown"
#define MESSAGE_STATUS_UNKNOWN "The container could not be located when the pod was terminated"

/* The progress of a postStart or preStop hook. */
typedef enum HookState {
        HOOK_NONE,
        HOOK_DUE,
        HOOK_RUNNING,
        HOOK_DONE,
        HOOK_FAILED, /* or cancelled */
} HookState;

/* Why one container is stopped while its pod keeps running. */
typedef enum StopReason {
        STOP_NONE,
        STOP_STARTUP,    /* its startup probe failed */
        STOP_LIVENESS,   /* its liveness probe failed */
        STOP_POST_START, /* its postStart hook failed */

        /* After these, the container starts again whatever the restart policy. */
        STOP_CHANGED,     /* the spec names another image */
        STOP_RESIZED,     /* its resizePolicy asks for a restart */
        STOP_RESTART_ALL, /* a rule with RestartAllContainers matched; runs that had ended get this too */
} StopReason;

/* One instance of a container or of the sandbox: what CRI creates under one id and attempt number. CRI never
 * restarts an instance, so each restart of a container is a new Run. A zeroed Run stands for none. */
typedef struct Run {
        /* From the runtime's lists. */
        char *id;
        RunState state;
        uint32_t attempt;
        bool in_old_sandbox; /* the pod has got another sandbox since */

        /* From ContainerStatus or PodSandboxStatus. */
        bool has_status;          /* the members of this group are up to date */
        usec_t started, finished; /* realtime */
        int exit_code;
        char *reason, *message, *image, *image_id;
        OptionalInt hash; /* container_hash() of the spec that the run was created from */
        ContainerResources resources;
        uint32_t cpuset_generation; /* of the cpuset that the run was last given; 0 if that is unknown */

        /* How keelet learns of the exit; see exit-watch.h. */
        Backoff refresh;      /* "until" is when to ask for the status next */
        pid_t pid;            /* of the first process; 0 if the host cannot see that process */
        usec_t process_ended; /* when that process was seen to end, else 0; the runtime may lag */
        bool exit_was_lost;   /* the runtime still calls the run running, and is not believed */
        /* The run is a sandbox that is only a set of namespaces, and ends only when it is stopped. */
        bool has_no_process;
        bool conmon_in_pod; /* CRI-O's monitor of this container is in the pod's cgroup */

        /* What only keelet knows. Most of it survives a restart through health-checkpoint.h. */
        Digest secrets;     /* of the pod's Secrets when the run was created; empty without Secrets */
        bool started_by_us; /* by this keelet process, as opposed to adopted */
        bool health_known;  /* if false, the probe results below come from the API server */
        bool passed_startup, passes_readiness;
        HookState post_start, pre_stop;
        StopReason stop_reason;
        OptionalInt probe_grace_seconds; /* terminationGracePeriodSeconds of the probe that failed */
        usec_t stop_deadline; /* with a stop_reason: the end of the grace period, once that began */
        bool stop_began;      /* the preStop hook or StopContainer was called */
} Run;

typedef enum ContainerActivity {
        CONTAINER_IDLE,
        CONTAINER_BUSY,     /* a step for one of the container's runs is under way */
        CONTAINER_STOPPING, /* in StopContainer, which is slow, so the pod's steps do not wait */
} ContainerActivity;

typedef struct ContainerState {
        const ContainerSpec *spec;
        Run current, previous;
        ContainerResources resources; /* what the spec asks for; each Run has what it was given */

        ContainerActivity activity;
        bool fetching;   /* the image is being inspected or pulled, which no other step waits for */
        bool has_image;  /* the image for the next run is on the node */
        Backoff restart; /* after an exit: CrashLoopBackOff */
        Backoff failure; /* after a step for this container failed */

        /* A volume that only ephemeral containers mount is set up later, and only they wait for it. */
        bool lacks_volumes, lacks_content;
        bool awaits_csi; /* one of its CSI volumes is not published */

        json_t *volume_images; /* ImageInfo.of_volumes of the last run that this keelet process created */

        bool needs_allocation; /* it cannot be created before the pod has its allocation */
        bool awaits_cpuset;    /* its run's cpuset is outdated, or other containers are still on its CPUs */

        const char *waiting_reason; /* why the last try to start the container failed; else NULL */
        char *waiting_message;
} ContainerState;

/* A container or a sandbox that is to be removed from the runtime. */
typedef struct Garbage {
        char *id;
        bool is_sandbox;
} Garbage;

/* Why the node stopped a pod that was neither deleted nor finished. Each reason is final for a pod from the
 * API server. The comments say when a static pod starts again. */
typedef enum PodStopReason {
        POD_STOP_NONE,
        POD_STOP_REFUSED,   /* when its manifest or the policy changes */
        POD_STOP_EVICTED,   /* when the pressure has cleared */
        POD_STOP_PREEMPTED, /* when the node has room */
        POD_STOP_EXPIRED,   /* never: it has exceeded activeDeadlineSeconds */
        POD_STOP_SHUT_DOWN, /* when the node is back */
} PodStopReason;

/* The stages in which a terminal pod's containers and logs are removed, to free the disk. */
typedef enum ContainerGc {
        CONTAINER_GC_NONE,
        CONTAINER_GC_WANTED,
        CONTAINER_GC_STATUS_SAVED, /* the record says how the containers ended, so they may go */
        CONTAINER_GC_DONE,
} ContainerGc;

/* The stages of an in-place resize. */
typedef enum ResizeStage {
        RESIZE_NONE,
        RESIZE_CONTAINERS, /* meanwhile the pod's cgroup has the higher of its old and new limits */
        RESIZE_POD,        /* the pod's cgroup gets its new limits */
} ResizeStage;

/* Whether the pod holds anything of the resource manager's, such as devices or exclusive CPUs. */
typedef enum AllocationStage {
        ALLOCATION_NONE,
        ALLOCATION_AWAITED,
        ALLOCATION_HELD,
        ALLOCATION_RELEASING,
        ALLOCATION_INHERITED, /* the pod was adopted, and may hold some */
} AllocationStage;

/* How far a pod's cgroup or its volumes are set up. */
typedef enum SetupState {
        SETUP_ABSENT,
        SETUP_PARTIAL, /* something may exist: set it up before use, and remove it at the end */
        SETUP_READY,
} SetupState;

/* Why a pod may start nothing for now. Its running containers are not affected. */
typedef enum StartBlock {
        START_ALLOWED,
        START_BLOCKED_BY_SOURCE,     /* not scheduled yet, say, or not confirmed by the API server */
        START_BLOCKED_BY_PREEMPTION, /* the pods that it preempted have not stopped yet */
} StartBlock;

/* Whether the pod has CSI volumes. */
typedef enum PodCsiState {
        CSI_VOLUMES_NONE,
        CSI_VOLUMES_HELD, /* they may be published; see ContainerState.awaits_csi */
        CSI_VOLUMES_RELEASING,
} PodCsiState;

typedef struct PodVolumeState {
        SetupState setup; /* of all but the CSI volumes */
        PodCsiState csi;
        bool has_tmpfs; /* volumes in memory may be mounted */

        /* The content is the files of configMap, secret, downwardAPI and projected volumes. */
        bool content_missing; /* it has not been written whole since the volumes were set up */
        bool content_stale;   /* it must be written again */
        Backoff content_retry;
} PodVolumeState;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the members are grouped by subject */
typedef struct PodState {
        const PodSpec *spec;

        /* What the runtime has of the pod. */
        ARRAY(ContainerState) containers; /* parallel to the spec's all_containers */
        Run sandbox;
        char *ips[2];            /* the sandbox's: at most one of each family, in the runtime's order */
        char *network_namespace; /* the path of the sandbox's, if the runtime tells */
        bool sandbox_stopped;    /* StopPodSandbox has released the sandbox's network */
        bool sandbox_outdated;   /* the sandbox had no record, and may be from an older manifest */
        Backoff sandbox_restart;
        ARRAY(Garbage) garbage;
        bool discarding; /* all that the runtime has of the pod is garbage */

        /* How well the above is known. */
        bool observed;       /* the runtime has listed the pod's containers at least once */
        bool stale;          /* they must be listed again */
        bool status_unknown; /* the pod was adopted, and some of its runs have no status yet */

        /* What else the pod has on the node. */
        bool has_node_state; /* anything at all may exist: a record, files, a cgroup or containers */
        SetupState cgroup;
        PodVolumeState volumes;
        AllocationStage allocation;
        bool hosts_stale;  /* the names of Services have changed since /etc/hosts was written */
        bool record_stale; /* the record (record.h) must be saved again */

        /* Why the pod stops. */
        bool deleted;     /* it must stop, and all of it must be removed from the node */
        bool removed;     /* it was deleted and nothing is left, so the manager frees it */
        bool terminating; /* it must stop for good, but stays until the API server has its last status */
        PodStopReason stop_reason;
        usec_t stop_deadline; /* the end of the grace period; 0 until stopping begins */
        bool evicted_for_disk;

        /* When the pod may start, or start again. */
        StartBlock start_block;
        bool name_in_use;     /* by a pod of the same name or UID that is still being removed */
        bool is_pending_edit; /* it never starts; see standalone/pending-edit.h */
        bool resumes;         /* a static pod that was preempted or shut down is scheduled again */
        Backoff eviction_backoff;

        bool busy;     /* a step for the whole pod is under way */
        Backoff retry; /* after such a step failed */

        bool spec_stale; /* a later version of the spec is waiting to be applied */
        ResizeStage resize;
        usec_t resize_retry; /* when to try again after a resize failed */

        /* Freeing the disk; see container-gc.h. */
        ContainerGc container_gc; /* of a terminal pod */
        bool trimming;            /* a pod that is not terminal is removing its older dead runs */
        usec_t gc_requested_at;   /* when either began */
} PodState;

typedef enum Phase {
        PHASE_PENDING,
        PHASE_RUNNING,
        PHASE_SUCCEEDED,
        PHASE_FAILED,
} Phase;

extern const char *const phase_names[];

/* A container's last run, as the pod's status in the API server shows it. */
typedef struct ReportedRun {
        char name[64];
        uint32_t attempt;
        OptionalInt exit_code;    /* not set if the status shows the container running */
        usec_t started, finished; /* realtime */
        bool has_started, is_ready;
} ReportedRun;

typedef ARRAY(ReportedRun) ReportedRuns;

/* The state borrows the spec. */
int pod_state_init(PodState *pod, const PodSpec *spec);
void pod_state_done(PodState *pod);

/* A later version of the spec may have more containers, so reserve room for them before setting it.
 * Reserving may move the ContainerStates in memory. */
int pod_state_reserve(PodState *pod, size_t n_containers);
void pod_state_set_spec(PodState *pod, const PodSpec *spec);

/* Questions about a run. */

static inline bool hook_is_pending(HookState hook) {
        return hook == HOOK_DUE || hook == HOOK_RUNNING;
}

/* Whether the run may have processes. */
static inline bool run_is_alive(const Run *run) {
        return run->state == RUN_RUNNING || run->state == RUN_UNKNOWN;
}

/* Whether the run is from before the pod last started over, in a new sandbox or by RestartAllContainers. */
static inline bool run_is_superseded(const Run *run) {
        return run->in_old_sandbox || run->stop_reason == STOP_RESTART_ALL;
}

/* Whether the run is only created, or its postStart hook has not ended. */
static inline bool run_is_starting(const Run *run) {
        return run->state == RUN_CREATED || (run->state == RUN_RUNNING && hook_is_pending(run->post_start));
}

/* Whether the runtime has had long enough to notice that the run's process has ended. */
static inline bool run_exit_is_overdue(const Run *run, usec_t now) {
        return run->process_ended > 0 && now >= run->process_ended + 30 * USEC_PER_SEC;
}

/* Questions about a container. */

/* Whether the container has a run in the pod's present sandbox, and one that is not superseded. */
bool container_has_run_in_sandbox(const ContainerState *container);
bool container_succeeded(const ContainerState *container);

/* Whether the container runs, and is past its postStart hook and its startup probe. */
bool container_has_started(const ContainerState *container);
bool container_is_ready(const PodState *pod, const ContainerState *container);

/* Whether the container is not running and should be, once its predecessors and its back-off allow. */
bool container_wants_start(const PodState *pod, const ContainerState *container);

/* Whether this kind of probe should be running now. */
bool container_wants_probe(const PodState *pod, const ContainerState *container, ProbeKind kind);

/* Whether the container runs another image than its spec names, and is of a kind that restarts for that. */
bool container_is_outdated(const ContainerState *container);

/* Whether this is an init container that the runtime no longer has, and that must have succeeded. */
bool container_was_pruned(const PodState *pod, const ContainerState *container);

/* The API's restartCount. A restart counts once the new run has started. */
uint32_t container_restart_count(const ContainerState *container);

/* The kubelet's hash of a container's name and image. A kubelet restarts a container that has another. */
uint32_t container_hash(const ContainerSpec *spec);

/* Questions about a pod. */

Phase pod_phase(const PodState *pod);

/* Whether the phase is Succeeded or Failed. Containers may still be running; see pod_has_stopped(). */
bool pod_is_terminal(const PodState *pod);

/* Whether nothing of the pod runs or holds an address, as far as is known. */
bool pod_has_stopped(const PodState *pod);

/* Whether any of the pod's containers has ever been created. */
bool pod_has_run(const PodState *pod);

/* Whether a container has exited with a code for which its rules say RestartAllContainers. */
bool pod_must_restart_all(const PodState *pod);
/* Whether containers still run that must stop before all start again. */
bool pod_is_stopping_all(const PodState *pod);

bool pod_needs_allocation(const PodState *pod);

/* The init container or sidecar that the pod waits for, or NULL once the regular containers may start. */
const ContainerState *pod_pending_init_container(const PodState *pod);
uint32_t pod_next_sandbox_attempt(const PodState *pod);

/* Whether the pod is terminal, or must stop whatever its containers do. */
static inline bool pod_is_terminating(const PodState *pod) {
        return pod->deleted || pod->terminating || pod_is_terminal(pod);
}

/* Whether this is a static pod that the node has stopped, and that will start again by itself. */
static inline bool pod_will_restart(const PodState *pod) {
        return !pod->spec->assigned && !pod->deleted &&
               (pod->stop_reason == POD_STOP_EVICTED || pod->stop_reason == POD_STOP_PREEMPTED ||
                pod->stop_reason == POD_STOP_SHUT_DOWN);
}

/* Whether the pod's volumes on the disk stay although the pod is terminal. */
static inline bool pod_keeps_volumes(const PodState *pod) {
        return pod_will_restart(pod) && !pod->evicted_for_disk;
}

/* Whether the pod has nothing on the node and may not start, so that it makes no call to the runtime. */
static inline bool pod_is_inactive(const PodState *pod) {
        return !pod->has_node_state &&
               (pod->name_in_use || pod->start_block != START_ALLOWED || pod->stop_reason != POD_STOP_NONE);
}

/* Whether users should see the pod. A replacement stays hidden until the pod before it is gone. */
static inline bool pod_is_visible(const PodState *pod) {
        return !pod->removed && !pod->name_in_use;
}

/* Changes. */

/* Makes the planner set the cgroup or the volumes up once more, unless they are absent. */
static inline void setup_invalidate(SetupState *state) {
        *state = MIN(*state, SETUP_PARTIAL);
}

/* Frees the run's strings and zeroes it. */
void run_done(Run *run);

/* Makes the planner stop the run. If that was requested before, the earlier reason stays. */
static inline void run_request_stop(Run *run, StopReason stop_reason) {
        run->stop_reason = run->stop_reason ?: stop_reason;
}

/* Records that the runtime no longer has the run. Unless its exit is known, the run counts as killed. */
void run_mark_missing(Run *run, usec_t now_realtime);

/* Makes the current run the previous one, and starts a new one in the state "created". Takes over id. */
void container_add_run(PodState *pod, ContainerState *container, char *id, uint32_t attempt);

/* Clears the container's waiting reason and the back-off that came with it. */
void container_clear_waiting(ContainerState *container);

/* Call it when the current run has exited. Sets the time at which the next one may start. */
void container_record_exit(ContainerState *container, usec_t now, usec_t now_realtime);

/* Carries out RestartAllContainers: supersedes the runs of all but the ephemeral containers. */
void pod_state_restart_all(PodState *pod);

/* Records that RunPodSandbox has made a new sandbox. Takes over id. */
void pod_state_add_sandbox(PodState *pod, char *id, usec_t now);

/* Marks all runs as belonging to an old sandbox. Call it before the sandbox is replaced. */
void pod_leave_sandbox(PodState *pod);

/* Moves the run's id to the garbage, and zeroes the run. When out of memory, the run stays in the runtime
 * until the next listing finds it. */
void pod_state_discard(PodState *pod, Run *run, bool is_sandbox);
void pod_state_clear_garbage(PodState *pod);

/* Merges in what an earlier agent reported to the API server: the runs that the runtime has lost, so that a
 * container that must run once does not run again, and the results of probes. */
void pod_state_restore_reported(PodState *pod, const ReportedRuns *runs, usec_t now_realtime);
