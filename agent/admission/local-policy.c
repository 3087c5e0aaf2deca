/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/local-policy.h"

void local_policy_done(LocalPolicy *policy) {
        policy_object_list_done(&policy->objects);
}

const PolicyObject *local_policy_find(const LocalPolicy *policy, Kind kind, const char *namespace,
                                      const char *name) {
        FOREACH_ITEM(object, policy->objects)
                if ((*object)->kind == kind && streq((*object)->metadata.name, name) &&
                    streq((*object)->metadata.namespace, namespace))
                        return *object;
        return NULL;
}

const RuntimeClass *local_policy_runtime_class(const LocalPolicy *policy, const char *name) {
        const PolicyObject *object = local_policy_find(policy, KIND_RUNTIME_CLASS, NULL, name);

        return object ? &object->runtime_class : NULL;
}

static bool is_default_class(const PolicyObject *object) {
        return object->kind == KIND_PRIORITY_CLASS && object->priority_class.global_default;
}

const PolicyObject *local_policy_priority_class(const LocalPolicy *policy, const char *name) {
        for (size_t i = 0; i < ELEMENTSOF(built_in_priority_classes); i++)
                if (streq(built_in_priority_classes[i].metadata.name, name))
                        return &built_in_priority_classes[i];
        if (name)
                return local_policy_find(policy, KIND_PRIORITY_CLASS, NULL, name);

        FOREACH_ITEM(object, policy->objects)
                if (is_default_class(*object))
                        return *object;
        return NULL;
}

const PolicyObject *local_policy_find_conflict(const LocalPolicy *policy, const PolicyObject *object) {
        return local_policy_find(policy, object->kind, object->metadata.namespace, object->metadata.name)
                       ?: is_default_class(object) ? local_policy_priority_class(policy, NULL)
                                                   : NULL;
}

void policy_report_conflict(const PolicyObject *object, const PolicyObject *conflict, Problems *problems) {
        if (streq(conflict->metadata.name, object->metadata.name))
                problem_error(problems, "metadata.name", "%s \"%s\" is defined already%s%s; remove one",
                              kind_names[object->kind].kind, object->metadata.name,
                              conflict->file ? " in " : "", strempty(conflict->file));
        else
                problem_error(problems, "globalDefault",
                              "\"%s\" is the default already, so \"%s\" cannot be; keep one",
                              conflict->metadata.name, object->metadata.name);
}

int local_policy_add(LocalPolicy *policy, PolicyObject *object, Problems *problems) {
        const PolicyObject *conflict = local_policy_find_conflict(policy, object);

        if (conflict)
                policy_report_conflict(object, conflict, problems);
        return conflict ? 0 : policy_object_list_add(&policy->objects, object);
}

static int compare_objects(const void *a, const void *b) {
        const PolicyObject *x = *(PolicyObject *const *) a, *y = *(PolicyObject *const *) b;

        return (int) x->kind - (int) y->kind ?: strcmp(strempty(x->metadata.namespace), strempty(y->metadata.namespace)) ?: strcmp(x->metadata.name, y->metadata.name);
}

void local_policy_sort(LocalPolicy *policy) {
        if (policy->objects.count > 0)
                qsort(policy->objects.items, policy->objects.count, sizeof(PolicyObject *), compare_objects);
}

int local_policy_add_missing(LocalPolicy *policy, const LocalPolicy *other) {
        FOREACH_ITEM(object, other->objects)
                if (!local_policy_find_conflict(policy, *object) &&
                    policy_object_list_add(&policy->objects, *object) < 0)
                        return -ENOMEM;
        return 0;
}
