/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A Deployment, ReplicaSet, StatefulSet, DaemonSet, Job or CronJob on a node without a cluster, with what
 * its controller must remember. sync.h has the controllers. Nothing in this folder does I/O, except that a
 * CronJob reads its time zone. All times are realtime. */
#pragma once

#include "admission/policy-object.h"

/* One version of a workload's pod template. For a Deployment it stands for a ReplicaSet. */
typedef struct Revision {
        int64_t number;
        NameSuffix hash;
        json_t *template; /* NULL if the revision is known only from its pods */
        usec_t created;
        int64_t replicas; /* of a Deployment's ReplicaSet */
} Revision;

typedef enum JobCondition {
        JOB_UNFINISHED,
        JOB_COMPLETE,
        JOB_BACKOFF_LIMIT_EXCEEDED,
        JOB_DEADLINE_EXCEEDED,
} JobCondition;
extern const char *const job_condition_names[];

typedef struct JobStatus {
        JobCondition condition;
        usec_t started, finished; /* 0 until then */
        int64_t succeeded, failed;
        int64_t failed_in_a_row;
        usec_t last_failure;
        json_t *counted; /* has the UID of each pod that is in those numbers as a key; may be NULL */
        json_t *completed_indexes; /* likewise with each index in decimal */
} JobStatus;

typedef struct CronJobStatus {
        usec_t last_schedule, last_success; /* 0 for never */
        usec_t next_schedule;               /* not stored; 0 if it must be worked out again */
        usec_t last_sync;                   /* not stored */
} CronJobStatus;

/* How far a Deployment's rollout has come. It is not stored, so a restart of keelet begins the deadline
 * anew. */
typedef struct RolloutProgress {
        int64_t revision;
        int64_t most; /* updated pods, plus those of them that are available, minus old pods */
        usec_t since; /* when "most" last rose */
        bool is_complete, has_timed_out;
} RolloutProgress;

typedef struct Workload {
        PolicyObject *object;
        Uid uid;
        usec_t created;
        char *cron_job; /* the name of the CronJob that made this Job; else NULL */
        bool is_dirty;  /* something that is stored has changed */
        /* A Job's record exists, but this keelet cannot read it. The Job may have finished, so it waits. */
        bool has_unreadable_record;
        uint32_t last_failure_hash; /* of the last FailedCreate event, which is not repeated */

        ARRAY(Revision) revisions; /* oldest first, so the last is the one that pods are updated to */
        NameSuffix written_hash;   /* of the object's own template */
        /* Replaces that template after "keelctl rollout restart" or "undo", until the object's changes. */
        json_t *template_override;
        bool is_rolled_back;    /* the override is from an undo */
        bool template_is_stale; /* the object or the override has changed since the last sync */

        int64_t scaled_to;           /* a Deployment's spec.replicas at the last sync */
        NameSuffix current_revision; /* the last one that all of a StatefulSet's pods had */
        RolloutProgress progress;
        JobStatus job;
        CronJobStatus cron;
} Workload;

/* Both take a reference to the object. NULL when out of memory. */
Workload *workload_new(PolicyObject *object, usec_t now);
void workload_set_object(Workload *workload, PolicyObject *object);
Workload *workload_free(Workload *workload);
DEFINE_CLEANUP(Workload *, workload_free)

static inline const WorkloadSpec *workload_spec(const Workload *workload) {
        return &workload->object->workload;
}

static inline const Metadata *workload_metadata(const Workload *workload) {
        return &workload->object->metadata;
}

/* The hash in the names and labels of the pods that are made from this template. */
NameSuffix template_hash(const json_t *template);

/* "Deployment/web", which is also the origin.workload of its pods. */
FieldPath workload_reference(const PolicyObject *object);
/* "NAMESPACE/Deployment/web". */
FieldPath workload_key(const char *namespace, const char *reference);

/* NULL for a workload that has not been synced yet, and for a CronJob. */
Revision *workload_update_revision(const Workload *workload);
Revision *workload_find_revision(const Workload *workload, const char *hash);

/* Makes the template that is in force the update revision. Returns 1 if another one was. */
int workload_take_template(Workload *workload, usec_t now);
void workload_remove_revision(Workload *workload, Revision *revision);

/* Has the pods replaced, as "kubectl rollout restart" does. */
int workload_restart(Workload *workload, usec_t now, Error *error);
/* Goes back to the revision with this number: 0 for the previous one, and -1 for the object's
 * own template. */
int workload_undo(Workload *workload, int64_t number, Error *error);

void job_status_done(JobStatus *status);
