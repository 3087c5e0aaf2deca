/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates the kubepods cgroup and its QoS levels, and keeps them at the limits last configured. */
#pragma once

#include "base/backoff.h"
#include "base/timer.h"
#include "cgroup/monitor.h"
#include "cgroup/reservations.h"

typedef struct CgroupTree {
        CgroupContext context;
        CgroupDriver driver;
        bool ready;    /* every level exists, so pods can go in */
        char *problem; /* the last failure, until a success */
        Reservations reservations;

        /* Private. Levels are indexed by the QoS class that they hold, which puts the top first. */
        CgroupLimits wanted[QOS_COUNT];
        bool stale[QOS_COUNT];
        uint64_t ids[QOS_COUNT]; /* of the cgroups that were sized */
        QosClass applying;
        SliceBus bus;
        CgroupJob *job;
        Timer timer;
        Backoff backoff;
        Callback on_ready;
        void *userdata;
} CgroupTree;

int cgroup_tree_new(sd_event *event, CgroupUsageReader read_usage, Callback on_ready, void *userdata,
                    CgroupTree **ret);
CgroupTree *cgroup_tree_free(CgroupTree *tree);

/* Cheap when nothing differs. After a change of driver, the tree is ready once the new cgroups exist. */
void cgroup_tree_configure(CgroupTree *tree, CgroupDriver driver, const CgroupLimits limits[QOS_COUNT]);

/* Checks that each level still exists. If one was removed, the tree is not ready until it has been created
 * again. systemd would recreate the level for the next pod, but without its limits. */
void cgroup_tree_verify(CgroupTree *tree);
