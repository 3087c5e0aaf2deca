/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Workloads as an API server would show them, with their status. Each Sync has its inputs, and has not been
 * run. */
#pragma once

#include "controller/sync.h"

#define ANNOTATION_REVISION "deployment.kubernetes.io/revision"
#define ANNOTATION_ROLLED_BACK "keelet/rolled-back" /* the template is not the one in the file */

json_t *workload_to_json(Sync *sync);

/* The ReplicaSet that one of a Deployment's revisions stands for. */
json_t *replica_set_to_json(Sync *sync, const Revision *revision);

/* An array with the number, hash, creation time and template of each revision, oldest first. */
json_t *workload_history_to_json(const Workload *workload);
