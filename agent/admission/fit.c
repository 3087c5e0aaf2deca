/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/fit.h"

#include <inttypes.h>

#include "api/match.h"
#include "api/pod/qos.h"
#include "base/text.h"

typedef struct Applicant {
        const PodSpec *spec;
        const NodeInfo *node;
        ARRAY(const PodSpec *const) residents;
} Applicant;

void fit_done(Fit *fit) {
        free(fit->victims.items);
        *fit = (Fit){};
}

bool fit_reject(Fit *fit, const char *reason, const char *message) {
        (void) TEXT_FORMAT(fit->reason, "%s", reason);
        (void) TEXT_FORMAT(fit->message, "%s", message);
        return false;
}

static bool check_pressure(const PodSpec *spec, const NodeInfo *node, Fit *fit) {
        static const Taint taint = { .key = "node.kubernetes.io/memory-pressure",
                                     .effect = EFFECT_NO_SCHEDULE };
        static const char *const conditions[PRESSURE_COUNT] = { "MemoryPressure", "DiskPressure",
                                                                "PIDPressure" };
        bool minds_memory =
                pod_qos_class(spec) == QOS_BEST_EFFORT && !placement_tolerates(&spec->placement, &taint);
        bool is_barred = false;
        char list[64] = "";

        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++) {
                size_t used = strlen(list);

                if (!node->pressures[pressure])
                        continue;
                is_barred = is_barred || pressure != PRESSURE_MEMORY || minds_memory;
                (void) text_format(list + used, sizeof(list) - used, "%s%s", used > 0 ? " " : "",
                                   conditions[pressure]);
        }
        return !is_barred || pod_is_critical(spec) ||
               fit_reject(fit, "Evicted", AT("The node had condition: [%s]. ", list));
}

