/* SPDX-License-Identifier: GPL-2.0-or-later */
/* cgroup v2 has no usage threshold that notifies. This program provides one: it wakes the agent when a
 * budget of memory charges is spent. It also counts reclaim, stalls, refaults and OOM kills by pod and by
 * cause. The programs run when allocation is failing, so every map is preallocated. The loader sets the map
 * sizes that are missing here. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "keelet/sensor.h"
#include "kernel.h"

#define CGROUP_DEPTH_MAX 32
#define NO_ACCOUNT 0xffffffffU
#define TOO_DEEP 0xfffffffeU

/* Sampling one page in this many is enough to tell why a pod's pages are being reclaimed. */
#define PAGE_OUT_SAMPLING 16

/* Where a folio keeps its size differs between kernels, so each locked folio is assumed to be this large. */
#define FOLIO_PAGES_ASSUMED 16

/* A reclaimed page leaves a shadow entry. Its lowest bit marks it as an XArray value, and the next is the
 * page's PG_workingset flag. */
#define SHADOW_WORKINGSET 2

char LICENSE[] SEC("license") = "GPL";

struct charge_budget budgets[BUDGET_COUNT];
__u64 dropped_events;

/* A record carries no data and only wakes the agent. One page is ample, because each budget sends one record
 * until it is armed again. */
struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
} wakeups SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(map_flags, BPF_F_MMAPABLE);
        __type(key, __u32);
        __type(value, struct account);
} accounts SEC(".maps");

/* From a cgroup's id to its index among the accounts. */
struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __type(key, __u64);
        __type(value, __u32);
} account_of SEC(".maps");

/* By thread id. */
struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __uint(max_entries, STALLS_MAX);
        __type(key, __u32);
        __type(value, struct stall);
} stalls SEC(".maps");

static __always_inline void count(__u64 *counter, __u64 amount) {
        __sync_fetch_and_add(counter, amount);
}

static __always_inline __u64 mix(__u64 x) {
        x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
        x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
        return x ^ (x >> 31);
}

static __always_inline struct account *account_at(__u32 index) {
        return bpf_map_lookup_elem(&accounts, &index);
}

static __always_inline __u32 *own_index(struct cgroup_subsys_state *css) {
        __u64 id = BPF_CORE_READ(css, cgroup, kn, id);

        return bpf_map_lookup_elem(&account_of, &id);
}

/* The account of the nearest cgroup that has one, from css upwards. */
static __u32 nearest_index(struct cgroup_subsys_state *css) {
        for (int depth = 0; depth < CGROUP_DEPTH_MAX; depth++) {
                __u32 *index;

                if (!css)
                        return NO_ACCOUNT;
                index = own_index(css);
                if (index)
                        return *index;
                css = BPF_CORE_READ(css, parent);
        }
        count(&dropped_events, 1);
        return TOO_DEEP;
}

static __always_inline __u32 index_of_task(struct task_struct *task) {
        struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

        return nearest_index(&cgroup->self);
}

static __always_inline __u32 current_index(void) {
        return index_of_task((struct task_struct *) bpf_get_current_task_btf());
}

/* target is the cgroup whose limit was hit; for the machine the kernel gives NULL or the root. */
static __always_inline ReclaimCause cause_of(struct mem_cgroup *target) {
        struct cgroup_subsys_state *css = &target->css;
        struct account *account;

        if (!target || !BPF_CORE_READ(css, parent))
                return CAUSE_MACHINE;
        account = account_at(nearest_index(css));
        if (account && account->kind == ACCOUNT_TREE)
                return CAUSE_TREE;
        return own_index(css) ? CAUSE_POD : CAUSE_CONTAINER;
}

