/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/fit.h"

#include <inttypes.h>

#include "api/match.h"
#include "api/pod/qos.h"

typedef struct AdmitAttributes {
        const PodSpec *spec;
        const NodeInfo *node;
        ARRAY(const PodSpec *const) active_pods;
        InsufficientResources insufficient;
        bool out_of_memory;
} AdmitAttributes;

static void attributes_done(AdmitAttributes *attributes) {
        free(attributes->insufficient.items);
}

void pod_admit_result_done(PodAdmitResult *result) {
        free(result->victims.items);
        *result = (PodAdmitResult){};
}

bool pod_admit_reject(PodAdmitResult *result, const char *reason, const char *message) {
        (void) TEXT_FORMAT(result->reason, "%s", reason);
        (void) TEXT_FORMAT(result->message, "%s", message);
        return false;
}

static bool check_pressure(const PodSpec *spec, const NodeInfo *node, PodAdmitResult *result) {
        static const Taint taint = { .key = "node.kubernetes.io/memory-pressure",
                                     .effect = EFFECT_NO_SCHEDULE };
        static const char *const conditions[PRESSURE_COUNT] = { "MemoryPressure", "DiskPressure",
                                                                "PIDPressure" };
        bool fails_on_memory =
                pod_qos_class(spec) == QOS_BEST_EFFORT && !placement_tolerates(&spec->placement, &taint);
        bool is_rejected = false;
        char list[64] = "";

        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++) {
                if (!node->pressures[pressure])
                        continue;
                is_rejected = is_rejected || pressure != PRESSURE_MEMORY || fails_on_memory;
                TEXT_APPEND(list, "%s%s", isempty(list) ? "" : " ", conditions[pressure]);
        }
        return !is_rejected || pod_is_critical(spec) ||
               pod_admit_reject(result, "Evicted", AT("The node had condition: [%s]. ", list));
}

static bool check_os(const PodSpec *spec, PodAdmitResult *result) {
        const char *label = string_map_get(&spec->metadata.labels, "kubernetes.io/os");

        if (label && !streq(label, NODE_OS))
                return pod_admit_reject(
                        result, "PodOSSelectorNodeLabelDoesNotMatch",
                        "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label");
        if (spec->os_name && !streq(spec->os_name, NODE_OS))
                return pod_admit_reject(result, "PodOSNotSupported",
                                        "Failed to admit pod as the OS field doesn't match node OS");
        return true;
}

static bool port_is_on_every_address(const Port *port) {
        return !port->host_ip || streq(port->host_ip, "0.0.0.0");
}

static bool ports_clash(const Port *a, const Port *b) {
        return a->host_port > 0 && a->host_port == b->host_port && a->protocol == b->protocol &&
               (port_is_on_every_address(a) || port_is_on_every_address(b) || streq(a->host_ip, b->host_ip));
}

/* Unlike a sidecar, an init container holds no host port. */
static bool pod_holds_port(const PodSpec *spec, const Port *port) {
        FOREACH_ITEM(container, spec->containers)
                FOREACH_ITEM(held, container->ports)
                        if (container->kind != CONTAINER_INIT && ports_clash(held, port))
                                return true;
        return false;
}

const Port *pod_port_held_by(const PodSpec *spec, const PodSpec *other) {
        FOREACH_ITEM(container, spec->containers)
                FOREACH_ITEM(port, container->ports)
                        if (container->kind != CONTAINER_INIT && port->host_port > 0 &&
                            pod_holds_port(other, port))
                                return port;
        return NULL;
}

static bool check_predicates(const AdmitAttributes *attributes, PodAdmitResult *result) {
        const PodSpec *spec = attributes->spec;
        const NodeInfo *node = attributes->node;

        if (!placement_selects(&spec->placement, node->name, &node->labels))
                return pod_admit_reject(
                        result, "NodeAffinity",
                        "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector");
        if (spec->node_name && !streq(spec->node_name, node->name))
                return pod_admit_reject(
                        result, "NodeName",
                        "Predicate NodeName failed: node(s) didn't match the requested node name");
        FOREACH_ITEM(other, attributes->active_pods)
                if (pod_port_held_by(spec, *other))
                        return pod_admit_reject(
                                result, "NodePorts",
                                "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports");
        /* Only NoExecute counts here. The other effects are the scheduler's concern. */
        FOREACH_ITEM(taint, node->taints)
                if (spec->assigned && taint->effect == EFFECT_NO_EXECUTE &&
                    !placement_tolerates(&spec->placement, taint))
                        return pod_admit_reject(
                                result, "TaintToleration",
                                "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate");
        return true;
}

