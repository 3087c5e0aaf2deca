/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields of the workloads' specs, and their defaults. */
#include "api/workload/spec.h"

#define COUNT(name, member, most) FIELD(name, parse_int, WorkloadSpec, member, .max = (most))
#define OPTIONAL_COUNT(name, member, most) \
        FIELD(name, parse_optional_int, WorkloadSpec, member, .max = (most))
#define ONLY_BACKOFF_LIMIT "remove it, and let backoffLimit and completions decide"

static const char *const deployment_strategies[] = { "RollingUpdate", "Recreate", NULL };
static const char *const other_strategies[] = { "RollingUpdate", "", "OnDelete", NULL };
static const char *const management_policies[] = { "OrderedReady", "Parallel", NULL };
static const char *const completion_modes[] = { "NonIndexed", "Indexed", NULL };
static const char *const concurrency_policies[] = { "Allow", "Forbid", "Replace", NULL };

WorkloadSpec workload_spec_defaults(Kind kind) {
        const IntOrPercent quarter = { 25, .is_percent = true };

        return (WorkloadSpec){
                .replicas = 1,
                .revision_history_limit = 10,
                .max_surge = kind == KIND_DEPLOYMENT ? quarter : (IntOrPercent){ 0 },
                .max_unavailable = kind == KIND_DEPLOYMENT ? quarter : (IntOrPercent){ 1 },
                .progress_deadline_seconds = 600,
                .job = { .parallelism = 1, .backoff_limit = 6 },
                .cron = { .successful_history = 3, .failed_history = 1 },
        };
}

int64_t int_or_percent_scale(IntOrPercent amount, int64_t total, bool rounds_up) {
        return amount.is_percent ? (amount.value * total + (rounds_up ? 99 : 0)) / 100 : amount.value;
}

static void parse_int_or_percent(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *text = json_string_value(value);
        IntOrPercent *amount = target;
        int64_t percent;

        amount->is_percent = text;
        if (!text)
                parse_int(decoder, &(Field){ .max = INT32_MAX }, value, &amount->value);
        else if (endswith(text, "%") &&
                 text_to_int64(AT("%.*s", (int) strlen(text) - 1, text), &percent) >= 0 && percent >= 0 &&
                 percent <= INT32_MAX)
                amount->value = percent;
        else
                decoder_error(decoder, "write a percentage such as 25%%, or a number without quotes");
}

static void parse_retention(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!streq(json_string_value(value), "Retain"))
                problem_warning(decoder->problems, decoder->path.text,
                                "the claims are kept all the same; remove them with \"keelctl delete pvc\"");
}

static const Field selector_fields[] = {
        FIELD("matchLabels", parse_string_map, WorkloadSpec, match_labels),
        FIELD_ARRAY("matchExpressions", WorkloadSpec, match_expressions.labels, parse_object,
                    .detail = requirement_fields),
        {},
};

/* What is inside a template is decoded as a Pod. */
static const Field template_fields[] = { FIELD_IGNORED("metadata"), FIELD_IGNORED("spec"), {} };

#define SHARED_FIELDS                                                                         \
        FIELD_INLINE("selector", selector_fields), FIELD_INLINE("template", template_fields), \
                COUNT("minReadySeconds", min_ready_seconds, INT32_MAX)
#define REPLICAS COUNT("replicas", replicas, WORKLOAD_REPLICAS_MAX)
#define HISTORY COUNT("revisionHistoryLimit", revision_history_limit, INT32_MAX)

static const Field rolling_update_fields[] = {
        FIELD("maxSurge", parse_int_or_percent, WorkloadSpec, max_surge),
        FIELD("maxUnavailable", parse_int_or_percent, WorkloadSpec, max_unavailable),
        {},
};

static const Field deployment_strategy_fields[] = {
        FIELD("type", parse_enum, WorkloadSpec, strategy, .detail = deployment_strategies),
        FIELD_INLINE("rollingUpdate", rolling_update_fields),
        {},
};

const Field deployment_fields[] = {
        SHARED_FIELDS,
        REPLICAS,
        HISTORY,
        FIELD_INLINE("strategy", deployment_strategy_fields),
        FIELD("progressDeadlineSeconds", parse_int, WorkloadSpec, progress_deadline_seconds, .min = 1,
              .max = INT32_MAX),
        FIELD("paused", parse_bool, WorkloadSpec, is_paused),
        {},
};

const Field replica_set_fields[] = { SHARED_FIELDS, REPLICAS, {} };

static const Field daemon_set_strategy_fields[] = {
        FIELD("type", parse_enum, WorkloadSpec, strategy, .detail = other_strategies),
        FIELD_INLINE("rollingUpdate", rolling_update_fields),
        {},
};