static __always_inline void wake(struct charge_budget *budget) {
        __u64 nothing = 0;

        if (budget->armed && __sync_lock_test_and_set(&budget->armed, 0))
                bpf_ringbuf_output(&wakeups, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void spend(struct charge_budget *budget, __u64 pages) {
        if (__sync_fetch_and_add(&budget->charged_pages, pages) + pages >= budget->wake_at_pages)
                wake(budget);
}

/* The same kernel function charges swap, huge pages and more. For their counters this returns NULL. */
static __always_inline struct cgroup_subsys_state *memory_cgroup_of(__u64 counter) {
        struct mem_cgroup *memcg = (void *) (counter - bpf_core_field_offset(struct mem_cgroup, memory));
        struct cgroup_subsys_state *css = &memcg->css, *registered = NULL;
        struct cgroup *cgroup = BPF_CORE_READ(css, cgroup);
        struct cgroup_subsys_state **subsystems =
                (void *) cgroup + bpf_core_field_offset(struct cgroup, subsys);

        bpf_probe_read_kernel(&registered, sizeof(void *),
                              subsystems + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
        return registered == css ? css : NULL;
}

/* Counts pages of a cgroup that may be unreclaimable. The budgets are charged with most_pages, which is an
 * upper bound. */
static __always_inline void count_charge(struct cgroup_subsys_state *css, __u64 pages, __u64 most_pages) {
        __u32 index = nearest_index(css);
        struct account *account = account_at(index);

        if (account)
                count(&account->charged_pages, pages);
        spend(&budgets[BUDGET_NODE], most_pages);
        /* Counting too much costs a wake-up; counting too little would hide a pod. */
        if (index == TOO_DEEP || (account && account->kind != ACCOUNT_SYSTEM))
                spend(&budgets[BUDGET_POD_TREE], most_pages);
}

/* Runs once for each batch of pages that a CPU charges, which is 64 of them in the usual case. */
SEC("fentry/page_counter_try_charge")
int BPF_PROG(on_charge, __u64 counter, unsigned long pages) {
        struct cgroup_subsys_state *css = memory_cgroup_of(counter);

        if (css)
                count_charge(css, pages, pages);
        return 0;
}

/* A folio's memcg_data points to its mem_cgroup or, since a release in the 7.x series, to an obj_cgroup. The
 * member's type is the same in both, so a member that came with that change tells them apart. */
static __always_inline struct cgroup_subsys_state *owner_of(struct folio *folio) {
        unsigned long data = BPF_CORE_READ(folio, memcg_data) & ~MEMCG_DATA_FLAGS;
        struct mem_cgroup *owner = (struct mem_cgroup *) data;
        struct obj_cgroup *objcg = (struct obj_cgroup *) data;

        if (bpf_core_field_exists(struct mem_cgroup_per_node, objcg))
                owner = BPF_CORE_READ(objcg, memcg);
        return &owner->css;
}

/* Page cache that gets locked stops being reclaimable, with no charge. */
SEC("fentry/mlock_folio")
int BPF_PROG(on_mlock, __u64 page) {
        count_charge(owner_of((struct folio *) page), 1, FOLIO_PAGES_ASSUMED);
        return 0;
}

/* Memory can also go where no cgroup is charged: to drivers, or into the huge page pool. */
SEC("tp_btf/mm_vmscan_kswapd_wake")
int on_kswapd(void *context) {
        wake(&budgets[BUDGET_NODE]);
        return 0;
}

static __always_inline __u32 current_thread(void) {
        return (__u32) bpf_get_current_pid_tgid();
}

/* Unless a later program finds that the stall is reclaim, it is a wait for a refault. It then gets the cause
 * for which the pod's pages were last reclaimed. */
SEC("fentry/psi_memstall_enter")
int BPF_PROG(on_stall_begin, __u64 section) {
        struct task_struct *task = (struct task_struct *) bpf_get_current_task_btf();
        struct stall stall = { .section = section };
        __u32 thread = current_thread();
        struct account *account;

        if (BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall))
                return 0;
        stall.account = index_of_task(task);
        account = account_at(stall.account);
        if (!account)
                return 0;

        stall.cause = account->page_out_cause;
        stall.since_nsec = bpf_ktime_get_ns();
        if (bpf_map_update_elem(&stalls, &thread, &stall, BPF_ANY) < 0)
                count(&dropped_events, 1);
        return 0;
}

SEC("fentry/psi_memstall_leave")
int BPF_PROG(on_stall_end, __u64 section) {
        __u32 thread = current_thread();
        struct stall *stall = bpf_map_lookup_elem(&stalls, &thread);
        struct account *account;

        if (!stall || stall->section != section)
                return 0;
        account = account_at(stall->account);
        if (account)
                count(&account->stall_nsec[stall->cause % CAUSE_COUNT],
                      bpf_ktime_get_ns() - stall->since_nsec);
        bpf_map_delete_elem(&stalls, &thread);
        return 0;
}

static __always_inline void set_stall_cause(ReclaimCause cause) {
        __u32 thread = current_thread();
        struct stall *stall = bpf_map_lookup_elem(&stalls, &thread);

        if (stall)
                stall->cause = cause;
}

static __always_inline int count_reclaim(ReclaimCause cause) {
        struct account *account = account_at(current_index());

        if (account)
                count(&account->reclaims[cause % CAUSE_COUNT], 1);
        set_stall_cause(cause);
        return 0;
}

SEC("fentry/try_to_free_mem_cgroup_pages")
int BPF_PROG(on_limit_reclaim, __u64 memcg) {
        return count_reclaim(cause_of((struct mem_cgroup *) memcg));
}

/* The arguments of these tracepoints move between kernels, and are not read. */
SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int on_direct_reclaim(void *context) {
        return count_reclaim(CAUSE_MACHINE);
}

SEC("tp_btf/mm_compaction_begin")
int on_compaction(void *context) {
        set_stall_cause(CAUSE_MACHINE);
        return 0;
}

SEC("fentry/workingset_eviction")
int BPF_PROG(on_page_out, __u64 page, __u64 target) {
        struct folio *folio = (struct folio *) page;
        struct account *account;
        ReclaimCause cause;

        if (mix(BPF_CORE_READ(folio, index)) % PAGE_OUT_SAMPLING != 0)
                return 0;
        account = account_at(nearest_index(owner_of(folio)));
        if (!account)
                return 0;

        cause = cause_of((struct mem_cgroup *) target);
        account->page_out_cause = cause;
        count(&account->paged_out[cause % CAUSE_COUNT], 1);
        return 0;
}

static __always_inline void raise_register(__u8 *best, __u8 rank) {
        if (rank > *best)
                *best = rank;
}

SEC("fentry/workingset_refault")
int BPF_PROG(on_refault, __u64 page, __u64 shadow) {
        struct account *account = account_at(current_index());
        struct folio *folio = (struct folio *) page;
        __u64 file, hash;
        __u8 rank = 1;

        if (!account)
                return 0;
        count(&account->refaults, 1);
        if (shadow & SHADOW_WORKINGSET)
                count(&account->active_refaults, 1);
        __sync_fetch_and_add(&account->sketch_refaults, 1);
        __sync_fetch_and_add(&account->advice_sketch_refaults, 1);

        /* A page from swap has no stable identity to hash. No workload reads such pages just once, so the
         * refault counts as a repeat. */
        file = (__u64) BPF_CORE_READ(folio, mapping);
        if (!file)
                return 0;

        hash = mix(mix(file) + BPF_CORE_READ(folio, index));
        for (__u64 rest = hash / ADVICE_SKETCH_REGISTERS; rank < 40 && !(rest & 1); rest >>= 1)
                rank++;
        raise_register(&account->sketch[hash % SKETCH_REGISTERS], rank);
        raise_register(&account->advice_sketch[hash % ADVICE_SKETCH_REGISTERS], rank);
        return 0;
}

/* The ancestor of css, or css itself, whose parent has an account. */
static __always_inline struct cgroup_subsys_state *child_of_account(struct cgroup_subsys_state *css) {
        for (int depth = 0; depth < CGROUP_DEPTH_MAX; depth++) {
                struct cgroup_subsys_state *parent = BPF_CORE_READ(css, parent);

                if (!parent || own_index(parent))
                        break;
                css = parent;
        }
        return css;
}

SEC("fentry/oom_kill_process")
int BPF_PROG(on_oom_kill, __u64 control) {
        struct oom_control *oom = (struct oom_control *) control;
        struct cgroup *victim = BPF_CORE_READ(oom, chosen, cgroups, dfl_cgrp);
        struct account *account = account_at(nearest_index(&victim->self));
        struct cgroup_subsys_state *child = child_of_account(&victim->self);
        struct mem_cgroup *target = BPF_CORE_READ(oom, memcg);
        ReclaimCause cause = cause_of(target);

        if (!account)
                return 0;
        account->oom_cause = cause;
        account->oom_limit_pages = target ? BPF_CORE_READ(target, memory.max) : 0;
        bpf_probe_read_kernel_str(account->oom_child, sizeof(account->oom_child),
                                  BPF_CORE_READ(child, cgroup, kn, name));
        count(&account->oom_kills[cause % CAUSE_COUNT], 1);
        /* The agent reads the container's cgroup before the runtime removes it. */
        wake(&budgets[BUDGET_NODE]);
        return 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_cgroup_removal, __u64 removed) {
        struct cgroup *cgroup = (struct cgroup *) removed;
        __u64 id = BPF_CORE_READ(cgroup, kn, id);

        bpf_map_delete_elem(&account_of, &id);
        return 0;
}
