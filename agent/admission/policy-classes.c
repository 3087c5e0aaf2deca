/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields and rules of the kinds that have no namespace: RuntimeClass, PriorityClass and Node. */
#include "admission/local-policy.h"
#include "admission/policy-schema.h"

#define USER_PRIORITY_MAX 1000000000

static const Field overhead_fields[] = {
        FIELD("podFixed", parse_resource_list, PolicyObject, runtime_class.overhead),
        {},
};

static const Field scheduling_fields[] = {
        FIELD("nodeSelector", parse_string_map, PolicyObject, runtime_class.scheduling.node_selector),
        FIELD_ARRAY("tolerations", PolicyObject, runtime_class.scheduling.tolerations, parse_object,
                    .detail = toleration_fields),
        {},
};

static const Field runtime_class_fields[] = {
        POLICY_COMMON_FIELDS,
        FIELD("handler", parse_string, PolicyObject, runtime_class.handler),
        FIELD_INLINE("overhead", overhead_fields),
        FIELD_INLINE("scheduling", scheduling_fields),
        {},
};

static void finish_runtime_class(PolicyObject *object, const json_t *written, Problems *problems) {
        RuntimeClass *class = &object->runtime_class;
        const TolerationList *tolerations = &class->scheduling.tolerations;

        class->has_overhead = json_is_object(json_object_get(written, "overhead"));
        class->has_scheduling = json_is_object(json_object_get(written, "scheduling"));
        validate_dns_label(class->handler, "handler", problems);
        validate_overhead(&class->overhead, "overhead.podFixed", problems);
        placement_validate(&class->scheduling, "scheduling", problems);

        for (size_t i = 0; i < tolerations->count; i++)
                for (size_t earlier = 0; earlier < i; earlier++) {
                        Toleration other = tolerations->items[earlier];

                        other.seconds = tolerations->items[i].seconds;
                        if (tolerations_equal(&other, &tolerations->items[i])) {
                                problem_error(problems, AT("scheduling.tolerations[%zu]", i),
                                              "repeats an earlier toleration; remove one");
                                break;
                        }
                }
}

const PolicySchema runtime_class_schema = { runtime_class_fields, finish_runtime_class };

#define BUILT_IN(name_, value_)                                                                                               \
        {                                                                                                                     \
                .kind = KIND_PRIORITY_CLASS, .metadata.name = (name_),                                                        \
                .priority_class = { .value = (value_), .preemption_policy = PREEMPT_LOWER_PRIORITY },                         \
                .json = "{\"apiVersion\":\"scheduling.k8s.io/v1\",\"kind\":\"PriorityClass\",\"metadata\":{\"name\":\"" name_ \
                        "\"},\"value\":" #value_ "}",                                                                         \
        }

const PolicyObject built_in_priority_classes[2] = {
        BUILT_IN("system-cluster-critical", 2000000000),
        BUILT_IN(PRIORITY_CLASS_NODE_CRITICAL, 2000001000),
};

static const Field priority_class_fields[] = {
        POLICY_COMMON_FIELDS,
        FIELD("value", parse_int, PolicyObject, priority_class.value, .min = INT32_MIN, .max = INT32_MAX),
        FIELD("globalDefault", parse_bool, PolicyObject, priority_class.global_default),
        FIELD("preemptionPolicy", parse_enum, PolicyObject, priority_class.preemption_policy,
              .detail = preemption_policy_names),
        FIELD_IGNORED("description"),
        {},
};

static void finish_priority_class(PolicyObject *object, const json_t *written, Problems *problems) {
        const PolicyObject *built_in = local_policy_priority_class(&(LocalPolicy){}, object->metadata.name);
        PriorityClass *class = &object->priority_class;

        class->preemption_policy = class->preemption_policy ?: PREEMPT_LOWER_PRIORITY;
        /* A file may repeat a built-in class, as the output of "kubectl get priorityclasses" does. */
        if (built_in && class->value == built_in->priority_class.value && !class->global_default)
                return;
        if (startswith(strempty(object->metadata.name), "system-"))
                problem_error(problems, "metadata.name",
                              "names that start with \"system-\" are reserved; choose another");
        else if (class->value > USER_PRIORITY_MAX)
                problem_error(problems, "value",
                              "out of range, since higher values are the system's; use at most %i",
                              USER_PRIORITY_MAX);
}

const PolicySchema priority_class_schema = { priority_class_fields, finish_priority_class };

static const Field node_spec_fields[] = {
        FIELD_ARRAY("taints", PolicyObject, node.taints, parse_object, .detail = taint_fields),
        FIELD("unschedulable", parse_bool, PolicyObject, node.unschedulable),
        FIELD_IGNORED("configSource"),
        FIELD_IGNORED("externalID"),
        FIELD_IGNORED("podCIDR"),
        FIELD_IGNORED("podCIDRs"),
        FIELD_IGNORED("providerID"),
        {},
};

static const Field node_fields[] = {
        POLICY_COMMON_FIELDS,
        FIELD_INLINE("spec", node_spec_fields),
        {},
};

static void finish_node(PolicyObject *object, const json_t *written, Problems *problems) {
        FOREACH_ITEM(taint, object->node.taints)
                taint_validate(taint, AT("spec.taints[%td]", taint - object->node.taints.items), problems);
}

const PolicySchema node_schema = { node_fields, finish_node };