/* Adds the resource to the insufficient ones if the node has too little of it. The first such resource
 * becomes the reason. */
static void check_resource(AdmitAttributes *attributes, const char *resource, PodAdmitResult *result) {
        InsufficientResources *insufficient = &attributes->insufficient;
        const ResourceList *allocatable = &attributes->node->allocatable;
        int64_t requested = pod_requested_amount(attributes->spec, resource), used = 0;
        int64_t capacity = resource_amount(resource, resource_get(allocatable, resource));
        __int128 lacking;

        /* An extended resource that is not in allocatable is not checked: a pod waits for a device rather
         * than fails, and other such resources are the scheduler's concern. */
        if (requested == 0 || pod_claims_extended_resource(attributes->spec, resource) ||
            (resource_is_extended(resource) && !resource_find(allocatable, resource)))
                return;
        FOREACH_ITEM(item, *insufficient)
                if (streq(item->resource, resource))
                        return;

        FOREACH_ITEM(other, attributes->active_pods)
                if (!pod_claims_extended_resource(*other, resource) &&
                    __builtin_add_overflow(used, pod_requested_amount(*other, resource), &used))
                        used = INT64_MAX;
        lacking = (__int128) requested + used - capacity;
        if (lacking <= 0)
                return;

        if (insufficient->count == 0) {
                (void) TEXT_FORMAT(result->reason, "OutOf%s", resource);
                (void) TEXT_FORMAT(result->message,
                                   "Node didn't have enough resource: %s, requested: %" PRIi64
                                   ", used: %" PRIi64 ", capacity: %" PRIi64,
                                   resource, requested, used, capacity);
        }
        if (!ARRAY_PUSH(*insufficient,
                        ((InsufficientResource){ resource, (int64_t) MIN(lacking, INT64_MAX) })))
                attributes->out_of_memory = true;
}

static void check_resources(AdmitAttributes *attributes, PodAdmitResult *result) {
        static const char *const first[] = { RESOURCE_PODS, RESOURCE_CPU, RESOURCE_MEMORY,
                                             RESOURCE_EPHEMERAL_STORAGE };
        const PodSpec *spec = attributes->spec;

        for (size_t i = 0; i < ELEMENTSOF(first); i++)
                check_resource(attributes, first[i], result);
        FOREACH_ITEM(container, spec->containers)
                FOREACH_ITEM(resource, container->resources.bounds[BOUND_REQUEST])
                        check_resource(attributes, resource->name, result);
        FOREACH_ITEM(resource, spec->resources.bounds[BOUND_REQUEST])
                check_resource(attributes, resource->name, result);
        FOREACH_ITEM(resource, spec->overhead)
                check_resource(attributes, resource->name, result);
}

static void reject_without_victims(PodAdmitResult *result, const InsufficientResources *insufficient) {
        char list[sizeof(result->message)] = "";

        FOREACH_ITEM(item, *insufficient)
                if (item->amount > 0)
                        TEXT_APPEND(list, "(res: %s, q: %" PRIi64 "), ", item->resource, item->amount);

        (void) TEXT_FORMAT(result->reason, "UnexpectedAdmissionError");
        (void) TEXT_FORMAT(
                result->message,
                "Unexpected error while attempting to recover from admission failure: preemption: error finding a set of pods to preempt: no set of running pods found to reclaim resources: [%s]",
                list);
}

int pod_fit(const PodSpec *spec, const NodeInfo *node, const PodSpec *const *active_pods, size_t n_active,
            PodAdmitResult *ret) {
        _cleanup_(attributes_done) AdmitAttributes attributes = { spec, node, { active_pods, n_active } };
        InsufficientResources *insufficient = &attributes.insufficient;
        int r;

        *ret = (PodAdmitResult){};
        if (!check_pressure(spec, node, ret) || !check_os(spec, ret))
                return 0;

        check_resources(&attributes, ret);
        if (attributes.out_of_memory)
                return -ENOMEM;
        if (insufficient->count > 0 && !pod_is_critical(spec))
                return 0;

        /* A critical pod may preempt others for resources, but only if it passes the other predicates. */
        *ret = (PodAdmitResult){};
        if (!check_predicates(&attributes, ret) || insufficient->count == 0)
                return 0;

        r = preemption_choose(spec, active_pods, n_active, insufficient, &ret->victims);
        if (r != -ENOSPC)
                return r;
        reject_without_victims(ret, insufficient);
        return 0;
}
