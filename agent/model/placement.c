/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/placement.h"

const char *const taint_effect_names[] = { "", "NoSchedule", "PreferNoSchedule", "NoExecute", NULL };
static const char *const toleration_operator_names[] = { "Equal", "Exists", NULL };
static const char *const selector_operator_names[] = {
        "", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", NULL,
};

const Field taint_fields[] = {
        FIELD("key", parse_string, Taint, key),
        FIELD("value", parse_string, Taint, value),
        FIELD("effect", parse_enum, Taint, effect, .detail = taint_effect_names),
        FIELD_IGNORED("timeAdded"),
        {},
};

const Field toleration_fields[] = {
        FIELD("key", parse_string, Toleration, taint.key),
        FIELD("value", parse_string, Toleration, taint.value),
        FIELD("effect", parse_enum, Toleration, taint.effect, .detail = taint_effect_names),
        FIELD("operator", parse_enum, Toleration, operator_, .detail = toleration_operator_names),
        FIELD_IGNORED("tolerationSeconds"), /* the control plane keeps the time */
        {},
};

static const Field requirement_fields[] = {
        FIELD("key", parse_string, Requirement, key),
        FIELD("operator", parse_enum, Requirement, operator_, .detail = selector_operator_names),
        FIELD_ARRAY("values", Requirement, values, parse_text),
        {},
};

static const Field term_fields[] = {
        FIELD_ARRAY("matchExpressions", SelectorTerm, labels, parse_object, .detail = requirement_fields),
        FIELD_ARRAY("matchFields", SelectorTerm, fields, parse_object, .detail = requirement_fields),
        {},
};

static const Field required_fields[] = {
        FIELD_ARRAY("nodeSelectorTerms", Placement, required_terms, parse_object, .detail = term_fields),
        {},
};

static const Field node_affinity_fields[] = {
        FIELD_INLINE("requiredDuringSchedulingIgnoredDuringExecution", required_fields),
        FIELD_IGNORED("preferredDuringSchedulingIgnoredDuringExecution"),
        {},
};

const Field affinity_fields[] = {
        FIELD_INLINE("nodeAffinity", node_affinity_fields),
        FIELD_IGNORED("podAffinity"),
        FIELD_IGNORED("podAntiAffinity"),
        {},
};
