/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/admission.h"

#include <inttypes.h>

#include "admission/limit-ranger.h"
#include "api/match.h"
#include "api/pod/references.h"

static void resolve_priority(PodSpec *spec, const LocalPolicy *policy, Problems *problems) {
        static const PriorityClass no_class = { .preemption_policy = PREEMPT_LOWER_PRIORITY };
        const char *name = spec->priority_class_name;
        const PolicyObject *object = local_policy_priority_class(policy, name);
        const PriorityClass *class = object ? &object->priority_class : &no_class;
        FieldPath source = object ? field_path("PriorityClass \"%s\"", object->metadata.name)
                                  : field_path("a pod without a class");

        /* A node may not read the cluster's PriorityClasses, so there a written value has to do. */
        if (policy->in_cluster && (spec->priority.set ? !name || !object : !name && !object))
                return;
        if (name && !object) {
                problem_refusal(problems, "spec.priorityClassName",
                                "PriorityClass \"%s\" not found; define it in the policy directory", name);
                return;
        }

        if (spec->priority.set && spec->priority.value != class->value)
                problem_refusal(problems, "spec.priority",
                                "differs from the %" PRIi64
                                " of %s; leave it out, and let priorityClassName decide",
                                class->value, source.text);
        if (spec->preemption_policy != PREEMPT_UNSET && spec->preemption_policy != class->preemption_policy)
                problem_refusal(problems, "spec.preemptionPolicy",
                                "differs from the %s of %s; leave it out, and set it in a PriorityClass",
                                preemption_policy_names[class->preemption_policy], source.text);

        spec->priority_class_name = object ? arena_strdup(&spec->arena, object->metadata.name) : NULL;
        spec->priority = (OptionalInt){ true, class->value };
        spec->preemption_policy = class->preemption_policy;
}

static void merge_scheduling(PodSpec *spec, const Placement *scheduling, Problems *problems) {
        FOREACH_ITEM(pair, scheduling->node_selector) {
                const char *own = string_map_get(&spec->placement.node_selector, pair->key);

                if (own && !streq(own, pair->value))
                        problem_refusal(
                                problems, AT("spec.nodeSelector.%s", pair->key),
                                "conflicts with the \"%s\" that RuntimeClass \"%s\" selects; leave it out",
                                pair->value, spec->runtime_class_name);
        }
        string_map_add_missing(&spec->arena, &spec->placement.node_selector, &scheduling->node_selector);
        tolerations_merge(&spec->arena, &spec->placement.tolerations, &scheduling->tolerations);
}

static void resolve_runtime_class(PodSpec *spec, const LocalPolicy *policy, Problems *problems) {
        const char *name = spec->runtime_class_name;
        const RuntimeClass *class = local_policy_runtime_class(policy, name);

        if (name && !class) {
                problem_refusal(problems, "spec.runtimeClassName",
                                "RuntimeClass \"%s\" not found; define it in the policy directory", name);
                return;
        }
        /* Even an empty spec.overhead counts as written. */
        if (spec->overhead.items && !(class && class->has_overhead) && (class || !policy->in_cluster))
                problem_refusal(
                        problems, "spec.overhead",
                        "only a RuntimeClass gives overhead; leave it out, and name a class that has one");
        if (!class)
                return;

        spec->runtime_handler = arena_strdup(&spec->arena, class->handler);
        if (class->has_overhead && spec->overhead.count > 0 &&
            !resource_lists_equal(&spec->overhead, &class->overhead))
                problem_refusal(problems, "spec.overhead",
                                "differs from the overhead of RuntimeClass \"%s\"; leave it out", name);
        resources_add_missing(&spec->arena, &spec->overhead, &class->overhead);
        if (class->has_scheduling)
                merge_scheduling(spec, &class->scheduling, problems);
}

/* A remark for a message about a value that may come from a LimitRange, and not the user's file. */
static FieldPath limit_range_remark(const PodSpec *spec, const LocalPolicy *policy, const char *path) {
        const char *field = strstr(path, "resources."),
                   *resource = field ? strchr(field + strlen("resources."), '.') : NULL;
        const PolicyObject *range =
                resource ? limit_range_defaulting(policy, spec, BOUND_LIMIT, resource + 1)
                                   ?: limit_range_defaulting(policy, spec, BOUND_REQUEST, resource + 1)
                         : NULL;

        return range ? field_path(" (after the defaults of LimitRange \"%s\")", range->metadata.name)
                     : (FieldPath){};
}

