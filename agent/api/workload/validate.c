/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The API server's rules for workloads. */
#include "api/match.h"
#include "api/workload/spec.h"

/* These names become labels of 63 characters, the first two with a suffix of 11. */
#define SUFFIXED_NAME_MAX 52U
#define JOB_NAME_MAX 63U
#define DEPLOYMENT_NAME_MAX 242U

static bool is_job(Kind kind) {
        return kind == KIND_JOB || kind == KIND_CRON_JOB;
}

static void validate_name(Kind kind, const char *name, Problems *problems) {
        size_t most = kind == KIND_CRON_JOB || kind == KIND_STATEFUL_SET ? SUFFIXED_NAME_MAX
                      : kind == KIND_JOB                                 ? JOB_NAME_MAX
                                                                         : DEPLOYMENT_NAME_MAX;

        if (strlen(name) > most)
                problem_error(problems, "metadata.name", "too long for a %s; use up to %zu characters",
                              kind_names[kind].kind, most);
        else if (kind == KIND_STATEFUL_SET)
                validate_dns_label(name, "metadata.name", problems);
}

static void validate_selector(const WorkloadSpec *spec, Problems *problems) {
        const StringMap *labels = &spec->pod->metadata.labels;
        bool matches = true;

        if (spec->match_labels.count + spec->match_expressions.labels.count == 0) {
                problem_error(problems, "spec.selector",
                              "required; repeat the template's labels under matchLabels");
                return;
        }
        if (!selector_term_is_valid(&spec->match_expressions)) {
                problem_error(
                        problems, "spec.selector.matchExpressions",
                        "each needs a key, and the operator In or NotIn with values, or Exists or DoesNotExist without");
                return;
        }

        FOREACH_ITEM(label, spec->match_labels)
                matches = matches && streq(string_map_get(labels, label->key), label->value);
        FOREACH_ITEM(requirement, spec->match_expressions.labels)
                matches =
                        matches && requirement_holds(requirement, string_map_get(labels, requirement->key));
        if (!matches)
                problem_error(problems, "spec.selector",
                              "does not match spec.template.metadata.labels; make them agree");
}

static void validate_pod(const WorkloadSpec *spec, Kind kind, Problems *problems) {
        const char *path = workload_template_path(kind);

        if (is_job(kind) == (spec->pod->restart_policy == RESTART_ALWAYS))
                problem_error(problems, AT("%s.spec.restartPolicy", path), "a %s needs %s; write that",
                              kind_names[kind].kind, is_job(kind) ? "Never or OnFailure" : "Always");
        if (is_job(kind))
                return;

        if (spec->pod->deadline_seconds.set)
                problem_error(problems, AT("%s.spec.activeDeadlineSeconds", path),
                              "only a Job's pods may have this; remove it");
        validate_selector(spec, problems);
}

static void decode_pod(WorkloadSpec *spec, Kind kind, const Metadata *metadata, const json_t *object,
                       Problems *problems) {
        const json_t *template = workload_template(kind, object);
        bool has_names = name_is_dns_subdomain(metadata->name) && name_is_dns_label(metadata->namespace);
        _cleanup_json_ json_t *pod = pod_from_template(template, has_names ? metadata->namespace : "default",
                                                       has_names ? metadata->name : "pod");
        _cleanup_(problems_done) Problems of_pod = {};

        if (!json_is_object(json_object_get(template, "spec"))) {
                problem_error(problems, AT("%s.spec", workload_template_path(kind)),
                              "required; write the pods' spec here");
                return;
        }

        pod_add_template_claims(pod, spec, "pod-0");
        spec->pod = pod_spec_decode(pod, &of_pod);
        problems_merge_at(problems, workload_template_path(kind), &of_pod);
        if (spec->pod)
                validate_pod(spec, kind, problems);
}

static void validate_stateful_set(const WorkloadSpec *spec, Problems *problems) {
        if (spec->service_name)
                validate_dns_label(spec->service_name, "spec.serviceName", problems);
        FOREACH_ITEM(template, spec->claim_templates) {
                const FieldPath path =
                        field_path("spec.volumeClaimTemplates[%td]", template - spec->claim_templates.items);

                validate_dns_label(template->metadata.name, AT("%s.metadata.name", path.text), problems);
                validate_labels(&template->metadata.labels, AT("%s.metadata.labels", path.text), problems);
                claim_spec_validate(&template->spec, AT("%s.spec", path.text), problems);
        }
}

static void finish_job(JobSpec *job, const json_t *written, const char *path, Problems *problems) {
        if (!job->completions.set && !json_is_number(json_object_get(written, "parallelism")))
                job->completions = (OptionalInt){ true, 1 };
        if (job->is_indexed && !job->completions.set)
                problem_error(problems, AT("%s.completions", path),
                              "required with \"completionMode: Indexed\"");
}

static void finish_cron_job(CronJobSpec *cron, Problems *problems) {
        Error error;

        if (cron_parse(strempty(cron->schedule_text), &cron->schedule, &error) < 0)
                problem_error(problems, "spec.schedule", "%s", error.message);
        if (cron->schedule.time_zone && !time_zone_exists(cron->schedule.time_zone))
                problem_error(
                        problems, "spec.timeZone",
                        "this machine has no zone \"%s\"; write a name such as Europe/Paris, and check that tzdata is installed",
                        cron->schedule.time_zone);
}

void workload_spec_finish(WorkloadSpec *spec, Kind kind, const Metadata *metadata, const json_t *object,
                          Problems *problems) {
        const json_t *written = json_object_get(object, "spec");

        if (name_is_dns_subdomain(metadata->name))
                validate_name(kind, metadata->name, problems);
        decode_pod(spec, kind, metadata, object, problems);

        if (spec->strategy == STRATEGY_ROLLING_UPDATE && spec->max_surge.value == 0 &&
            spec->max_unavailable.value == 0)
                problem_error(problems,
                              kind == KIND_DEPLOYMENT ? "spec.strategy.rollingUpdate"
                                                      : "spec.updateStrategy.rollingUpdate",
                              "no pod could ever be replaced; raise maxSurge or maxUnavailable above 0");
        if (kind == KIND_STATEFUL_SET)
                validate_stateful_set(spec, problems);
        else if (kind == KIND_JOB)
                finish_job(&spec->job, written, "spec", problems);
        else if (kind == KIND_CRON_JOB) {
                finish_job(&spec->job, json_object_get(json_object_get(written, "jobTemplate"), "spec"),
                           "spec.jobTemplate.spec", problems);
                finish_cron_job(&spec->cron, problems);
        }
}
