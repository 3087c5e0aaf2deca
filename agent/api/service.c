/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/service.h"

/* The text is borrowed from the JSON. The number is 0 if it is out of range. */
static ServicePort port_from_json(const json_t *json) {
        const char *protocol = json_get_string(json, "protocol");
        int64_t number = json_get_integer(json, "port");

        return (ServicePort){
                .name = strempty(json_get_string(json, "name")),
                .protocol = isempty(protocol) ? "TCP" : protocol,
                .number = number > 0 && number <= UINT16_MAX ? (uint16_t) number : 0,
        };
}

static const char *append(char **cursor, const char *text) {
        char *start = *cursor;

        *cursor = stpcpy(start, text) + 1;
        return start;
}

int service_decode(const json_t *json, Service **ret) {
        const json_t *metadata = json_object_get(json, "metadata"), *spec = json_object_get(json, "spec"),
                     *ports = json_object_get(spec, "ports");
        const char *namespace = json_get_string(metadata, "namespace"),
                   *name = json_get_string(metadata, "name"), *ip = json_get_string(spec, "clusterIP");
        size_t n_ports = json_array_size(ports), text_bytes;
        Service *service;
        char *cursor;

        if (isempty(namespace) || isempty(name))
                return -EBADMSG;
        if (isempty(ip) || streq(ip, "None")) {
                *ret = NULL;
                return 0;
        }

        text_bytes = strlen(namespace) + strlen(name) + strlen(ip) + 3;
        for (size_t i = 0; i < n_ports; i++) {
                ServicePort port = port_from_json(json_array_get(ports, i));

                if (port.number == 0)
                        return -EBADMSG;
                text_bytes += strlen(port.name) + strlen(port.protocol) + 2;
        }

        service = malloc(sizeof(Service) + n_ports * sizeof(ServicePort) + text_bytes);
        if (!service)
                return -ENOMEM;
        service->ports.items = (ServicePort *) (service + 1);
        service->ports.count = n_ports;

        cursor = (char *) (service->ports.items + n_ports);
        service->namespace = append(&cursor, namespace);
        service->name = append(&cursor, name);
        service->cluster_ip = append(&cursor, ip);
        for (size_t i = 0; i < n_ports; i++) {
                ServicePort port = port_from_json(json_array_get(ports, i));

                port.name = append(&cursor, port.name);
                port.protocol = append(&cursor, port.protocol);
                service->ports.items[i] = port;
        }

        *ret = service;
        return 0;
}

Service *service_free(Service *service) {
        return mfree(service);
}

json_t *service_to_json(const Service *service) {
        json_t *ports = json_array();

        FOREACH_ITEM(port, service->ports)
                json_append(&ports, json_pack("{s:s, s:s, s:i}", "name", port->name, "protocol",
                                              port->protocol, "port", port->number));
        return json_pack("{s:{s:s, s:s}, s:{s:s, s:o}}", "metadata", "namespace", service->namespace, "name",
                         service->name, "spec", "clusterIP", service->cluster_ip, "ports", ports);
}

void service_list_done(ServiceList *list) {
        FOREACH_ITEM(service, *list)
                service_free(*service);
        free(list->items);
        *list = (ServiceList){};
}
