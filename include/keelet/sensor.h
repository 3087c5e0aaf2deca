/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF sensor and the agent share. */
#pragma once

#include <linux/types.h>

/* The sensor adds every memory charge to a scope's count, and wakes the agent once when the count reaches
 * wake_at_pages. The count only rises. The agent can therefore save it, read the real usage, and set
 * wake_at_pages from the saved value without losing the charges made in between. */
struct charge_budget {
        __u64 charged_pages;
        __u64 wake_at_pages;
        __u64 armed; /* the agent sets it last; the sensor clears it as it wakes the agent */
} __attribute__((aligned(64)));

enum {
        BUDGET_POD_TREE,
        BUDGET_NODE,
        BUDGET_COUNT,
};

/* The limit that caused reclaim or an OOM kill. A container's or a pod's limit affects only that pod. The
 * pod tree (the kubepods cgroup) and the machine are shared by all pods. */
typedef enum ReclaimCause {
        CAUSE_CONTAINER,
        CAUSE_POD,
        CAUSE_TREE,
        CAUSE_MACHINE,
        CAUSE_COUNT,
} ReclaimCause;

typedef enum AccountKind {
        ACCOUNT_FREE,
        ACCOUNT_POD,
        ACCOUNT_TREE, /* counts what is in the pod tree and in no pod's account */
        ACCOUNT_SYSTEM,
} AccountKind;

/* Enough for a runtime's prefix, a container's id of 64 characters, and ".scope". */
#define CHILD_NAME_SIZE 96

#define SKETCH_REGISTERS 256
#define ADVICE_SKETCH_REGISTERS 512

/* The counters of one cgroup and its descendants. The agent sets the kind and empties the sketches. Only the
 * sensor writes the rest. */
struct account {
        __u64 charged_pages, refaults;
        __u64 active_refaults; /* of pages that were on the active list before they were reclaimed */
        __u64 reclaims[CAUSE_COUNT], stall_nsec[CAUSE_COUNT], oom_kills[CAUSE_COUNT];
        __u64 paged_out[CAUSE_COUNT];    /* a sample of the pages that reclaim took */
        __u64 oom_limit_pages;           /* the limit behind the last OOM kill */
        __u32 oom_cause, page_out_cause; /* of the last OOM kill, and of the last reclaimed page */
        __u32 kind;
        /* The child of this cgroup that held the last OOM kill's victim. In a pod that is a container's. */
        char oom_child[CHILD_NAME_SIZE];

        /* Two HyperLogLogs of the pages that were refaulted, and how many refaults went into each. The first
         * is for squeezes, and the second for advice, which empties it at other times. */
        __u32 sketch_refaults, advice_sketch_refaults;
        __u8 sketch[SKETCH_REGISTERS], advice_sketch[ADVICE_SKETCH_REGISTERS];
} __attribute__((aligned(64)));

/* A task that is stalled on memory now. */
struct stall {
        __u64 since_nsec;
        __u64 section; /* tells the outermost psi_memstall_enter() from nested ones */
        __u32 account, cause;
};

#define STALLS_MAX 1024
