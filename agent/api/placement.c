/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/placement.h"

#include "api/metadata.h"

#define TERMS_PATH \
        "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

const char *const taint_effect_names[] = { "", "NoSchedule", "PreferNoSchedule", "NoExecute", NULL };
static const char *const toleration_operator_names[] = { "", "Equal", "Exists", "Lt", "Gt", NULL };
static const char *const selector_operator_names[] = {
        "", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", NULL,
};

const Taint taint_unschedulable = { .key = "node.kubernetes.io/unschedulable",
                                    .effect = EFFECT_NO_SCHEDULE };

const Field taint_fields[] = {
        FIELD("key", parse_string, Taint, key),
        FIELD("value", parse_string, Taint, value),
        FIELD("effect", parse_enum, Taint, effect, .detail = taint_effect_names),
        FIELD_IGNORED("timeAdded"),
        {},
};

/* Kubernetes 1.34 has no Lt and Gt, so a file may not use them. */
static void parse_toleration_operator(Decoder *decoder, const Field *field, const json_t *value,
                                      void *target) {
        static const char *const written_names[] = { "", "Equal", "Exists", NULL };

        parse_enum(decoder,
                   &(Field){ .detail = decoder->is_assigned ? toleration_operator_names : written_names },
                   value, target);
}

const Field toleration_fields[] = {
        FIELD("key", parse_string, Toleration, taint.key),
        FIELD("value", parse_string, Toleration, taint.value),
        FIELD("effect", parse_enum, Toleration, taint.effect, .detail = taint_effect_names),
        FIELD("operator", parse_toleration_operator, Toleration, operator_),
        FIELD("tolerationSeconds", parse_optional_int, Toleration, seconds, .min = INT64_MIN,
              .max = INT64_MAX),
        {},
};

