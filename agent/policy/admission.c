/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "policy/admission.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/references.h"

static void resolve_priority(PodSpec *spec, const LocalPolicy *policy, Problems *problems) {
        const char *name = spec->priority_class_name;
        const PriorityClass *class =
                name || !spec->priority.set ? local_policy_priority_class(policy, name) : NULL;

        /* A node may not read the cluster's PriorityClasses, so there a written value has to do. */
        if (name && !class && !(policy->in_cluster && spec->priority.set))
                problem_refusal(problems, "spec.priorityClassName",
                                "PriorityClass \"%s\" not found; define it in the policy directory", name);
        else if (class && spec->priority.set && spec->priority.value != class->value)
                problem_refusal(problems, "spec.priority",
                                "differs from the %" PRIi64 " of PriorityClass \"%s\"; leave it out",
                                class->value, name);
        else if (class) {
                spec->priority_class_name = arena_strdup(&spec->arena, class->metadata.name);
                spec->priority = (OptionalInt){ true, class->value };
        }
}

static void resolve_runtime_class(PodSpec *spec, const LocalPolicy *policy, Problems *problems) {
        const char *name = spec->runtime_class_name;
        const RuntimeClass *class = local_policy_runtime_class(policy, name);

        if (!name)
                return;
        if (!class) {
                problem_refusal(problems, "spec.runtimeClassName",
                                "RuntimeClass \"%s\" not found; define it in the policy directory", name);
                return;
        }

        spec->runtime_handler = arena_strdup(&spec->arena, class->handler);
        if (spec->overhead.count > 0 && !resource_lists_equal(&spec->overhead, &class->overhead))
                problem_refusal(problems, "spec.overhead",
                                "differs from the overhead of RuntimeClass \"%s\"; leave it out", name);
        FOREACH_ITEM(resource, class->overhead)
                (void) resource_add_missing(&spec->arena, &spec->overhead, resource->name,
                                            resource->quantity);
}

static void check_page_sizes(const Resources *resources, const char *owner, const Machine *machine,
                             Problems *problems) {
        FOREACH_ITEM(limit, resources->bounds[BOUND_LIMIT]) {
                int64_t page_bytes = resource_hugepage_bytes(limit->name);
                bool known = page_bytes == 0 || limit->quantity.nanos == 0;

                for (size_t i = 0; i < machine->n_hugepages; i++)
                        known = known || machine->hugepages[i].page_bytes == page_bytes;
                if (!known)
                        problem_refusal(problems, AT("%s.resources.limits.%s", owner, limit->name),
                                        "this node cannot give out huge pages of that size");
        }
}

static void refuse_object(void *userdata, const ObjectRef *ref, const char *path) {
        problem_refusal(userdata, path, "a static pod cannot refer to a %s; remove this to run the pod",
                        object_kind_name(ref->kind));
}

static void refuse_token(void *userdata, const TokenWish *wish, const char *path) {
        problem_refusal(userdata, path, "a static pod cannot have a token; remove this to run the pod");
}

static void check_cluster_fields(const PodSpec *spec, const LocalPolicy *policy, Problems *problems) {
        pod_visit_references(spec, &(ReferenceVisitor){ refuse_object, refuse_token, problems });
        FOREACH_ITEM(volume, spec->volumes)
                if (volume->type == VOLUME_CLAIM)
                        problem_refusal(
                                problems,
                                AT("spec.volumes[%td].%s", volume - spec->volumes.items,
                                   volume->is_ephemeral ? "ephemeral" : "persistentVolumeClaim"),
                                "a static pod cannot refer to a PersistentVolumeClaim; remove this to run the pod");
        if (spec->service_account)
                problem_warning(problems, "spec.serviceAccountName", "has no effect on a static pod");
        if (!policy->in_cluster && spec->placement.node_selector.count > 0)
                problem_warning(problems, "spec.nodeSelector", "has no effect without a cluster");
        if (!policy->in_cluster && spec->placement.required_terms.items)
                problem_warning(problems, "spec.affinity.nodeAffinity", "has no effect without a cluster");
}

PodSpec *pod_admit(const PodSpec *wanted, const LocalPolicy *policy, const Machine *machine,
                   Problems *problems) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_copy(wanted);
        _cleanup_(problems_done) Problems own = {};

        if (!spec)
                return NULL;

        resolve_priority(spec, policy, &own);
        resolve_runtime_class(spec, policy, &own);
        check_cluster_fields(spec, policy, &own);
        if (machine) {
                check_page_sizes(&spec->resources, "spec", machine, &own);
                FOREACH_ITEM(container, spec->containers)
                        check_page_sizes(&container->resources, pod_container_path(spec, container).text,
                                         machine, &own);
        }

        pod_spec_note_problems(spec, &own);
        problems_merge(problems, &own);
        return spec->arena.exhausted ? NULL : TAKE_PTR(spec);
}

PodSpec *pod_admit_assigned(PodSpec *assigned, const LocalPolicy *classes) {
        const RuntimeClass *class = local_policy_runtime_class(classes, assigned->runtime_class_name);
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL;

        if (!assigned->runtime_class_name || assigned->refusal)
                return pod_spec_ref(assigned);

        spec = pod_spec_copy(assigned);
        if (!spec)
                return NULL;
        if (class)
                spec->runtime_handler = arena_strdup(&spec->arena, class->handler);
        else
                spec->refusal = arena_printf(
                        &spec->arena, "spec.runtimeClassName: RuntimeClass \"%s\" not found; create it",
                        spec->runtime_class_name);
        return spec->arena.exhausted ? NULL : TAKE_PTR(spec);
}