static bool check_os(const PodSpec *spec, Fit *fit) {
        const char *label = string_map_get(&spec->metadata.labels, "kubernetes.io/os");

        if (label && !streq(label, NODE_OS))
                return fit_reject(
                        fit, "PodOSSelectorNodeLabelDoesNotMatch",
                        "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label");
        if (spec->os_name && !streq(spec->os_name, NODE_OS))
                return fit_reject(fit, "PodOSNotSupported",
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

/* An init container that runs to its end holds no port. */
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

static bool ports_are_free(const Applicant *applicant) {
        FOREACH_ITEM(resident, applicant->residents)
                if (pod_port_held_by(applicant->spec, *resident))
                        return false;
        return true;
}

/* The other effects are the scheduler's concern. */
static bool taints_are_tolerated(const PodSpec *spec, const NodeInfo *node) {
        FOREACH_ITEM(taint, node->taints)
                if (taint->effect == EFFECT_NO_EXECUTE && !placement_tolerates(&spec->placement, taint))
                        return false;
        return true;
}

static bool check_predicates(const Applicant *applicant, Fit *fit) {
        const PodSpec *spec = applicant->spec;
        const NodeInfo *node = applicant->node;

        if (!placement_selects(&spec->placement, node->name, &node->labels))
                return fit_reject(
                        fit, "NodeAffinity",
                        "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector");
        if (spec->node_name && !streq(spec->node_name, node->name))
                return fit_reject(fit, "NodeName",
                                  "Predicate NodeName failed: node(s) didn't match the requested node name");
        if (!ports_are_free(applicant))
                return fit_reject(
                        fit, "NodePorts",
                        "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports");
        if (spec->assigned && !taints_are_tolerated(spec, node))
                return fit_reject(
                        fit, "TaintToleration",
                        "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate");
        return true;
}

/* Notes a resource that the node is short of, once. The first one becomes the reason. */
static int weigh_resource(const Applicant *applicant, const char *resource, ShortfallList *shortfalls,
                          Fit *fit) {
        const ResourceList *allocatable = &applicant->node->allocatable;
        int64_t requested = pod_demand(applicant->spec, resource), used = 0;
        int64_t capacity = resource_amount(resource, resource_get(allocatable, resource));
        __int128 lacking;

        /* For a device, a pod waits rather than fails. Other extended resources are the scheduler's. */
        if (requested == 0 || (resource_is_extended(resource) && !resource_find(allocatable, resource)))
                return 0;
        FOREACH_ITEM(shortfall, *shortfalls)
                if (streq(shortfall->resource, resource))
                        return 0;

        FOREACH_ITEM(resident, applicant->residents)
                if (__builtin_add_overflow(used, pod_demand(*resident, resource), &used))
                        used = INT64_MAX;
        lacking = (__int128) requested + used - capacity;
        if (lacking <= 0)
                return 0;

        if (shortfalls->count == 0) {
                (void) TEXT_FORMAT(fit->reason, "OutOf%s", resource);
                (void) TEXT_FORMAT(fit->message,
                                   "Node didn't have enough resource: %s, requested: %" PRIi64
                                   ", used: %" PRIi64 ", capacity: %" PRIi64,
                                   resource, requested, used, capacity);
        }
        return ARRAY_PUSH(*shortfalls, ((Shortfall){ resource, (int64_t) MIN(lacking, INT64_MAX) }))
                       ? 0
                       : -ENOMEM;
}

static int weigh_list(const Applicant *applicant, const ResourceList *list, ShortfallList *shortfalls,
                      Fit *fit) {
        FOREACH_ITEM(resource, *list)
                if (weigh_resource(applicant, resource->name, shortfalls, fit) < 0)
                        return -ENOMEM;
        return 0;
}

static int weigh_pod(const Applicant *applicant, ShortfallList *shortfalls, Fit *fit) {
        static const char *const first[] = { RESOURCE_PODS, RESOURCE_CPU, RESOURCE_MEMORY,
                                             RESOURCE_EPHEMERAL_STORAGE };
        const PodSpec *spec = applicant->spec;

        for (size_t i = 0; i < ELEMENTSOF(first); i++)
                if (weigh_resource(applicant, first[i], shortfalls, fit) < 0)
                        return -ENOMEM;
        FOREACH_ITEM(container, spec->containers)
                if (weigh_list(applicant, &container->resources.bounds[BOUND_REQUEST], shortfalls, fit) < 0)
                        return -ENOMEM;
        if (weigh_list(applicant, &spec->resources.bounds[BOUND_REQUEST], shortfalls, fit) < 0)
                return -ENOMEM;
        return weigh_list(applicant, &spec->overhead, shortfalls, fit);
}

static void reject_without_victims(Fit *fit, const ShortfallList *shortfalls) {
        char list[sizeof(fit->message)] = "";

        FOREACH_ITEM(shortfall, *shortfalls)
                if (shortfall->amount > 0)
                        (void) text_format(list + strlen(list), sizeof(list) - strlen(list),
                                           "(res: %s, q: %" PRIi64 "), ", shortfall->resource,
                                           shortfall->amount);

        (void) TEXT_FORMAT(fit->reason, "UnexpectedAdmissionError");
        (void) TEXT_FORMAT(
                fit->message,
                "Unexpected error while attempting to recover from admission failure: preemption: error finding a set of pods to preempt: no set of running pods found to reclaim resources: [%s]",
                list);
}

static void shortfall_list_done(ShortfallList *list) {
        free(list->items);
}

int pod_fit(const PodSpec *spec, const NodeInfo *node, const PodSpec *const *residents, size_t n_residents,
            Fit *ret) {
        const Applicant applicant = { spec, node, { residents, n_residents } };
        _cleanup_(shortfall_list_done) ShortfallList shortfalls = {};
        int r;

        *ret = (Fit){};
        if (!check_pressure(spec, node, ret) || !check_os(spec, ret))
                return 0;

        r = weigh_pod(&applicant, &shortfalls, ret);
        if (r < 0 || (shortfalls.count > 0 && !pod_is_critical(spec)))
                return r;

        /* A shortfall is no reason against a critical pod, but nobody makes room for one that cannot run. */
        *ret = (Fit){};
        if (!check_predicates(&applicant, ret) || shortfalls.count == 0)
                return 0;

        r = preemption_choose(spec, residents, n_residents, &shortfalls, &ret->victims);
        if (r != -ENOSPC)
                return r;
        reject_without_victims(ret, &shortfalls);
        return 0;
}
