/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/admit.h"

#include "admission/support.h"
#include "manager/internal.h"
#include "pod/events.h"

void node_admission_done(NodeAdmission *admission) {
        fit_done(&admission->fit);
        free(admission->residents.items);
}

/* The pod that leaves may be NULL. */
static int find_room(const PodManager *manager, const Pod *leaving, const PodSpec *spec,
                     NodeAdmission *admission) {
        _cleanup_(arena_done) Arena arena = {};
        const PodContext *context = &manager->context;
        const PodSpec **specs;

        FOREACH_POD(pod, &manager->pods) {
                if (pod == leaving || pod->state.deleted ||
                    (pod_is_terminal(&pod->state) && !pod->state.resumes))
                        continue;
                admission->uncertain = admission->uncertain || pod->state.status_unknown;
                if (!ARRAY_PUSH(admission->residents, pod))
                        return -ENOMEM;
        }

        NodeInfo node = {
                .name = context->node->name,
                .labels = context->node->cluster->labels,
                .taints = context->node->cluster->taints,
                .allocatable =
                        node_allocatable_resources(&arena, context->node->config, context->node->machine),
        };
        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
                node.pressures[pressure] = node_has_pressure(context->node, pressure);

        specs = arena_new(&arena, const PodSpec *, admission->residents.count);
        if (arena.exhausted)
                return -ENOMEM;
        for (size_t i = 0; i < admission->residents.count; i++)
                specs[i] = pod_allocated_spec(admission->residents.items[i]);
        return pod_fit(spec, &node, specs, admission->residents.count, &admission->fit);
}

static int decide_admission(const PodManager *manager, const PodSpec *spec, NodeAdmission *admission) {
        const PodContext *context = &manager->context;

        if (context->node->shutting_down)
                (void) fit_reject(&admission->fit, "NodeShutdown",
                                  "Pod was rejected as the node is shutting down.");
        else if (!pod_is_supported(spec, context->node->config, context->node->machine,
                                   context->runtime->has_strict_groups, &admission->fit))
                admission->uncertain = spec->strict_groups && !context->runtime->ready;
        else if (context->node->cluster)
                return find_room(manager, NULL, spec, admission);
        return 0;
}

int node_admit(const PodManager *manager, const PodSpec *spec, NodeAdmission *admission) {
        if (!spec->refusal && decide_admission(manager, spec, admission) < 0)
                return -ENOMEM;
        return admission->uncertain && (!isempty(admission->fit.reason) || admission->fit.victims.count > 0)
                       ? -EAGAIN
                       : 0;
}

void node_admission_apply(const NodeAdmission *admission, Pod *pod) {
        if (isempty(admission->fit.reason))
                pod_report_spec_problems(pod);
        else
                pod_refuse(pod, admission->fit.reason, admission->fit.message);

        FOREACH_ITEM(index, admission->fit.victims) {
                pod->state.start_block = START_BLOCKED_BY_PREEMPTION;
                pod_preempt(admission->residents.items[*index], pod_metadata(pod));
        }
}

int node_admit_replacement(const PodManager *manager, const Pod *old, const PodSpec *spec,
                           NodeAdmission *admission) {
        const PodContext *context = old->context;

        if (!pod_is_supported(spec, context->node->config, context->node->machine,
                              /* has_strict_groups= */ true, &admission->fit))
                return 0;
        return context->node->cluster ? find_room(manager, old, spec, admission) : 0;
}

bool pod_fits_node(const PodManager *manager, const Pod *pod) {
        _cleanup_(node_admission_done) NodeAdmission admission = {};

        return decide_admission(manager, pod->record.spec, &admission) >= 0 && isempty(admission.fit.reason);
}
