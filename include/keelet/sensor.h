/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF sensor and the agent share. */
#pragma once

#include <linux/types.h>

/* The sensor adds every memory charge to a scope's count, and wakes the agent once when the count reaches
 * wake_at_pages. The count only rises, so the agent can note it, read the real figures, and set the next
 * mark from the noted value without losing the charges made in between. */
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

/* Whose limit was hit. The first two are the pod's own business; the last two are shared. */
typedef enum Cause {
        CAUSE_CONTAINER,
        CAUSE_POD,
        CAUSE_TREE,
        CAUSE_MACHINE,
        CAUSE_COUNT,
} Cause;

typedef enum AccountKind {
        ACCOUNT_FREE,
        ACCOUNT_POD,
        ACCOUNT_TREE, /* takes what no pod's account does */
        ACCOUNT_SYSTEM,
} AccountKind;

#define SKETCH_REGISTERS 256

/* The counts of one cgroup and all below it. The agent sets the kind and empties the sketch; the rest only
 * the sensor writes. */
struct account {
        __u64 charged_pages, refaults;
        __u64 reclaims[CAUSE_COUNT], stall_nsec[CAUSE_COUNT], oom_kills[CAUSE_COUNT];
        __u64 pushed_out[CAUSE_COUNT]; /* a sample of its pages that reclaim took */
        __u64 oom_limit_pages;         /* of the last kill */
        __u32 oom_cause, push_cause;   /* of the last kill, and of the last page taken */
        __u32 kind;

        /* A HyperLogLog of the pages that were refaulted, and how many refaults went into it. */
        __u32 sketch_refaults;
        __u8 sketch[SKETCH_REGISTERS];
} __attribute__((aligned(64)));

/* A task that is stalled on memory now. */
struct stall {
        __u64 since_nsec;
        __u64 section; /* tells the outermost section from those within it */
        __u32 account, cause;
};

#define STALLS_MAX 1024
