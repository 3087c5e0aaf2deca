/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides a pod's next step from its state. Every step can be taken twice without harm, so the same rules
 * start a pod, adopt it after a restart, and recover from a call whose outcome is unknown. */
#pragma once

#include "pod-state/state.h"

typedef enum Action {
        ACTION_WAIT,

        /* These make the pod busy. */
        ACTION_OBSERVE,
        ACTION_SAVE_RECORD,
        ACTION_PREPARE_FILES,
        ACTION_CHECK_HOST_PATHS,
        ACTION_APPLY_CGROUP,
        ACTION_WRITE_CONTENT,
        ACTION_RUN_SANDBOX,
        ACTION_REFRESH_SANDBOX,
        ACTION_STOP_SANDBOX,
        ACTION_REMOVE_GARBAGE,
        ACTION_UNMOUNT_VOLUMES,
        ACTION_REMOVE_CGROUP,
        ACTION_REMOVE_VOLUMES,
        ACTION_REMOVE_FILES,
        ACTION_SAVE_RUNS,
        ACTION_REMOVE_LOGS,
        ACTION_TRIM,
        ACTION_TAKE_SPEC,
        ACTION_ADVANCE_RESIZE,

        /* These are about one container. */
        ACTION_FETCH_IMAGE,
        ACTION_CREATE_CONTAINER,
        ACTION_START_CONTAINER,
        ACTION_REFRESH_CONTAINER,
        ACTION_STOP_CONTAINER,
        ACTION_POST_START,
        ACTION_PRE_STOP,
        ACTION_BEGIN_CONTAINER_STOP,
        ACTION_RESIZE_CONTAINER,
        ACTION_ADD_VOLUMES, /* makes the pod busy */

        /* These are done at once. */
        ACTION_AWAIT_DEVICES,
        ACTION_RELEASE_DEVICES,
        ACTION_BEGIN_STOPPING,
        ACTION_EXPIRE,
        ACTION_DISCARD,
        ACTION_RESTART_POD,
        ACTION_FORGET,

        ACTION_COUNT,
} Action;

typedef struct Step {
        Action action;
        size_t container;
        usec_t until;    /* for ACTION_WAIT: when to plan again if nothing happens before */
        bool wants_turn; /* likewise: it could go on if it did not have to queue */
} Step;

/* What a pod depends on besides itself. Times are monotonic. */
typedef struct PlanInputs {
        usec_t now;
        bool runtime_ready, tree_ready;
        bool cgroup_misplaced;  /* it and its sandbox must be made anew, for another cgroup driver */
        bool manifest_is_newer; /* than the sandbox, which was found without a record */
        bool must_queue;        /* for the steps that are heavy on the runtime */
        usec_t pressure_until;
        OptionalInt active_until;
} PlanInputs;

Step pod_plan(const PodState *pod, const PlanInputs *inputs);

/* The timeout for stopping a container now. */
int64_t container_stop_seconds(const PodState *pod, const ContainerState *container, usec_t now);
