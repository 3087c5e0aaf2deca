/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that is known of one pod, and what follows from it. Nothing here does I/O. */
#pragma once

#include "base/backoff.h"
#include "cgroup/sizing.h"
#include "cri/container.h"

/* The kubelet's schedule for containers that exit or fail to start, used for sandboxes and evicted pods too.
 */
#define BACKOFF_FIRST_USEC (10 * USEC_PER_SEC)
#define BACKOFF_LIMIT_USEC (300 * USEC_PER_SEC)

#define EXIT_PATIENCE_USEC (30 * USEC_PER_SEC)

/* What the kubelet says of a container whose end it did not see. */
#define UNSEEN_EXIT_CODE 137
#define REASON_UNSEEN_EXIT "ContainerStatusUnknown"
#define MESSAGE_UNSEEN_EXIT "The container could not be located when the pod was terminated"

typedef enum HookState {
        HOOK_NONE,
        HOOK_DUE,
        HOOK_RUNNING,
        HOOK_DONE,
        HOOK_FAILED, /* or cut short */
} HookState;

static inline bool hook_is_pending(HookState hook) {
        return hook == HOOK_DUE || hook == HOOK_RUNNING;
}

/* Why one container is stopped while its pod goes on. */
typedef enum StopReason {
        STOP_NONE,
        STOP_STARTUP,
        STOP_LIVENESS,
        STOP_POST_START,

        /* These two start it again whatever the restart policy. */
        STOP_CHANGED,
        STOP_RESIZED,
} StopReason;

/* One instance of a container, or of the sandbox, in the runtime. A zeroed Run is none. */
typedef struct Run {
        char *id;
        RunState state;
        uint32_t attempt;
        bool in_old_sandbox;

        bool detailed;   /* what follows is known: a list from the runtime gives only what is above */
        Backoff refresh; /* "until" is when to ask the runtime about it next */
        usec_t started, finished; /* realtime */
        int exit_code;
        char *reason, *message, *image, *image_id;
        OptionalInt hash; /* of the spec that it was made from */
        ContainerResources resources;

        pid_t pid;            /* of its first process; 0 if the host cannot see that */
        usec_t process_ended; /* when that was seen to end, which the runtime may not know yet; else 0 */
        bool exit_was_lost;   /* the runtime went on calling it running, and is no longer believed */
        Digest secrets;       /* of the pod's Secrets when it was created; empty if there were none */
        bool started_here;    /* by this process */
        bool health_known;    /* so the API server's word on the next two is not needed */
        bool passed_startup, passes_readiness;
        HookState post_start, pre_stop;

        StopReason stop_reason;
        OptionalInt probe_grace_seconds; /* of the probe that condemned it */
        usec_t stop_deadline;            /* the end of a condemned run's grace period; 0 until that begins */
        bool stop_announced;
} Run;

void run_done(Run *run);

static inline bool run_is_alive(const Run *run) {
        return run->state == RUN_RUNNING || run->state == RUN_UNKNOWN;
}

/* The first cause stands. */
static inline void run_request_stop(Run *run, StopReason stop_reason) {
        run->stop_reason = run->stop_reason ?: stop_reason;
}

/* It has not been started, or its postStart hook has not ended. */
static inline bool run_is_starting(const Run *run) {
        return run->state == RUN_CREATED || (run->state == RUN_RUNNING && hook_is_pending(run->post_start));
}

typedef enum ContainerActivity {
        CONTAINER_IDLE,
        CONTAINER_BUSY,     /* a step for one of its runs is under way */
        CONTAINER_STOPPING, /* that step is StopContainer, which can take long, so no other step waits for it
                             */
} ContainerActivity;

typedef struct ContainerState {
        const ContainerSpec *spec;
        Run current, previous;
        ContainerResources resources; /* as its spec has it */

        ContainerActivity activity;
        bool fetching;  /* its image, which can take long and so holds nothing else up */
        bool has_image; /* for the next instance */
        Backoff restart, failure;

        /* Of the volumes that only ephemeral containers mount, for which nothing else waits. */
        bool lacks_volumes, lacks_content;

        const char *waiting_reason; /* why the last try at starting it failed */
        char *waiting_message;
} ContainerState;

/* Something in the runtime that is no longer needed. */
typedef struct Garbage {
        char *id;
        bool is_sandbox;
} Garbage;

/* Why a pod was stopped by the node, as opposed to by its user or by finishing. For an assigned pod each is
 * final. */
typedef enum PodStopReason {
        POD_STOP_NONE,
        POD_STOP_REFUSED,   /* until its file or the policy changes */
        POD_STOP_EVICTED,   /* until the pressure has cleared */
        POD_STOP_PREEMPTED, /* until there is room */
        POD_STOP_EXPIRED,   /* it was active for longer than its deadline */
        POD_STOP_SHUT_DOWN, /* until the node is back */
} PodStopReason;

