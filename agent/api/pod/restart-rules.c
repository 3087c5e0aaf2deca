/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/restart-rules.h"

#include "api/pod/internal.h"

#define RULES_MAX 20U
#define EXIT_CODES_MAX 255U

static const char *const operator_names[] = { "In", "NotIn", NULL };

static const Field exit_codes_fields[] = {
        FIELD("operator", parse_choice, RestartRule, is_negated, .detail = operator_names),
        FIELD_ARRAY("values", RestartRule, exit_codes, parse_int, .min = INT32_MIN, .max = INT32_MAX),
        {},
};

static void parse_exit_codes(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        schema_decode(decoder, exit_codes_fields, value, target);
        schema_require(decoder, value, "operator", "use In or NotIn");
        if (((RestartRule *) target)->exit_codes.count > EXIT_CODES_MAX)
                decoder_error(decoder, "more than %u values; use NotIn, or another rule", EXIT_CODES_MAX);
}

void parse_restart_rule(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const char *const actions[] = { "", "Restart", "RestartAllContainers", NULL };
        static const Field fields[] = {
                FIELD("action", parse_enum, RestartRule, action, .detail = actions),
                { .name = "exitCodes", .parse = parse_exit_codes },
                {},
        };

        schema_decode(decoder, fields, value, target);
        schema_require(decoder, value, "action", "use Restart or RestartAllContainers");
        schema_require(decoder, value, "exitCodes", "write an operator and its values");
}

void container_validate_restart_rules(const ContainerSpec *container, const char *owner,
                                      Problems *problems) {
        FieldPath policy = field_path("%s.restartPolicy", owner),
                  rules = field_path("%s.restartPolicyRules", owner);

        if (container->kind == CONTAINER_EPHEMERAL &&
            (container->restart_policy || container->restart_rules.count > 0))
                problem_error(problems, container->restart_policy ? policy.text : rules.text,
                              NOT_FOR_EPHEMERAL);
        else if (container->restart_policy &&
                 text_index(restart_policy_names, container->restart_policy) < 0)
                problem_error(problems, policy.text, "\"%s\" is not valid; use Always, OnFailure or Never",
                              container->restart_policy);
        else if (!container->restart_policy && container->restart_rules.count > 0)
                problem_error(problems, policy.text,
                              "required with restartPolicyRules; use Always, OnFailure or Never");
        if (container->restart_rules.count > RULES_MAX)
                problem_error(problems, rules.text, "more than %u rules; join some", RULES_MAX);
}

RestartPolicy container_restart_policy(const PodSpec *spec, const ContainerSpec *container) {
        int own =
                container->restart_policy ? text_index(restart_policy_names, container->restart_policy) : -1;

        return own >= 0 ? (RestartPolicy) own : spec->restart_policy;
}

static bool rule_matches(const RestartRule *rule, int exit_code) {
        FOREACH_ITEM(listed, rule->exit_codes)
                if (*listed == exit_code)
                        return !rule->is_negated;
        return rule->is_negated;
}

RestartAction container_restart_action(const ContainerSpec *container, int exit_code) {
        FOREACH_ITEM(rule, container->restart_rules)
                if (rule_matches(rule, exit_code))
                        return rule->action;
        return RESTART_ACTION_NONE;
}

bool pod_can_restart(const PodSpec *spec) {
        FOREACH_ITEM(container, spec->all_containers)
                if ((container->kind == CONTAINER_REGULAR || container->kind == CONTAINER_INIT) &&
                    (container_restart_policy(spec, container) != RESTART_NEVER ||
                     container->restart_rules.count > 0))
                        return true;
        return pod_can_restart_all(spec);
}

bool pod_can_restart_all(const PodSpec *spec) {
        FOREACH_ITEM(container, spec->all_containers)
                FOREACH_ITEM(rule, container->restart_rules)
                        if (rule->action == RESTART_ACTION_ALL_CONTAINERS)
                                return true;
        return false;
}
