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