const Field daemon_set_fields[] = {
        SHARED_FIELDS,
        HISTORY,
        FIELD_INLINE("updateStrategy", daemon_set_strategy_fields),
        {},
};

/* A cluster, too, heeds maxUnavailable only with a feature gate. */
static const Field partition_fields[] = { COUNT("partition", partition, INT32_MAX),
                                          FIELD_IGNORED("maxUnavailable"),
                                          {} };

static const Field stateful_set_strategy_fields[] = {
        FIELD("type", parse_enum, WorkloadSpec, strategy, .detail = other_strategies),
        FIELD_INLINE("rollingUpdate", partition_fields),
        {},
};

static const Field ordinals_fields[] = { COUNT("start", first_ordinal, INT32_MAX), {} };

static const Field retention_fields[] = {
        { .name = "whenDeleted", .parse = parse_retention },
        { .name = "whenScaled", .parse = parse_retention },
        {},
};

static const Field claim_template_fields[] = {
        FIELD("metadata", parse_object, ClaimTemplate, metadata, .detail = metadata_fields),
        FIELD("spec", parse_object, ClaimTemplate, spec, .detail = claim_spec_fields),
        FIELD_IGNORED("apiVersion"),
        FIELD_IGNORED("kind"),
        FIELD_IGNORED("status"),
        {},
};

const Field stateful_set_fields[] = {
        SHARED_FIELDS,
        REPLICAS,
        HISTORY,
        FIELD("serviceName", parse_string, WorkloadSpec, service_name),
        FIELD("podManagementPolicy", parse_choice, WorkloadSpec, is_parallel, .detail = management_policies),
        FIELD_INLINE("updateStrategy", stateful_set_strategy_fields),
        FIELD_INLINE("ordinals", ordinals_fields),
        FIELD_INLINE("persistentVolumeClaimRetentionPolicy", retention_fields),
        FIELD_ARRAY("volumeClaimTemplates", WorkloadSpec, claim_templates, parse_object,
                    .detail = claim_template_fields),
        {},
};

const Field job_fields[] = {
        FIELD_INLINE("template", template_fields),
        COUNT("parallelism", job.parallelism, WORKLOAD_REPLICAS_MAX),
        COUNT("backoffLimit", job.backoff_limit, INT32_MAX),
        OPTIONAL_COUNT("completions", job.completions, JOB_COMPLETIONS_MAX),
        OPTIONAL_COUNT("activeDeadlineSeconds", job.deadline_seconds, INT32_MAX),
        OPTIONAL_COUNT("ttlSecondsAfterFinished", job.ttl_seconds, INT32_MAX),
        FIELD("completionMode", parse_choice, WorkloadSpec, job.is_indexed, .detail = completion_modes),
        FIELD("suspend", parse_bool, WorkloadSpec, job.is_suspended),
        FIELD_IGNORED("manualSelector"),
        FIELD_IGNORED("podReplacementPolicy"),
        FIELD_IGNORED("selector"),
        FIELD_UNSUPPORTED("backoffLimitPerIndex", ONLY_BACKOFF_LIMIT),
        FIELD_UNSUPPORTED("maxFailedIndexes", ONLY_BACKOFF_LIMIT),
        FIELD_UNSUPPORTED("podFailurePolicy", ONLY_BACKOFF_LIMIT),
        FIELD_UNSUPPORTED("successPolicy", ONLY_BACKOFF_LIMIT),
        FIELD_UNSUPPORTED("managedBy", "remove it to have keelet run the Job"),
        {},
};

static void parse_job_metadata(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Metadata metadata = {};

        schema_decode(decoder, metadata_fields, value, &metadata);
        validate_labels(&metadata.labels, AT("%s.labels", decoder->path.text), decoder->problems);
}

static const Field job_template_fields[] = {
        { .name = "metadata", .parse = parse_job_metadata },
        FIELD_INLINE("spec", job_fields),
        {},
};

const Field cron_job_fields[] = {
        FIELD_INLINE("jobTemplate", job_template_fields),
        FIELD("schedule", parse_string, WorkloadSpec, cron.schedule_text),
        FIELD("timeZone", parse_string, WorkloadSpec, cron.schedule.time_zone),
        FIELD("concurrencyPolicy", parse_enum, WorkloadSpec, cron.concurrency,
              .detail = concurrency_policies),
        OPTIONAL_COUNT("startingDeadlineSeconds", cron.starting_deadline_seconds, INT32_MAX),
        COUNT("successfulJobsHistoryLimit", cron.successful_history, INT32_MAX),
        COUNT("failedJobsHistoryLimit", cron.failed_history, INT32_MAX),
        FIELD("suspend", parse_bool, WorkloadSpec, cron.is_suspended),
        {},
};
