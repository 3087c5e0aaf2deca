/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proxy/endpoints.h"

bool service_selects(const PolicyObject *service, const PodSpec *pod) {
        if (service->service.selector.count == 0 || service->service.type == SERVICE_EXTERNAL_NAME ||
            !streq(service->metadata.namespace, pod->metadata.namespace))
                return false;
        FOREACH_ITEM(label, service->service.selector)
                if (!streq(string_map_get(&pod->metadata.labels, label->key), label->value))
                        return false;
        return true;
}

bool service_has_endpoint(const PolicyObject *service, const AddressedPod *pod) {
        return !pod->is_terminating && (pod->is_ready || service->service.publishes_not_ready) &&
               service_selects(service, pod->spec);
}

uint16_t service_target_port(const PolicyObject *service, const ServicePortSpec *port,
                             const AddressedPod *pod) {
        if (!service_has_endpoint(service, pod))
                return 0;
        if (!port->target_name)
                return (uint16_t) port->target_port;

        FOREACH_ITEM(container, pod->spec->containers)
                FOREACH_ITEM(own, container->ports)
                        if (container->kind != CONTAINER_INIT && streq(own->name, port->target_name) &&
                            own->protocol == port->protocol)
                                return (uint16_t) own->container_port;
        return 0;
}

json_t *service_endpoints_to_json(const PolicyObject *service, const AddressedPods *pods) {
        json_t *items = json_array();

        FOREACH_ITEM(pod, *pods) {
                if (service->service.ports.count == 0 && service_has_endpoint(service, pod))
                        json_append(&items, json_string(pod->address.text));
                FOREACH_ITEM(port, service->service.ports)
                        if (service_target_port(service, port, pod) != 0)
                                json_append(&items, json_sprintf("%s:%u", pod->address.text,
                                                                 service_target_port(service, port, pod)));
        }
        return items;
}