const Field requirement_fields[] = {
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

/* A selector without terms matches no node, so it must not look like the lack of a selector. */
void parse_node_selector(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Placement *placement = target;

        placement->required_terms.items = arena_new(decoder->arena, SelectorTerm, 0);
        schema_decode(decoder, required_fields, value, placement);
}

static const Field node_affinity_fields[] = {
        { .name = "requiredDuringSchedulingIgnoredDuringExecution", .parse = parse_node_selector },
        FIELD_IGNORED("preferredDuringSchedulingIgnoredDuringExecution"),
        {},
};

const Field affinity_fields[] = {
        FIELD_INLINE("nodeAffinity", node_affinity_fields),
        FIELD_IGNORED("podAffinity"),
        FIELD_IGNORED("podAntiAffinity"),
        {},
};

/* What is wrong with a requirement, a toleration or a taint. Zeroed if it is valid. */
typedef struct FieldError {
        const char *field, *advice;
} FieldError;

static FieldError label_requirement_error(const Requirement *requirement) {
        SelectorOperator operator_ = requirement->operator_;
        size_t n_values = requirement->values.count;

        if (!label_key_is_valid(requirement->key))
                return (FieldError){ "key", LABEL_KEY_ADVICE };

        if (operator_ == SELECT_UNSET)
                return (FieldError){ "operator", "required; use In, NotIn, Exists, DoesNotExist, Gt or Lt" };
        if ((operator_ == SELECT_IN || operator_ == SELECT_NOT_IN) && n_values == 0)
                return (FieldError){ "values", "In and NotIn need values; add at least one" };
        if ((operator_ == SELECT_EXISTS || operator_ == SELECT_DOES_NOT_EXIST) && n_values > 0)
                return (FieldError){ "values", "Exists and DoesNotExist take no values; remove them" };
        if ((operator_ == SELECT_GREATER || operator_ == SELECT_LESS) && n_values != 1)
                return (FieldError){ "values", "Gt and Lt compare with a number; write exactly one" };

        FOREACH_ITEM(value, requirement->values)
                if (!label_value_is_valid(*value))
                        return (FieldError){ "values", LABEL_VALUE_ADVICE };
        return (FieldError){};
}

static FieldError field_requirement_error(const Requirement *requirement) {
        if (!streq(requirement->key, "metadata.name"))
                return (FieldError){ "key", "only one field can be selected; use metadata.name" };
        if (requirement->operator_ != SELECT_IN && requirement->operator_ != SELECT_NOT_IN)
                return (FieldError){ "operator", "use In or NotIn" };
        if (requirement->values.count != 1 || !name_is_dns_subdomain(requirement->values.items[0]))
                return (FieldError){ "values", "write the name of exactly one node" };
        return (FieldError){};
}

bool selector_term_is_valid(const SelectorTerm *term) {
        FOREACH_ITEM(requirement, term->labels)
                if (label_requirement_error(requirement).field)
                        return false;
        FOREACH_ITEM(requirement, term->fields)
                if (field_requirement_error(requirement).field)
                        return false;
        return true;
}

static void report_error(FieldError invalid, const char *path, Problems *problems) {
        if (invalid.field)
                problem_error(problems, AT("%s.%s", path, invalid.field), "%s", invalid.advice);
}

static void validate_term(const SelectorTerm *term, const char *path, Problems *problems) {
        for (size_t i = 0; i < term->labels.count; i++)
                report_error(label_requirement_error(&term->labels.items[i]),
                             AT("%s.matchExpressions[%zu]", path, i), problems);
        for (size_t i = 0; i < term->fields.count; i++)
                report_error(field_requirement_error(&term->fields.items[i]),
                             AT("%s.matchFields[%zu]", path, i), problems);
}

static FieldError toleration_error(const Toleration *toleration) {
        const Taint *taint = &toleration->taint;

        if (taint->key && !label_key_is_valid(taint->key))
                return (FieldError){ "key", LABEL_KEY_ADVICE };
        if (!taint->key && toleration->operator_ != TOLERATE_EXISTS)
                return (FieldError){ "operator", "write a key, or use Exists to tolerate every taint" };
        if (taint->value && toleration->operator_ == TOLERATE_EXISTS)
                return (FieldError){ "value", "Exists takes no value; remove it, or use Equal" };
        if (!label_value_is_valid(taint->value))
                return (FieldError){ "value", LABEL_VALUE_ADVICE };
        if (toleration->seconds.set && taint->effect != EFFECT_NO_EXECUTE)
                return (FieldError){
                        "effect",
                        "tolerationSeconds goes only with NoExecute; write that, or remove the time"
                };
        return (FieldError){};
}

void placement_warn_of_scheduler_rules(const json_t *spec, Problems *problems) {
        static const char *const relations[] = { "podAffinity", "podAntiAffinity" };
        static const char message[] =
                "only a cluster's scheduler enforces this, so a static pod starts regardless";

        if (json_array_size(json_object_get(spec, "schedulingGates")) > 0)
                problem_warning(problems, "spec.schedulingGates", message);
        for (size_t i = 0; i < ELEMENTSOF(relations); i++)
                if (json_array_size(
                            json_object_get(json_object_get(json_object_get(spec, "affinity"), relations[i]),
                                            "requiredDuringSchedulingIgnoredDuringExecution")) > 0)
                        problem_warning(problems, AT("spec.affinity.%s", relations[i]), message);
}

void placement_validate(const Placement *placement, const char *owner, Problems *problems) {
        validate_labels(&placement->node_selector, AT("%s.nodeSelector", owner), problems);
        if (placement->required_terms.items && placement->required_terms.count == 0)
                problem_error(problems, TERMS_PATH, "without a term no node matches; add one");
        for (size_t i = 0; placement->required_terms.items && i < placement->required_terms.count; i++)
                validate_term(&placement->required_terms.items[i], AT(TERMS_PATH "[%zu]", i), problems);
        for (size_t i = 0; i < placement->tolerations.count; i++)
                report_error(toleration_error(&placement->tolerations.items[i]),
                             AT("%s.tolerations[%zu]", owner, i), problems);
}

bool tolerations_equal(const Toleration *a, const Toleration *b) {
        return streq(a->taint.key, b->taint.key) && streq(a->taint.value, b->taint.value) &&
               a->taint.effect == b->taint.effect && a->operator_ == b->operator_ &&
               a->seconds.set == b->seconds.set && a->seconds.value == b->seconds.value;
}

json_t *taint_to_json(const Taint *taint) {
        return json_build((JsonMembers){
                { "key", json_string(taint->key) },
                { "value", json_string(taint->value) },
                { "effect",
                  taint->effect == EFFECT_ANY ? NULL : json_string(taint_effect_names[taint->effect]) },
        });
}

static json_t *toleration_to_json(const Toleration *toleration) {
        _cleanup_json_ json_t *json = taint_to_json(&toleration->taint);
        int r = 0;

        if (toleration->operator_ != TOLERATE_UNSET)
                r |= json_object_set_new(json, "operator",
                                         json_string(toleration_operator_names[toleration->operator_]));
        if (toleration->seconds.set)
                r |= json_object_set_new(json, "tolerationSeconds", json_integer(toleration->seconds.value));
        return r < 0 ? NULL : TAKE_PTR(json);
}

int placement_fill_json(json_t *body, const Placement *placement) {
        _cleanup_json_ json_t *tolerations = json_array();
        int r = 0;

        FOREACH_ITEM(toleration, placement->tolerations)
                json_append(&tolerations, toleration_to_json(toleration));
        if (placement->tolerations.count > 0)
                r |= json_object_set(body, "tolerations", tolerations);
        if (placement->node_selector.count > 0)
                r |= json_object_set_new(body, "nodeSelector",
                                         string_map_to_json(&placement->node_selector));
        return r;
}

static FieldError taint_error(const Taint *taint) {
        if (!label_key_is_valid(taint->key))
                return (FieldError){ "key", LABEL_KEY_ADVICE };
        if (!label_value_is_valid(taint->value))
                return (FieldError){ "value", LABEL_VALUE_ADVICE };
        if (taint->effect == EFFECT_ANY)
                return (FieldError){ "effect", "use NoSchedule, PreferNoSchedule or NoExecute" };
        return (FieldError){};
}

void taint_validate(const Taint *taint, const char *path, Problems *problems) {
        report_error(taint_error(taint), path, problems);
}

static size_t count_parts(const char *text) {
        size_t count = 1;

        for (; *text; text++)
                count += *text == ',';
        return count;
}

/* The taint points into the text, which is cut up. */
static int taint_parse(char *text, Taint *ret, Error *error) {
        char *effect = text, *value = strsep(&effect, ":"), *key = strsep(&value, "=");
        FieldError invalid;

        *ret = (Taint){
                .key = key,
                .value = isempty(value) ? NULL : value,
                .effect = MAX(text_index(taint_effect_names, strempty(effect)), EFFECT_ANY),
        };
        if (!effect)
                return error_set(error, -EINVAL,
                                 "taint \"%s\" has no effect; write KEY=VALUE:EFFECT or KEY:EFFECT", key);

        invalid = taint_error(ret);
        if (invalid.field)
                return error_set(error, -EINVAL, "the %s of taint \"%s\" is not valid; %s", invalid.field,
                                 key, invalid.advice);
        return 0;
}

int taints_parse(Arena *arena, const char *text, TaintList *ret, Error *error) {
        TaintList taints = { .items = arena_new(arena, Taint, count_parts(text)) };
        char *copy = arena_strdup(arena, text), *rest;

        if (!taints.items || !copy)
                return error_set(error, -ENOMEM, "%m");

        for (char *part = strtok_r(copy, ",", &rest); part; part = strtok_r(NULL, ",", &rest)) {
                Taint taint;
                int r = taint_parse(part, &taint, error);

                if (r < 0)
                        return r;
                FOREACH_ITEM(earlier, taints)
                        if (streq(earlier->key, taint.key) && earlier->effect == taint.effect)
                                return error_set(error, -EINVAL,
                                                 "taint \"%s\" is given twice with %s; keep one", taint.key,
                                                 taint_effect_names[taint.effect]);
                taints.items[taints.count++] = taint;
        }

        *ret = taints;
        return 0;
}

/* Whether a valid key's prefix is the domain or lies below it. */
static bool key_is_under(const char *key, const char *domain) {
        const char *slash = strchr(key, '/'), *start;

        if (!slash || (size_t) (slash - key) < strlen(domain))
                return false;
        start = slash - strlen(domain);
        return startswith(start, domain) && (start == key || start[-1] == '.');
}

static bool node_may_set_label(const char *key) {
        if (!key_is_under(key, "kubernetes.io") && !key_is_under(key, "k8s.io"))
                return true;
        return key_is_under(key, "kubelet.kubernetes.io") || key_is_under(key, "node.kubernetes.io") ||
               TEXT_IN(key, "kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
                       "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
                       "beta.kubernetes.io/instance-type", "topology.kubernetes.io/zone",
                       "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone",
                       "failure-domain.beta.kubernetes.io/region");
}

int node_label_check(const StringPair *label, Error *error) {
        const char *key = label->key;

        if (!label_key_is_valid(key))
                return error_set(error, -EINVAL, "the key of label \"%s\" is not valid; " LABEL_KEY_ADVICE,
                                 key);
        if (!label_value_is_valid(label->value))
                return error_set(error, -EINVAL,
                                 "the value of label \"%s\" is not valid; " LABEL_VALUE_ADVICE, key);
        if (!node_may_set_label(key))
                return error_set(
                        error, -EINVAL,
                        "a node may not give itself the label \"%s\"; set it with \"kubectl label node\", or use the prefix node.kubernetes.io/ or a domain of your own",
                        key);
        return 0;
}
