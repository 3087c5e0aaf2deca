/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/node.h"

void node_event(const Node *node, const Event *event) {
        event_log_add(node->events, event, clock_realtime());
        node->handlers.on_event(node->handlers.userdata, event);
}

void node_changed(const Node *node) {
        node->handlers.on_change(node->handlers.userdata);
}

IpPair node_local_ips(const Node *node) {
        return (IpPair){ node->config->node_ips.primary ?: node_address_get(node->address),
                         node->config->node_ips.secondary };
}

/* As the kubelet chooses among a Node's addresses: the first of each family, internal before external. */
static IpPair host_ips(const json_t *addresses) {
        static const char *const types[] = { "InternalIP", "ExternalIP" };
        IpPair ips = {};

        for (size_t i = 0; i < ELEMENTSOF(types); i++)
                FOREACH_JSON(entry, addresses) {
                        const char *ip = strempty(json_get_string(entry, "address"));

                        if (!streq(json_get_string(entry, "type"), types[i]) || !text_is_ip_address(ip))
                                continue;
                        if (!ips.primary)
                                ips.primary = ip;
                        else if (!ips.secondary && ip_is_v6(ip) != ip_is_v6(ips.primary))
                                ips.secondary = ip;
                }
        return ips;
}

IpPair node_ips(const Node *node) {
        IpPair ips = host_ips(node->cluster ? node->cluster->addresses : NULL);

        return ips.primary ? ips : node_local_ips(node);
}

void node_set_pressure(Node *node, Pressure pressure, bool is_met, usec_t last_met) {
        if (is_met || last_met > 0)
                node->last_pressure[pressure] = is_met ? USEC_INFINITY : last_met;
        node_changed(node);
        node->handlers.on_pressure_change(node->handlers.userdata);
}

usec_t node_pressure_until(const Node *node, Pressure pressure) {
        usec_t last = node->last_pressure[pressure];

        return last == 0 || last == USEC_INFINITY ? last : last + node->config->eviction.pressure_transition;
}

bool node_has_pressure(const Node *node, Pressure pressure) {
        return node_pressure_until(node, pressure) > clock_monotonic();
}

void node_event_threshold_met(const Node *node, Signal signal) {
        node_event(node, &(Event){ .type = EVENT_WARNING,
                                   .reason = "EvictionThresholdMet",
                                   .message = AT("Attempting to reclaim %s", signal_resource(signal)) });
}
