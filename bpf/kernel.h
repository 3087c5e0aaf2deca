/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's types, cut down to the members that the sensor reads. CO-RE finds their places at load
 * time. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
        __u64 id;
        const char *name;
};

struct cgroup_subsys_state {
        struct cgroup *cgroup;
        struct cgroup_subsys_state *parent;
};

struct cgroup {
        struct cgroup_subsys_state self;
        struct kernfs_node *kn;
        struct cgroup_subsys_state *subsys[1];
};

struct css_set {
        struct cgroup *dfl_cgrp;
};

struct task_struct {
        struct css_set *cgroups;
        unsigned in_memstall : 1;
};

struct page_counter {
        unsigned long max;
};

struct mem_cgroup {
        struct cgroup_subsys_state css;
        struct page_counter memory;
};

struct obj_cgroup {
        struct mem_cgroup *memcg;
};

/* Has this member only in kernels that charge all folios to an obj_cgroup. */
struct mem_cgroup_per_node {
        struct obj_cgroup *objcg;
};

struct folio {
        struct address_space *mapping;
        unsigned long index;
        unsigned long memcg_data;
};

struct oom_control {
        struct mem_cgroup *memcg;
        struct task_struct *chosen;
};

#pragma clang attribute pop

enum cgroup_subsys_id {
        memory_cgrp_id,
};

/* The low bits of memcg_data are flags. */
#define MEMCG_DATA_FLAGS 7UL
