/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The workloads that are in force, and their records on the disk. controlled-pods.h runs
 * their controllers. */
#pragma once

#include "admission/local-policy.h"
#include "controller/workload.h"

/* Oldest first. */
typedef ARRAY(Workload *) WorkloadList;
typedef struct Workloads {
        WorkloadList all;
        json_t *unreadable; /* has the name of each record that may be whole as a key; may be NULL */
        bool save_has_failed;
} Workloads;

/* Loads the records, except in a cluster. There they stay on the disk, so that finished Jobs do not run
 * again if the node goes back to running alone. NULL when out of memory. */
Workloads *workloads_new(bool in_cluster);
Workloads *workloads_free(Workloads *workloads);

Workload *workloads_find(const Workloads *workloads, Kind kind, const char *namespace, const char *name);

/* Takes over the workload, which may be NULL for lack of memory. */
int workloads_add(Workloads *workloads, Workload *workload);
/* Frees the workload, and removes its record. */
void workloads_remove(Workloads *workloads, Workload *workload);

/* Adds the policy's new workloads, and gives the others their latest objects. */
int workloads_update(Workloads *workloads, const LocalPolicy *policy);
/* A workload that the policy no longer has, or a Job of such a CronJob. NULL if there is none. */
Workload *workloads_find_unwanted(const Workloads *workloads, const LocalPolicy *policy);

/* Writes the records that have changed, the Jobs' before the CronJobs'. A failure is logged. */
int workloads_save(Workloads *workloads);
