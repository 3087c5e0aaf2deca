/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The controllers, one for each kind of workload. They follow Kubernetes' own, for a cluster of one node. */
#pragma once

#include "controller/sync.h"

/* Runs the controller of the workload's kind. Returns -ENOMEM if its decisions must not be carried out. */
int controller_sync(Sync *sync);

/* For controller_sync(). Except for a CronJob, the workload has an update revision. */
void deployment_sync(Sync *sync);
void replica_set_sync(Sync *sync);
void stateful_set_sync(Sync *sync);
void daemon_set_sync(Sync *sync);
void job_sync(Sync *sync);
void cron_job_sync(Sync *sync);

/* How many of a Deployment's pods may be unavailable. */
int64_t deployment_max_unavailable(const WorkloadSpec *spec);

/* Whether the pod is in the Job's count of those that succeeded or failed, and so must never run again. */
bool job_has_counted(const JobStatus *status, const char *pod_uid);
/* Whether the Job has finished, and its ttlSecondsAfterFinished have passed. */
bool job_has_expired(Sync *sync, const Workload *job);

/* The Job that a CronJob makes for a scheduled time. NULL when out of memory. */
Workload *cron_job_make_job(const Workload *cron_job, usec_t scheduled, usec_t now);
