/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The planner: a pure function that chooses a pod's next step from its state. pod/worker.c carries the step
 * out, which changes the state, and then asks again.
 *
 * Every step can be taken twice without harm. So the same rules start a pod, adopt it after a restart of
 * keelet, and recover from a call whose outcome is unknown. */
#pragma once

#include "pod-state/state.h"

typedef enum Action {
        ACTION_WAIT, /* nothing to do until Step.until, or until the state changes */

        /* Steps for the whole pod. The pod is busy, and takes no other step, until each has ended. */
        ACTION_OBSERVE,          /* list the pod's sandboxes and containers in the runtime */
        ACTION_SAVE_RECORD,      /* see record.h */
        ACTION_PREPARE_FILES,    /* save the record, make the directories and set the volumes up */
        ACTION_CHECK_HOST_PATHS, /* for a pending edit, which sets up no volumes */
        ACTION_APPLY_CGROUP,     /* create the pod's cgroup, or update its limits */
        ACTION_WRITE_CONTENT,    /* write the files of configMap, secret and similar volumes */
        ACTION_WRITE_HOSTS,      /* write /etc/hosts again, for the containers that run */
        ACTION_RUN_SANDBOX,      /* RunPodSandbox */
        ACTION_REFRESH_SANDBOX,  /* PodSandboxStatus */
        ACTION_STOP_SANDBOX,     /* StopPodSandbox */
        ACTION_REMOVE_GARBAGE,   /* RemoveContainer or RemovePodSandbox, for one item */
        ACTION_UNMOUNT_VOLUMES,  /* free the memory of tmpfs volumes, and keep the files on disk */
        ACTION_REMOVE_CGROUP,
        ACTION_REMOVE_VOLUMES,
        ACTION_REMOVE_FILES, /* remove the pod's directory, logs and record */
        ACTION_SAVE_RUNS,    /* save how the containers ended, before they are removed */
        ACTION_REMOVE_LOGS,
        ACTION_TRIM,           /* give up all but the last run of each dead container */
        ACTION_UPDATE_SPEC,    /* switch to a later version of the spec */
        ACTION_ADVANCE_RESIZE, /* go on to the next ResizeStage */

        /* Steps for one container. Several containers can each have one under way. */
        ACTION_FETCH_IMAGE,          /* ImageStatus and PullImage, as the pull policy says */
        ACTION_CREATE_CONTAINER,     /* CreateContainer */
        ACTION_START_CONTAINER,      /* StartContainer */
        ACTION_REFRESH_CONTAINER,    /* ContainerStatus */
        ACTION_STOP_CONTAINER,       /* StopContainer */
        ACTION_POST_START,           /* run that hook */
        ACTION_PRE_STOP,             /* run that hook */
        ACTION_BEGIN_CONTAINER_STOP, /* start the grace period of this container alone */
        ACTION_RESIZE_CONTAINER,     /* UpdateContainerResources */
        ACTION_ADD_VOLUMES,          /* set up an ephemeral container's volumes; the pod is busy */

        /* Steps that only change the state, and so end at once. */
        ACTION_AWAIT_ALLOCATION,
        ACTION_RELEASE_ALLOCATION,
        ACTION_RELEASE_CSI_VOLUMES,
        ACTION_BEGIN_STOPPING, /* start the pod's grace period */
        ACTION_RESTART_ALL,    /* carry out a rule with RestartAllContainers */
        ACTION_EXPIRE,         /* fail the pod for activeDeadlineSeconds */
        ACTION_DISCARD,        /* count all that the runtime has of the pod as garbage */
        ACTION_RESTART_POD,    /* let a static pod that the node had stopped start again */
        ACTION_FORGET,         /* nothing is left of a deleted pod, so the manager may free it */
        ACTION_COUNT,
} Action;

typedef struct Step {
        Action action;
        size_t container; /* for a container's step: the index into PodState.containers */

        /* For ACTION_WAIT. */
        usec_t until;      /* when to plan again if nothing happens before; may be USEC_INFINITY */
        bool needs_permit; /* the pod could go on if it had a permit */
} Step;

/* What the plan depends on besides the pod's state. Times are monotonic. */
typedef struct PlanInputs {
        usec_t now;
        bool runtime_ready;     /* calls to the runtime may be made */
        bool tree_ready;        /* the cgroups above the pods' exist */
        bool is_outside_tree;   /* after a change of driver or root, so the pod's cgroup and sandbox must be
                                   made anew */
        bool manifest_is_newer; /* than the pod's sandbox, which was found without a record */
        bool lacks_permit;      /* only pods with a permit may take steps that load the runtime */
        usec_t pressure_until;  /* when the node pressure for which the pod was evicted ends */
        OptionalInt active_until; /* when activeDeadlineSeconds runs out */
} PlanInputs;

Step pod_plan(const PodState *pod, const PlanInputs *inputs);

/* The timeout for a StopContainer call that is made now: what is left of the grace period, at least 2 s.
 * RestartAllContainers gives none. */
int64_t container_stop_seconds(const PodState *pod, const ContainerState *container, usec_t now);
