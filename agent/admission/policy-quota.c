/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields and rules of a ResourceQuota. */
#include "admission/policy-schema.h"

static const char *const scope_names[] = {
        "",
        "Terminating",
        "NotTerminating",
        "BestEffort",
        "NotBestEffort",
        "PriorityClass",
        "CrossNamespacePodAffinity",
        "VolumeAttributesClass",
        NULL,
};
static const char *const operator_names[] = { "", "In", "NotIn", "Exists", "DoesNotExist", NULL };

static const Field rule_fields[] = {
        FIELD("scopeName", parse_enum, ScopeRule, scope, .detail = scope_names),
        FIELD("operator", parse_enum, ScopeRule, requirement.operator_, .detail = operator_names),
        FIELD_ARRAY("values", ScopeRule, requirement.values, parse_text),
        {},
};

static const Field selector_fields[] = {
        FIELD_ARRAY("matchExpressions", PolicyObject, quota.rules, parse_object, .detail = rule_fields),
        {},
};

static const Field spec_fields[] = {
        FIELD("hard", parse_resource_list, PolicyObject, quota.hard),
        FIELD_ARRAY("scopes", PolicyObject, quota.scopes, parse_enum, .detail = scope_names),
        FIELD_INLINE("scopeSelector", selector_fields),
        {},
};

static const Field quota_fields[] = {
        POLICY_COMMON_FIELDS,
        FIELD_INLINE("spec", spec_fields),
        {},
};

QuotaKey quota_key_parse(const char *key) {
        const char *requested = startswith(key, "requests."), *limited = startswith(key, "limits.");

        if (TEXT_IN(key, "pods", "count/pods"))
                return (QuotaKey){ streq(key, "pods") ? COUNTS_ACTIVE_PODS : COUNTS_ALL_PODS };
        if (limited && resource_name_is_valid(limited) && resource_is_overcommittable(limited))
                return (QuotaKey){ COUNTS_RESOURCE, BOUND_LIMIT, limited };
        if (requested ? resource_name_is_valid(requested) : resource_name_is_valid(key) && !strchr(key, '/'))
                return (QuotaKey){ COUNTS_RESOURCE, BOUND_REQUEST, requested ?: key };
        return (QuotaKey){ COUNTS_NOTHING };
}

static void validate_key(const Resource *hard, Problems *problems) {
        FieldPath path = field_path("spec.hard.%s", hard->name);
        QuotaKey key = quota_key_parse(hard->name);

        if (key.counts == COUNTS_ACTIVE_PODS || key.counts == COUNTS_ALL_PODS) {
                if (quantity_to_millis(hard->quantity) % 1000 != 0)
                        problem_error(problems, path.text, "this counts pods; use a whole number");
        } else if (key.counts == COUNTS_RESOURCE)
                return;
        else if (strchr(hard->name, '/') ||
                 TEXT_IN(hard->name, "configmaps", "persistentvolumeclaims", "replicationcontrollers",
                         "requests.storage", "resourcequotas", "secrets", "services",
                         "services.loadbalancers", "services.nodeports"))
                problem_warning(problems, path.text,
                                "keelet counts only pods and their resources, so this has no effect");
        else
                problem_error(
                        problems, path.text,
                        "unknown resource; use pods, or requests. or limits. followed by cpu, memory or ephemeral-storage");
}

static bool scope_allows(QuotaScope scope, const char *name) {
        QuotaKey key = quota_key_parse(name);

        if (scope == QUOTA_SCOPE_VOLUME_CLASS || key.counts == COUNTS_ACTIVE_PODS || strchr(name, '/'))
                return true;
        return scope != QUOTA_SCOPE_BEST_EFFORT && TEXT_IN(key.resource, RESOURCE_CPU, RESOURCE_MEMORY);
}

/* seen has a bit for each scope of the same list before this one. */
static void validate_scope(const Quota *quota, QuotaScope scope, unsigned *seen, const char *path,
                           Problems *problems) {
        static const QuotaScope opposites[ELEMENTSOF(scope_names)] = {
                [QUOTA_SCOPE_TERMINATING] = QUOTA_SCOPE_NOT_TERMINATING,
                [QUOTA_SCOPE_NOT_TERMINATING] = QUOTA_SCOPE_TERMINATING,
                [QUOTA_SCOPE_BEST_EFFORT] = QUOTA_SCOPE_NOT_BEST_EFFORT,
                [QUOTA_SCOPE_NOT_BEST_EFFORT] = QUOTA_SCOPE_BEST_EFFORT,
        };

        if (scope == QUOTA_SCOPE_UNSET) {
                problem_error(
                        problems, path,
                        "required; use BestEffort, NotBestEffort, Terminating, NotTerminating or PriorityClass");
                return;
        }
        if (scope >= QUOTA_SCOPE_POD_AFFINITY)
                problem_warning(problems, path,
                                "no pod is in the scope %s here, so this quota has no effect",
                                scope_names[scope]);
        if (*seen & (1U << opposites[scope]))
                problem_error(problems, path, "no pod is both %s and %s; keep one",
                              scope_names[opposites[scope]], scope_names[scope]);
        *seen |= 1U << scope;

        FOREACH_ITEM(hard, quota->hard)
                if (!scope_allows(scope, hard->name))
                        problem_error(
                                problems, path,
                                "a quota for %s pods cannot limit %s; move that to a quota without scopes",
                                scope_names[scope], hard->name);
}

static void validate_rule(const ScopeRule *rule, const char *path, Problems *problems) {
        SelectorOperator operator_ = rule->requirement.operator_;
        bool takes_values = operator_ == SELECT_IN || operator_ == SELECT_NOT_IN;

        if (operator_ == SELECT_UNSET)
                problem_error(problems, AT("%s.operator", path),
                              "required; use In, NotIn, Exists or DoesNotExist");
        else if (operator_ != SELECT_EXISTS && rule->scope != QUOTA_SCOPE_UNSET &&
                 rule->scope != QUOTA_SCOPE_PRIORITY_CLASS && rule->scope != QUOTA_SCOPE_VOLUME_CLASS)
                problem_error(problems, AT("%s.operator", path), "the scope %s has no values; use Exists",
                              scope_names[rule->scope]);
        else if (takes_values != (rule->requirement.values.count > 0))
                problem_error(problems, AT("%s.values", path), "%s %s", operator_names[operator_],
                              takes_values ? "needs values; add at least one"
                                           : "takes no values; remove them");
}

static void finish_quota(PolicyObject *object, const json_t *written, Problems *problems) {
        const Quota *quota = &object->quota;
        unsigned listed = 0, selected = 0;

        FOREACH_ITEM(hard, quota->hard)
                validate_key(hard, problems);
        FOREACH_ITEM(scope, quota->scopes)
                validate_scope(quota, *scope, &listed, AT("spec.scopes[%td]", scope - quota->scopes.items),
                               problems);
        FOREACH_ITEM(rule, quota->rules) {
                FieldPath path =
                        field_path("spec.scopeSelector.matchExpressions[%td]", rule - quota->rules.items);

                validate_scope(quota, rule->scope, &selected, AT("%s.scopeName", path.text), problems);
                validate_rule(rule, path.text, problems);
        }
}

const PolicySchema quota_schema = { quota_fields, finish_quota };