/* How far a pod that is over has come in giving up its containers and logs, to free the disk. */
typedef enum ContainerGc {
        CONTAINER_GC_NONE,
        CONTAINER_GC_WANTED,
        CONTAINER_GC_STATUS_SAVED, /* how its containers ended is known without the runtime */
        CONTAINER_GC_DONE,
} ContainerGc;

typedef enum ResizeStage {
        RESIZE_NONE,
        RESIZE_CONTAINERS, /* within a pod cgroup that has room for the old values and the new */
        RESIZE_POD,
} ResizeStage;

typedef enum DeviceStage {
        DEVICES_NONE, /* it holds none */
        DEVICES_AWAITED,
        DEVICES_HELD,
        DEVICES_RELEASING,
        DEVICES_INHERITED, /* it was adopted, and may hold some */
} DeviceStage;

/* How far a pod's cgroup or its volumes are set up. */
typedef enum SetupState {
        SETUP_ABSENT,
        SETUP_PARTIAL, /* something may exist, and must be set up before use or else removed */
        SETUP_READY,
} SetupState;

/* Has what is ready set up once more. */
static inline void setup_invalidate(SetupState *state) {
        *state = MIN(*state, SETUP_PARTIAL);
}

/* Why a pod may start nothing for now. What it has running goes on. */
typedef enum StartBlock {
        START_ALLOWED,
        START_BLOCKED_BY_SOURCE, /* it is not scheduled yet, say, or the API server has not confirmed it */
        START_BLOCKED_BY_PREEMPTION, /* the pods that it preempted have not stopped yet */
} StartBlock;

typedef struct PodVolumeState {
        SetupState setup;
        bool has_tmpfs; /* volumes in memory may be mounted */
        /* The content is the files of configMap, secret, downwardAPI and projected volumes. */
        bool content_missing; /* it has not been written whole since the volumes were set up */
        bool content_stale;
        Backoff content_retry;
} PodVolumeState;

typedef struct PodState {
        const PodSpec *spec;

        /* What the runtime has of the pod. */
        ARRAY(ContainerState) containers; /* parallel to the spec's all_containers */
        Run sandbox;
        char *ips[2];            /* the sandbox's: at most one of each family, in the runtime's order */
        char *network_namespace; /* its path, if the runtime tells */
        bool sandbox_stopped;    /* StopPodSandbox has released its network */
        bool sandbox_outdated;   /* it was found without a record, and may be from an older manifest */
        Backoff sandbox_restart;
        ARRAY(Garbage) garbage;
        bool discarding; /* all that the runtime has of the pod is garbage */

        /* How well that is known. */
        bool observed;       /* the runtime has listed the pod's containers at least once */
        bool stale;          /* they must be listed again */
        bool status_unknown; /* the pod was adopted, and not all its runs have been inspected yet */

        /* What else the pod has on the node. */
        bool has_node_state; /* anything at all may exist outside this process */
        SetupState cgroup;
        PodVolumeState volumes;
        DeviceStage devices;
        bool record_stale; /* the record must be saved again */

        /* Why the pod stops. */
        bool deleted;
        bool removed;     /* it was deleted and nothing is left, so the manager frees it */
        bool terminating; /* it must stop for good, but stays until the API server has its last status */
        PodStopReason stop_reason;
        usec_t stop_deadline; /* the end of the grace period; 0 until stopping begins */
        bool evicted_for_disk;

        /* When the pod may start, or start again. */
        StartBlock start_block;
        bool name_in_use;     /* by a pod of the same name or UID that is still being removed */
        bool is_pending_edit; /* it never starts, and only fetches what a new version of a static pod needs
                               */
        bool resumes;         /* a static pod that was preempted or shut down is scheduled again */
        Backoff eviction_backoff;

        bool busy;     /* a step for the whole pod is under way */
        Backoff retry; /* after such a step failed */

        bool spec_stale; /* a later version of the spec is waiting */
        ResizeStage resize;
        usec_t resize_retry;

        ContainerGc container_gc; /* of a terminal pod */
        bool trimming;            /* a pod that goes on is removing all but each container's last run */
        usec_t gc_requested_at;   /* when either began */
} PodState;

int pod_state_init(PodState *pod, const PodSpec *spec);
void pod_state_done(PodState *pod);

/* For a later version of the spec, which may have more containers: first make room, which may move them. */
int pod_state_reserve(PodState *pod, size_t n_containers);
void pod_state_set_spec(PodState *pod, const PodSpec *spec);

/* Takes over the run's id and empties the run. Should that fail, the next observation finds it again. */
void pod_state_discard(PodState *pod, Run *run, bool is_sandbox);
void pod_state_clear_garbage(PodState *pod);