static void check_result(const PodSpec *spec, const LocalPolicy *policy, Problems *problems) {
        _cleanup_(problems_done) Problems found = {};

        pod_validate_final_resources(spec, &found);
        placement_validate(&spec->placement, "spec", &found);
        FOREACH_ITEM(problem, found)
                if (problem->severity == SEVERITY_ERROR ||
                    (problem->severity == SEVERITY_REFUSAL && !spec->refusal))
                        problem_refusal(problems, problem->path, "%s%s", problem->message,
                                        limit_range_remark(spec, policy, problem->path).text);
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
        problem_refusal(userdata, path,
                        "a static pod in a cluster cannot refer to a %s; remove this to run the pod",
                        object_kind_name(ref->kind));
}

static void refuse_token(void *userdata, const TokenRequest *request, const char *path) {
        problem_refusal(userdata, path, "a static pod cannot have a token; remove this to run the pod");
}

static void refuse_certificates(void *userdata, const char *path) {
        problem_refusal(
                userdata, path,
                "a static pod cannot get certificates from an API server; remove this to run the pod");
}

static void check_cluster_fields(const PodSpec *spec, const LocalPolicy *policy, Problems *problems) {
        pod_visit_references(spec, &(ReferenceVisitor){ policy->in_cluster ? refuse_object : NULL,
                                                        refuse_token, problems, refuse_certificates });
        FOREACH_ITEM(volume, spec->volumes)
                if (volume->type == VOLUME_CLAIM && (policy->in_cluster || volume->is_ephemeral))
                        problem_refusal(
                                problems,
                                AT("spec.volumes[%td].%s", volume - spec->volumes.items,
                                   volume->is_ephemeral ? "ephemeral" : "persistentVolumeClaim"),
                                "%s",
                                policy->in_cluster
                                        ? "a static pod cannot refer to a PersistentVolumeClaim; remove this to run the pod"
                                        : "without a cluster, no claim is deleted with its pod; use an emptyDir, or a persistentVolumeClaim");
                else if (volume->type == VOLUME_CSI)
                        problem_refusal(problems, AT("spec.volumes[%td].csi", volume - spec->volumes.items),
                                        "a static pod cannot have a CSI volume; remove this to run the pod");
                else if (volume->type == VOLUME_SCSI && volume->scsi->secret_name && policy->in_cluster)
                        refuse_object(problems, &(ObjectRef){ OBJECT_SECRET, volume->scsi->secret_name },
                                      AT("spec.volumes[%td].iscsi.secretRef", volume - spec->volumes.items));
        FOREACH_ITEM(container, spec->all_containers)
                if (container->devices.count > 0)
                        problem_refusal(
                                problems, AT("%s.volumeDevices", pod_container_path(spec, container).text),
                                "a static pod cannot have a claim's block device; use a hostPath volume");
        if (spec->claims.count > 0)
                problem_refusal(
                        problems, "spec.resourceClaims",
                        "only a cluster's scheduler can allocate a claim; in a static pod, ask for a device plugin's resource in resources.limits");
        if (spec->service_account && !streq(spec->service_account, "default") && !spec->origin.workload)
                problem_warning(problems, "spec.serviceAccountName", "has no effect on a static pod");
}

PodSpec *pod_admit(const PodSpec *wanted, const LocalPolicy *policy, const Machine *machine,
                   Problems *problems) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_copy(wanted);
        _cleanup_(problems_done) Problems own = {};

        if (!spec)
                return NULL;

        limit_ranges_apply(policy, spec);
        pod_default_resources(spec);
        resolve_priority(spec, policy, &own);
        resolve_runtime_class(spec, policy, &own);
        if (spec->arena.exhausted)
                return NULL;

        check_result(spec, policy, &own);
        limit_ranges_check(policy, spec, &own);
        check_cluster_fields(spec, policy, &own);
        if (machine) {
                check_page_sizes(&spec->resources, "spec", machine, &own);
                FOREACH_ITEM(container, spec->containers)
                        check_page_sizes(&container->resources, pod_container_path(spec, container).text,
                                         machine, &own);
        }

        pod_spec_add_problems(spec, &own);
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
