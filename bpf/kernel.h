/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's types, cut down to the members that the sensor reads. CO-RE finds their places at load time.
 */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
        __u64 id;
};

struct cgroup_subsys_state {
        struct cgroup *cgroup;
        struct cgroup_subsys_state *parent;
};

struct cgroup {
        struct kernfs_node *kn;
        struct cgroup_subsys_state *subsys[1];
};

struct page_counter {
        unsigned long max;
};

struct mem_cgroup {
        struct cgroup_subsys_state css;
        struct page_counter memory;
};

#pragma clang attribute pop

enum cgroup_subsys_id {
        memory_cgrp_id,
};
