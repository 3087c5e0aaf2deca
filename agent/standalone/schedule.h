/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The scheduler of a node without a cluster: which waiting pods start, and which pods make room for them. It
 * keeps nothing from one run to the next. */
#pragma once

#include "admission/node-info.h"
#include "admission/quota.h"

#define REASON_MAKING_ROOM "MakingRoom"

typedef enum SchedulingState {
        SCHEDULING_PENDING,
        SCHEDULING_BOUND,
        SCHEDULING_TERMINATING, /* it has lost its place, but has not stopped yet */
        SCHEDULING_FINISHED,    /* it has stopped for good */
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
        bool is_replacement;  /* of a pod that had a place, so it goes before its equals and passes a cordon
                               */
        bool skip_preemption; /* it preempts nobody, whatever its policy */
        usec_t since;

        SchedulingResult result;
        const char *reason, *message; /* why it waits */
        const PodSpec *preemptor;     /* for whom it is preempted */
} SchedulerPod;
typedef ARRAY(SchedulerPod) SchedulerPods;

typedef enum Cordon {
        CORDON_NONE,
        CORDON_CLOSED,  /* to new pods */
        CORDON_DRAINED, /* to all */
} Cordon;

typedef struct SchedulerNode {
        NodeInfo node;
        const LocalPolicy *policy;
        Cordon cordon;
        bool may_preempt;
} SchedulerNode;

/* Gives each waiting pod its ruling, and each victim. The texts are in the arena. */
int schedule(Arena *arena, const SchedulerNode *site, const SchedulerPods *pods);

/* What the seated and the finished pods use of each quota. */
QuotaUsages quota_usages_of(Arena *arena, const LocalPolicy *policy, const SchedulerPods *pods);
