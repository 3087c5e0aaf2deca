/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/node.h"

void node_event(const Node *node, const Event *event) {
        event_log_add(node->events, event, clock_realtime());
        node->handlers.on_event(node->handlers.userdata, event);
}

void node_changed(const Node *node) {
        node->handlers.on_change(node->handlers.userdata);
}

IpPair node_ips(const Node *node) {
        return (IpPair){ node->config->node_ips.primary ?: node_address_get(node->address),
                         node->config->node_ips.secondary };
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
