/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields and rules of Services, claims and workloads in files. */
#include "admission/policy-schema.h"

static void finish_service(PolicyObject *object, const json_t *written, Problems *problems) {
        service_spec_finish(&object->service, &object->metadata, problems);
}

static void finish_claim(PolicyObject *object, const json_t *written, Problems *problems) {
        claim_spec_validate(&object->claim, "spec", problems);
}

static void finish_workload(PolicyObject *object, const json_t *written, Problems *problems) {
        workload_spec_finish(&object->workload, object->kind, &object->metadata, written, problems);
}

#define WITH_SPEC(member, table)                                                                            \
        (const Field[]) {                                                                                   \
                POLICY_COMMON_FIELDS, FIELD("spec", parse_object, PolicyObject, member, .detail = (table)), \
                {                                                                                           \
                }                                                                                           \
        }

const PolicySchema service_schema = { WITH_SPEC(service, service_spec_fields), finish_service };
const PolicySchema claim_schema = { WITH_SPEC(claim, claim_spec_fields), finish_claim };
const PolicySchema deployment_schema = { WITH_SPEC(workload, deployment_fields), finish_workload };
const PolicySchema replica_set_schema = { WITH_SPEC(workload, replica_set_fields), finish_workload };
const PolicySchema stateful_set_schema = { WITH_SPEC(workload, stateful_set_fields), finish_workload };
const PolicySchema daemon_set_schema = { WITH_SPEC(workload, daemon_set_fields), finish_workload };
const PolicySchema job_schema = { WITH_SPEC(workload, job_fields), finish_workload };
const PolicySchema cron_job_schema = { WITH_SPEC(workload, cron_job_fields), finish_workload };