typedef enum Phase {
        PHASE_PENDING,
        PHASE_RUNNING,
        PHASE_SUCCEEDED,
        PHASE_FAILED,
} Phase;
extern const char *const phase_names[];

Phase pod_phase(const PodState *pod);

/* Succeeded or Failed. */
bool pod_is_terminal(const PodState *pod);

/* Whether it is over, or must stop whatever its containers do. */
static inline bool pod_is_terminating(const PodState *pod) {
        return pod->deleted || pod->terminating || pod_is_terminal(pod);
}

/* Whether it is a static pod that the node has stopped, and that starts again by itself. */
static inline bool pod_will_restart(const PodState *pod) {
        return !pod->spec->assigned && !pod->deleted &&
               (pod->stop_reason == POD_STOP_EVICTED || pod->stop_reason == POD_STOP_PREEMPTED ||
                pod->stop_reason == POD_STOP_SHUT_DOWN);
}

/* Whether its volumes on the disk stay although it is over. */
static inline bool pod_keeps_volumes(const PodState *pod) {
        return pod_will_restart(pod) && !pod->evicted_for_disk;
}

/* Whether it has nothing on the node and may get nothing, so that it does not even ask the runtime. */
static inline bool pod_is_inactive(const PodState *pod) {
        return !pod->has_node_state &&
               (pod->name_in_use || pod->start_block != START_ALLOWED || pod->stop_reason != POD_STOP_NONE);
}

/* Whether users should see the pod. A replacement stays out of sight until the pod before it is gone. */
static inline bool pod_is_visible(const PodState *pod) {
        return !pod->removed && !pod->name_in_use;
}
/* Whether nothing of it runs or holds an address, as far as is known. */
bool pod_has_stopped(const PodState *pod);

/* Whether any of its containers has ever been created. */
bool pod_has_run(const PodState *pod);

/* Whether it has a run in the present sandbox. */
bool container_has_run_here(const ContainerState *container);

bool container_succeeded(const ContainerState *container);

/* It runs, and is past its postStart hook and its startup probe. */
bool container_has_started(const ContainerState *container);

bool container_is_ready(const PodState *pod, const ContainerState *container);

bool container_wants_probe(const PodState *pod, const ContainerState *container, ProbeKind kind);

/* The kubelet's digest of a container's name and image. It restarts a container that bears another. */
uint32_t container_hash(const ContainerSpec *spec);

/* Whether it runs another image than its spec names, and is of a kind that is replaced for that. */
bool container_is_outdated(const ContainerState *container);

/* Whether a container that is not running should be, once its turn has come. */
bool container_wants_start(const PodState *pod, const ContainerState *container);

/* The init container that the pod is waiting for, or NULL once the regular containers may start. */
const ContainerState *pod_initializing(const PodState *pod);

/* For when another sandbox takes the place of the present one. */
void pod_leave_sandbox(PodState *pod);

/* Takes over id, as the pod's new sandbox. */
void pod_note_sandbox(PodState *pod, char *id, usec_t now);
uint32_t pod_next_sandbox_attempt(const PodState *pod);

/* Takes in that the current run is running, which ends any trouble with starting it. */
void container_note_running(ContainerState *container);

/* Takes in that the current run has ended, and works out when the next may start. */
void container_note_exit(ContainerState *container, usec_t now, usec_t now_realtime);

/* Makes the current run the previous, and takes over id for a new one. */
void container_note_created(PodState *pod, ContainerState *container, char *id, uint32_t attempt);

/* A container's last run, as the API server shows it. */
typedef struct ReportedRun {
        char name[64];
        uint32_t attempt;
        OptionalInt exit_code; /* not set if it is shown running */
        usec_t started, finished;
        bool has_started, is_ready;
} ReportedRun;
typedef ARRAY(ReportedRun) ReportedRuns;

/* Takes in the runs that the runtime has lost, so that what must run once does not run again, and
 * what another agent's probes showed. */
void pod_state_restore_reported(PodState *pod, const ReportedRuns *runs, usec_t now_realtime);

/* Whether the runtime has had long enough to notice that the run's process has ended. */
static inline bool run_exit_is_overdue(const Run *run, usec_t now) {
        return run->process_ended > 0 && now >= run->process_ended + EXIT_PATIENCE_USEC;
}

/* Whether it is an init container that the runtime no longer has, and that must have succeeded. */
bool container_was_pruned(const PodState *pod, const ContainerState *container);

/* The number of restarts, of which one counts once the new run has started. */
uint32_t container_restart_count(const ContainerState *container);

/* For a run that the runtime no longer has. */
void run_note_vanished(Run *run, usec_t now_realtime);
