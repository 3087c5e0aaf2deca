/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields and rules of each kind of policy object, by which policy-schema.c implements
 * policy_object_decode(). */
#pragma once

#include "admission/policy-object.h"

typedef struct PolicySchema {
        const Field *fields;

        /* Fills in defaults and checks rules, also after errors in decoding. */
        void (*finish)(PolicyObject *object, const json_t *written, Problems *problems);
} PolicySchema;

extern const PolicySchema runtime_class_schema, priority_class_schema, node_schema;
extern const PolicySchema limit_range_schema, quota_schema, config_map_schema, secret_schema;
extern const PolicySchema service_schema, claim_schema, deployment_schema, replica_set_schema;
extern const PolicySchema stateful_set_schema, daemon_set_schema, job_schema, cron_job_schema;

#define POLICY_COMMON_FIELDS                                                                \
        FIELD("metadata", parse_object, PolicyObject, metadata, .detail = metadata_fields), \
                FIELD_IGNORED("apiVersion"), FIELD_IGNORED("kind"), FIELD_IGNORED("status")

/* What may be shown of a Secret: its keys, each with an empty value. */
json_t *secret_without_values(const PolicyObject *secret, const json_t *written);
