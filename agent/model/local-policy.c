/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/local-policy.h"

#include "base/text.h"
#include "model/pod.h"

#define USER_PRIORITY_MAX 1000000000

static const PriorityClass built_in_classes[] = {
        { .metadata.name = "system-cluster-critical", .value = PRIORITY_SYSTEM_CRITICAL },
        { .metadata.name = PRIORITY_CLASS_NODE_CRITICAL, .value = PRIORITY_SYSTEM_CRITICAL + 1000 },
};

static const Field overhead_fields[] = {
        FIELD("podFixed", parse_resource_list, RuntimeClass, overhead),
        {},
};

static void parse_scheduling(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!json_is_object(value) || json_object_size(value) > 0)
                problem_warning(decoder->problems, decoder->path.text,
                                "only an API server applies this, so it has no effect");
}

static const Field runtime_class_fields[] = {
        FIELD("metadata", parse_object, RuntimeClass, metadata, .detail = metadata_fields),
        FIELD("handler", parse_string, RuntimeClass, handler),
        FIELD_INLINE("overhead", overhead_fields),
        { .name = "scheduling", .parse = parse_scheduling },
        FIELD_IGNORED("apiVersion"),
        FIELD_IGNORED("kind"),
        {},
};

static const Field priority_class_fields[] = {
        FIELD("metadata", parse_object, PriorityClass, metadata, .detail = metadata_fields),
        FIELD("value", parse_int, PriorityClass, value, .min = INT32_MIN, .max = USER_PRIORITY_MAX),
        FIELD("globalDefault", parse_bool, PriorityClass, global_default),
        FIELD_IGNORED("apiVersion"),
        FIELD_IGNORED("description"),
        FIELD_IGNORED("kind"),
        FIELD_IGNORED("preemptionPolicy"),
        {},
};

void local_policy_done(LocalPolicy *policy) {
        arena_done(&policy->arena);
        free(policy->runtime_classes.items);
        free(policy->priority_classes.items);
        *policy = (LocalPolicy){};
}

const RuntimeClass *local_policy_runtime_class(const LocalPolicy *policy, const char *name) {
        FOREACH_ITEM(class, policy->runtime_classes)
                if (streq(class->metadata.name, name))
                        return class;
        return NULL;
}

const PriorityClass *local_policy_priority_class(const LocalPolicy *policy, const char *name) {
        for (size_t i = 0; i < ELEMENTSOF(built_in_classes); i++)
                if (streq(built_in_classes[i].metadata.name, name))
                        return &built_in_classes[i];
        FOREACH_ITEM(class, policy->priority_classes)
                if (name ? streq(class->metadata.name, name) : class->global_default)
                        return class;
        return NULL;
}

static bool is_valid(const Decoder *decoder) {
        schema_check_memory(decoder->arena, decoder->problems);
        return !problems_have_errors(decoder->problems);
}

static void add_runtime_class(LocalPolicy *policy, Decoder *decoder, const json_t *object) {
        Problems *problems = decoder->problems;
        RuntimeClass class = {};

        if (!schema_expect_kind(object, "node.k8s.io/v1", "RuntimeClass", problems))
                return;
        schema_decode(decoder, runtime_class_fields, object, &class);
        if (!is_valid(decoder))
                return;

        metadata_validate(&class.metadata, problems);
        validate_dns_label(class.handler, "handler", problems);
        validate_overhead(&class.overhead, "overhead.podFixed", problems);
        if (local_policy_runtime_class(policy, class.metadata.name))
                problem_error(problems, "metadata.name",
                              "RuntimeClass \"%s\" is defined already; remove one", class.metadata.name);
        if (!is_valid(decoder))
                return;

        if (!ARRAY_PUSH(policy->runtime_classes, class))
                problem_error(problems, "", "out of memory");
}

static void add_priority_class(LocalPolicy *policy, Decoder *decoder, const json_t *object) {
        const PriorityClass *old_default = local_policy_priority_class(policy, NULL);
        Problems *problems = decoder->problems;
        PriorityClass class = {};

        if (!schema_expect_kind(object, "scheduling.k8s.io/v1", "PriorityClass", problems))
                return;
        schema_decode(decoder, priority_class_fields, object, &class);
        if (!is_valid(decoder))
                return;

        metadata_validate(&class.metadata, problems);
        if (class.metadata.name && startswith(class.metadata.name, "system-"))
                problem_error(problems, "metadata.name",
                              "names that start with \"system-\" are reserved; choose another");
        else if (class.metadata.name && local_policy_priority_class(policy, class.metadata.name))
                problem_error(problems, "metadata.name",
                              "PriorityClass \"%s\" is defined already; remove one", class.metadata.name);
        if (class.global_default && old_default)
                problem_error(problems, "globalDefault",
                              "\"%s\" is the default already; only one class may be",
                              old_default->metadata.name);
        if (!is_valid(decoder))
                return;

        if (!ARRAY_PUSH(policy->priority_classes, class))
                problem_error(problems, "", "out of memory");
}

bool local_policy_accepts_kind(const char *kind) {
        return TEXT_IN(kind, "RuntimeClass", "PriorityClass");
}

void local_policy_add(const json_t *object, Problems *problems, void *userdata) {
        _cleanup_(problems_done) Problems own = {};
        const char *kind = json_get_string(object, "kind");
        LocalPolicy *policy = userdata;
        Decoder decoder = { .arena = &policy->arena, .problems = &own, .unknown_field = SEVERITY_ERROR };

        if (streq(kind, "RuntimeClass"))
                add_runtime_class(policy, &decoder, object);
        else if (streq(kind, "PriorityClass"))
                add_priority_class(policy, &decoder, object);
        else
                problem_error(&own, "kind", "expected RuntimeClass or PriorityClass here, found %s",
                              kind ?: "nothing");
        problems_merge(problems, &own);
}

int local_policy_add_missing(LocalPolicy *policy, const LocalPolicy *other) {
        FOREACH_ITEM(class, other->runtime_classes)
                if (!local_policy_runtime_class(policy, class->metadata.name) &&
                    !ARRAY_PUSH(policy->runtime_classes, *class))
                        return -ENOMEM;
        FOREACH_ITEM(class, other->priority_classes)
                if (!local_policy_priority_class(policy, class->metadata.name) &&
                    !ARRAY_PUSH(policy->priority_classes, *class))
                        return -ENOMEM;
        return 0;
}
