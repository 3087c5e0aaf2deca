/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/admit.h"

#include "admission/support.h"
#include "cluster/pod-updates.h"

void node_admission_done(NodeAdmission *room) {
        fit_done(&room->fit);
        free(room->residents.items);
}

/* The pod that leaves may be NULL. */
static int find_room(const PodContext *context, const PodList *pods, const Pod *leaving, const PodSpec *spec,
                     NodeAdmission *room) {
        _cleanup_(arena_done) Arena arena = {};
        const PodSpec **specs;
        Pod *pod;

        TAILQ_FOREACH(pod, pods, pods) {
                if (pod == leaving || pod->state.deleted ||
                    (pod_is_terminal(&pod->state) && !pod->state.resumes))
                        continue;
                room->uncertain = room->uncertain || pod->unseen;
                if (!ARRAY_PUSH(room->residents, pod))
                        return -ENOMEM;
        }

        NodeInfo node = {
                .name = context->node_name,
                .labels = context->cluster->node_labels,
                .taints = context->cluster->node_taints,
                .allocatable = node_allocatable_resources(&arena, context->config, context->machine),
        };
        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
                node.pressures[pressure] = pod_context_has_pressure(context, pressure);

        specs = arena_new(&arena, const PodSpec *, room->residents.count);
        if (arena.exhausted)
                return -ENOMEM;
        for (size_t i = 0; i < room->residents.count; i++)
                specs[i] = pod_allocated_spec(room->residents.items[i]);
        return pod_fit(spec, &node, specs, room->residents.count, &room->fit);
}

int node_admit(const PodContext *context, const PodList *pods, const PodSpec *spec, NodeAdmission *room) {
        if (context->shutting_down)
                (void) fit_reject(&room->fit, "NodeShutdown",
                                  "Pod was rejected as the node is shutting down.");
        else if (!pod_is_supported(spec, context->config, context->machine,
                                   context->runtime->has_strict_groups, &room->fit))
                room->uncertain = spec->strict_groups && !context->runtime->ready;
        else if (context->cluster)
                return find_room(context, pods, NULL, spec, room);
        return 0;
}

int node_admit_replacement(const Pod *old, const PodList *pods, const PodSpec *spec, NodeAdmission *room) {
        const PodContext *context = old->context;

        if (!pod_is_supported(spec, context->config, context->machine, /* has_strict_groups= */ true,
                              &room->fit))
                return 0;
        return context->cluster ? find_room(context, pods, old, spec, room) : 0;
}

bool pod_fits_node(const Pod *pod, const PodList *pods) {
        _cleanup_(node_admission_done) NodeAdmission room = {};

        return node_admit(pod->context, pods, pod->record.spec, &room) >= 0 && isempty(room.fit.reason);
}
