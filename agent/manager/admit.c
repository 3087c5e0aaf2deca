/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/admit.h"

#include "admission/support.h"
#include "manager/internal.h"
#include "pod/events.h"
#include "resource/topology-manager.h"

void node_admission_done(NodeAdmission *admission) {
        pod_admit_result_done(&admission->admit_result);
        free(admission->active_pods.items);
}

/* Checks the pod against the node and its active pods, except for the replaced one, which may be NULL. */
static int check_fit(const PodManager *manager, const Pod *replaced, const PodSpec *spec,
                     NodeAdmission *admission) {
        _cleanup_(arena_done) Arena arena = {};
        const Node *node = manager->node;
        const PodSpec **specs;

        FOREACH_POD(pod, &manager->pods) {
                if (pod == replaced || pod->state.deleted ||
                    (pod_is_terminal(&pod->state) && !pod->state.resumes))
                        continue;
                admission->uncertain = admission->uncertain || pod->state.status_unknown;
                if (!ARRAY_PUSH(admission->active_pods, pod))
                        return -ENOMEM;
        }

        NodeInfo info = {
                .name = node->name,
                .labels = node->cluster->labels,
                .taints = node->cluster->taints,
                .allocatable = node_allocatable_resources(&arena, node->config, node->machine),
        };
        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
                info.pressures[pressure] = node_has_pressure(node, pressure);

        specs = arena_new(&arena, const PodSpec *, admission->active_pods.count);
        if (arena.exhausted)
                return -ENOMEM;
        for (size_t i = 0; i < admission->active_pods.count; i++)
                specs[i] = pod_allocated_spec(admission->active_pods.items[i]);
        return pod_fit(spec, &info, specs, admission->active_pods.count, &admission->admit_result);
}

static int decide_admission(const PodManager *manager, const PodSpec *spec, NodeAdmission *admission) {
        const Runtime *runtime = manager->context.runtime;
        const RuntimeFeatures features = runtime_features(runtime, spec->runtime_handler);
        const Node *node = manager->node;

        if (node->shutting_down)
                (void) pod_admit_reject(&admission->admit_result, "NodeShutdown",
                                        "Pod was rejected as the node is shutting down.");
        else if (!pod_is_supported(spec, node->config, node->machine, &features, &admission->admit_result))
                admission->uncertain = !runtime->ready && pod_find_runtime_problem(spec, &features).reason;
        else if (node->cluster)
                return check_fit(manager, NULL, spec, admission);
        return 0;
}

int node_admit(const PodManager *manager, const PodSpec *spec, NodeAdmission *admission) {
        if (!spec->refusal && decide_admission(manager, spec, admission) < 0)
                return -ENOMEM;
        return admission->uncertain && (!isempty(admission->admit_result.reason) ||
                                        admission->admit_result.victims.count > 0)
                       ? -EAGAIN
                       : 0;
}

void node_admission_apply(const NodeAdmission *admission, Pod *pod) {
        if (isempty(admission->admit_result.reason))
                pod_report_spec_problems(pod);
        else
                pod_refuse(pod, admission->admit_result.reason, admission->admit_result.message);

        FOREACH_ITEM(index, admission->admit_result.victims) {
                pod->state.start_block = START_BLOCKED_BY_PREEMPTION;
                pod_preempt(admission->active_pods.items[*index], pod_metadata(pod));
        }
}

int node_admit_replacement(const PodManager *manager, const Pod *old, const PodSpec *spec,
                           NodeAdmission *admission) {
        const Runtime *runtime = manager->context.runtime;
        const RuntimeFeatures features =
                runtime->ready ? runtime_features(runtime, spec->runtime_handler) : all_runtime_features;
        const Node *node = manager->node;
        Error error;

        if (!pod_is_supported(spec, node->config, node->machine, &features, &admission->admit_result))
                return 0;
        if (topology_manager_check_replacement(resource_manager_topology(manager->context.resources),
                                               pod_metadata(old)->uid, spec, &error) < 0) {
                (void) pod_admit_reject(&admission->admit_result, topology_provider.event_reason,
                                        error.message);
                return 0;
        }
        return node->cluster ? check_fit(manager, old, spec, admission) : 0;
}

bool pod_fits_node(const PodManager *manager, const Pod *pod) {
        _cleanup_(node_admission_done) NodeAdmission admission = {};

        return decide_admission(manager, pod->record.spec, &admission) >= 0 &&
               isempty(admission.admit_result.reason);
}
