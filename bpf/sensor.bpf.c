/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stands in for the usage threshold that cgroup v2 lacks: wakes the agent when a budget of charges is spent.
 */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "keelet/sensor.h"
#include "kernel.h"

#define CGROUP_DEPTH_MAX 32

char LICENSE[] SEC("license") = "GPL";

const volatile __u64 pod_tree_cgroup_id;

struct charge_budget budgets[BUDGET_COUNT];

/* A record only says "look": one page is ample, as each budget sends one until it is armed again. The
 * loader sets the size, which must be a multiple of the page size. */
struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
} wakeups SEC(".maps");

/* The same kernel function charges swap, huge pages and more. For their counters this returns NULL. */
static struct cgroup_subsys_state *memory_cgroup_of(__u64 counter) {
        struct mem_cgroup *memcg = (void *) (counter - bpf_core_field_offset(struct mem_cgroup, memory));
        struct cgroup_subsys_state *css = &memcg->css, *registered = NULL;
        struct cgroup *cgroup = BPF_CORE_READ(css, cgroup);
        struct cgroup_subsys_state **subsystems =
                (void *) cgroup + bpf_core_field_offset(struct cgroup, subsys);

        bpf_probe_read_kernel(&registered, sizeof(void *),
                              subsystems + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
        return registered == css ? css : NULL;
}

static int is_in_pod_tree(struct cgroup_subsys_state *css) {
        for (int depth = 0; depth < CGROUP_DEPTH_MAX; depth++) {
                if (BPF_CORE_READ(css, cgroup, kn, id) == pod_tree_cgroup_id)
                        return 1;
                css = BPF_CORE_READ(css, parent);
                if (!css)
                        return 0;
        }
        /* Too deep to tell. Counting too much costs a wake-up; counting too little would hide a pod. */
        return 1;
}

static void spend(struct charge_budget *budget, __u64 pages) {
        __u64 charged = __sync_fetch_and_add(&budget->charged_pages, pages) + pages;

        if (budget->armed && charged >= budget->wake_at_pages && __sync_lock_test_and_set(&budget->armed, 0))
                bpf_ringbuf_output(&wakeups, &charged, sizeof(charged), BPF_RB_FORCE_WAKEUP);
}

/* Runs once for each batch of pages that a CPU charges, which is 64 of them in the usual case. */
SEC("fentry/page_counter_try_charge")
int BPF_PROG(count_charge, __u64 counter, unsigned long pages) {
        struct cgroup_subsys_state *css = memory_cgroup_of(counter);

        if (!css)
                return 0;

        spend(&budgets[BUDGET_NODE], pages);
        if (is_in_pod_tree(css))
                spend(&budgets[BUDGET_POD_TREE], pages);
        return 0;
}
