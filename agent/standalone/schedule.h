/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The scheduler of a node without a cluster: decides which pending pods start, and which pods are preempted
 * for them. It is a pure function, and keeps nothing from one call to the next. */
#pragma once

#include "admission/node-info.h"
#include "admission/quota.h"

#define REASON_MAKING_ROOM "MakingRoom"

typedef enum SchedulingState {
        SCHEDULING_PENDING,
        SCHEDULING_BOUND,
        SCHEDULING_TERMINATING, /* no longer bound, but it has not stopped yet */
        SCHEDULING_FINISHED,    /* stopped for good; only a quota's count/pods counts it */
        SCHEDULING_IGNORED,     /* it counts for nothing */
} SchedulingState;

typedef enum SchedulingResult {
        SCHEDULE_NONE,
        SCHEDULE_START,
        SCHEDULE_WAIT,
        SCHEDULE_PREEMPT,
} SchedulingResult;

typedef struct SchedulerPod {
        const PodSpec *spec;
        SchedulingState state;
        bool is_replacement;  /* of a bound pod: it goes first among equals, and passes a cordon */
        bool skip_preemption; /* it preempts no pod, whatever its preemptionPolicy */
        usec_t since;         /* among equals, the oldest pod goes first */

        SchedulingResult result;
        const char *reason, *message; /* for SCHEDULE_WAIT */
        const PodSpec *preemptor;     /* for SCHEDULE_PREEMPT */
} SchedulerPod;
typedef ARRAY(SchedulerPod) SchedulerPods;

/* Pods that tolerate node.kubernetes.io/unschedulable ignore a cordon. */
typedef enum Cordon {
        CORDON_NONE,
        CORDON_CORDONED, /* no new pod is scheduled */
        CORDON_DRAINED,  /* no new pod is scheduled, and the running pods are removed */
} Cordon;

typedef struct SchedulerNode {
        NodeInfo info;
        const LocalPolicy *policy;
        Cordon cordon;
        bool may_preempt;
} SchedulerNode;

/* Sets the result of each pending pod and of each victim. The texts are in the arena. */
int schedule(Arena *arena, const SchedulerNode *node, const SchedulerPods *pods);
