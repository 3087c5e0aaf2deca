/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The spec of a Deployment, a ReplicaSet, a StatefulSet, a DaemonSet, a Job or a CronJob in a file: decoded,
 * defaulted and valid. */
#pragma once

#include "api/claim.h"
#include "api/kinds.h"
#include "api/pod/spec.h"
#include "api/workload/cron.h"

#define WORKLOAD_REPLICAS_MAX 4096
#define JOB_COMPLETIONS_MAX 100000

typedef struct IntOrPercent {
        int64_t value;
        bool is_percent;
} IntOrPercent;

typedef enum UpdateStrategy {
        STRATEGY_ROLLING_UPDATE,
        STRATEGY_RECREATE,
        STRATEGY_ON_DELETE,
} UpdateStrategy;

typedef enum ConcurrencyPolicy {
        CONCURRENCY_ALLOW,
        CONCURRENCY_FORBID,
        CONCURRENCY_REPLACE,
} ConcurrencyPolicy;

typedef struct ClaimTemplate {
        Metadata metadata;
        ClaimSpec spec;
} ClaimTemplate;

typedef struct JobSpec {
        int64_t parallelism, backoff_limit;
        OptionalInt completions; /* not set if the first pod that succeeds completes the Job */
        OptionalInt deadline_seconds, ttl_seconds;
        bool is_indexed, is_suspended;
} JobSpec;

typedef struct CronJobSpec {
        const char *schedule_text;
        CronSchedule schedule;
        ConcurrencyPolicy concurrency;
        OptionalInt starting_deadline_seconds;
        int64_t successful_history, failed_history;
        bool is_suspended;
} CronJobSpec;

typedef struct WorkloadSpec {
        /* The pod that the template describes, under the workload's own name. It is only for looking at. */
        PodSpec *pod;

        StringMap match_labels;
        SelectorTerm match_expressions;
        int64_t replicas, min_ready_seconds, revision_history_limit;
        UpdateStrategy strategy;
        IntOrPercent max_surge, max_unavailable;

        /* Of a Deployment. */
        int64_t progress_deadline_seconds;
        bool is_paused;

        /* Of a StatefulSet. */
        const char *service_name;
        bool is_parallel; /* podManagementPolicy */
        int64_t first_ordinal, partition;
        ARRAY(ClaimTemplate) claim_templates;

        JobSpec job; /* also from a CronJob's jobTemplate */
        CronJobSpec cron;
} WorkloadSpec;

/* The fields of each kind's spec. Set the defaults before decoding. */
extern const Field deployment_fields[], replica_set_fields[], stateful_set_fields[], daemon_set_fields[],
        job_fields[], cron_job_fields[];
WorkloadSpec workload_spec_defaults(Kind kind);

/* After decoding: decodes the pod, which the caller must release, and applies the API server's rules. */
void workload_spec_finish(WorkloadSpec *spec, Kind kind, const Metadata *metadata, const json_t *object,
                          Problems *problems);

/* The field path of the kind's pod template. */
const char *workload_template_path(Kind kind);
json_t *workload_template(Kind kind, const json_t *object);

/* A Pod with a copy of the template's labels, annotations and spec. */
json_t *pod_from_template(const json_t *template, const char *namespace, const char *name);

/* Gives a StatefulSet's pod a volume for each claim template, in place of any volume of that name. */
void pod_add_template_claims(json_t *pod, const WorkloadSpec *spec, const char *pod_name);
FieldPath template_claim_name(const ClaimTemplate *template, const char *pod_name);

/* A percentage is of the total. */
int64_t int_or_percent_scale(IntOrPercent amount, int64_t total, bool rounds_up);
