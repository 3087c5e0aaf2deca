/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proxy/table.h"

#include <inttypes.h>

#define NODE_PORT_COUNT (NODE_PORT_LAST - NODE_PORT_FIRST + 1U)

/* Allocation goes through these in order, over all Services each time. */
typedef enum Preference {
        PREFER_PREVIOUS,
        PREFER_WRITTEN,
        PREFER_ANY,
} Preference;

typedef struct Allocator {
        const Cidr *range;
        TextMap addresses;                               /* to the entry that has each */
        const ServiceEntry *node_ports[NODE_PORT_COUNT]; /* likewise, whatever the protocol */
} Allocator;

void service_table_done(ServiceTable *table) {
        FOREACH_ITEM(entry, *table) {
                policy_object_unref(entry->object);
                free(entry->node_ports);
                free(entry->problem);
        }
        free(table->items);
        *table = (ServiceTable){};
}

static ServiceEntry *add_entry(ServiceTable *table, PolicyObject *object, usec_t created) {
        _cleanup_free_ uint16_t *ports = calloc(object->service.ports.count + 1, sizeof(uint16_t));
        ServiceEntry *entry = ports ? ARRAY_APPEND(*table) : NULL;

        if (entry)
                *entry = (ServiceEntry){ policy_object_ref(object), created, .node_ports = TAKE_PTR(ports) };
        return entry;
}

static const ServiceEntry *find_entry(const ServiceTable *table, const Metadata *metadata) {
        FOREACH_ITEM(entry, *table)
                if (streq(entry->object->metadata.name, metadata->name) &&
                    streq(entry->object->metadata.namespace, metadata->namespace))
                        return entry;
        return NULL;
}

static void set_problem(ServiceEntry *entry, const char *problem) {
        if (!entry->problem)
                entry->problem = strdup(problem);
}

/* A search starts at a place that follows from the name, so a Service that comes back mostly gets what it
 * had. */
static uint32_t search_start(const ServiceEntry *entry, int64_t port) {
        return text_fnv1a(FNV1A_START, AT("%s:%" PRIi64, metadata_key(&entry->object->metadata).text, port));
}

static bool take_address(Allocator *allocator, ServiceEntry *entry, const char *address) {
        if (!cidr_contains(allocator->range, address) || text_map_get(&allocator->addresses, address) ||
            text_map_add(&allocator->addresses, address, entry) < 0)
                return false;
        (void) TEXT_FORMAT(entry->cluster_ip.text, "%s", address);
        return true;
}

static void allocate_address(Allocator *allocator, ServiceEntry *entry, const ServiceEntry *previous,
                             Preference preference) {
        const char *written = entry->object->service.cluster_ip;
        /* Without the first and the last address of the range. */
        uint32_t count = (uint32_t) ((UINT64_C(1) << (32 - allocator->range->prefix_length)) - 2);

        if (preference == PREFER_PREVIOUS && previous &&
            (!written || streq(written, previous->cluster_ip.text)))
                (void) take_address(allocator, entry, previous->cluster_ip.text);
        if (preference == PREFER_WRITTEN && written && !take_address(allocator, entry, written))
                set_problem(
                        entry,
                        AT("spec.clusterIP: %s is taken, or is outside keelet.serviceCIDR, %s; leave it out",
                           written, cidr_format(allocator->range).text));
        if (preference != PREFER_ANY || written)
                return;

        for (uint32_t i = 0, start = search_start(entry, 0) % count; i < count; i++)
                if (take_address(allocator, entry,
                                 ipv4_format(allocator->range->first + 1 + (start + i) % count).text))
                        return;
        set_problem(entry, "no address is free; widen keelet.serviceCIDR");
}

/* As in Kubernetes, a Service may have the same node port for two protocols. */
static bool take_node_port(Allocator *allocator, ServiceEntry *entry, size_t index, int64_t number) {
        const ServicePortSpec *ports = entry->object->service.ports.items;

        if (number < NODE_PORT_FIRST || number > NODE_PORT_LAST ||
            (allocator->node_ports[number - NODE_PORT_FIRST] ?: entry) != entry)
                return false;
        for (size_t i = 0; i < entry->object->service.ports.count; i++)
                if (entry->node_ports[i] == number && ports[i].protocol == ports[index].protocol)
                        return false;

        allocator->node_ports[number - NODE_PORT_FIRST] = entry;
        entry->node_ports[index] = (uint16_t) number;
        return true;
}

static uint16_t previous_node_port(const ServiceEntry *previous, const ServicePortSpec *port) {
        for (size_t i = 0; previous && i < previous->object->service.ports.count; i++)
                if (streq(previous->object->service.ports.items[i].name, port->name))
                        return previous->node_ports[i];
        return 0;
}

static void allocate_node_port(Allocator *allocator, ServiceEntry *entry, size_t index,
                               const ServiceEntry *previous, Preference preference) {
        const ServiceSpec *spec = &entry->object->service;
        const ServicePortSpec *port = &spec->ports.items[index];

        if (port->node_port == 0 && spec->type == SERVICE_LOAD_BALANCER && spec->allocates_node_ports.set &&
            !spec->allocates_node_ports.value)
                return;

        if (preference == PREFER_PREVIOUS &&
            (port->node_port == 0 || port->node_port == previous_node_port(previous, port)))
                (void) take_node_port(allocator, entry, index, previous_node_port(previous, port));
        if (preference == PREFER_WRITTEN && port->node_port != 0 &&
            !take_node_port(allocator, entry, index, port->node_port))
                set_problem(entry, AT("spec.ports[%zu].nodePort: Service %s has %" PRIi64
                                      "; choose another, or leave it out",
                                      index,
                                      metadata_key(&allocator->node_ports[port->node_port - NODE_PORT_FIRST]
                                                            ->object->metadata)
                                              .text,
                                      port->node_port));
        if (preference != PREFER_ANY || port->node_port != 0)
                return;

        for (uint32_t i = 0, start = search_start(entry, port->port) % NODE_PORT_COUNT; i < NODE_PORT_COUNT;
             i++)
                if (take_node_port(allocator, entry, index, NODE_PORT_FIRST + (start + i) % NODE_PORT_COUNT))
                        return;
        set_problem(entry, "no node port is free; remove some Services");
}

static void allocate(Allocator *allocator, ServiceEntry *entry, const ServiceEntry *previous,
                     Preference preference) {
        const ServiceSpec *spec = &entry->object->service;

        if (service_has_cluster_ip(spec) && isempty(entry->cluster_ip.text))
                allocate_address(allocator, entry, previous, preference);
        for (size_t i = 0; i < spec->ports.count; i++)
                if ((spec->type == SERVICE_NODE_PORT || spec->type == SERVICE_LOAD_BALANCER) &&
                    entry->node_ports[i] == 0)
                        allocate_node_port(allocator, entry, i, previous, preference);
}

/* The Service that keeps the LoadBalancer from having its port on the node, or NULL. */
static const ServiceEntry *find_port_holder(const ServiceTable *table, const ServiceEntry *entry,
                                            const ServicePortSpec *port) {
        FOREACH_ITEM(other, *table)
                for (size_t i = 0; other != entry && i < other->object->service.ports.count; i++) {
                        const ServicePortSpec *its = &other->object->service.ports.items[i];

                        if (its->protocol == port->protocol &&
                            (other->node_ports[i] == port->port ||
                             (other < entry && other->object->service.type == SERVICE_LOAD_BALANCER &&
                              its->port == port->port)))
                                return other;
                }
        return NULL;
}

bool service_has_load_balancer_port(const ServiceTable *table, const ServiceEntry *entry,
                                    const ServicePortSpec *port) {
        return entry->object->service.type == SERVICE_LOAD_BALANCER && !find_port_holder(table, entry, port);
}

static void check_load_balancer(const ServiceTable *table, ServiceEntry *entry) {
        FOREACH_ITEM(port, entry->object->service.ports) {
                const ServiceEntry *holder = find_port_holder(table, entry, port);

                if (holder)
                        set_problem(entry, AT("spec.ports[%td].port: Service %s has port %" PRIi64
                                              " of the node; choose another",
                                              port - entry->object->service.ports.items,
                                              metadata_key(&holder->object->metadata).text, port->port));
        }
}

static bool asks_for_port(const ServiceSpec *spec, const ServicePortSpec *port) {
        FOREACH_ITEM(own, spec->ports)
                if (spec->type == SERVICE_LOAD_BALANCER && own->port == port->port &&
                    own->protocol == port->protocol)
                        return true;
        return false;
}

static bool asks_for_new_port(const ServiceSpec *before, const ServiceSpec *after) {
        FOREACH_ITEM(port, after->ports)
                if (asks_for_port(after, port) && !asks_for_port(before, port))
                        return true;
        return false;
}

/* The first LoadBalancer in the table gets a port of the node, so one that asks for a new port moves behind
 * the others. */
static int list_services(const ServiceTable *old, const LocalPolicy *policy, usec_t now,
                         ServiceTable *table) {
        for (int moved = 0; moved <= 1; moved++)
                FOREACH_ITEM(entry, *old) {
                        const Metadata *metadata = &entry->object->metadata;
                        const PolicyObject *object =
                                local_policy_find(policy, KIND_SERVICE, metadata->namespace, metadata->name);

                        if (object &&
                            asks_for_new_port(&entry->object->service, &object->service) == moved &&
                            !add_entry(table, (PolicyObject *) object, entry->created))
                                return -ENOMEM;
                }
        FOREACH_ITEM(object, policy->objects)
                if ((*object)->kind == KIND_SERVICE && !find_entry(old, &(*object)->metadata) &&
                    !add_entry(table, *object, now))
                        return -ENOMEM;
        return 0;
}

int service_table_update(ServiceTable *table, const LocalPolicy *policy, const Cidr *range, usec_t now) {
        _cleanup_(service_table_done) ServiceTable next = {};
        _cleanup_free_ Allocator *allocator = NULL;
        ServiceTable old = *table;

        if (list_services(&old, policy, now, &next) < 0)
                return -ENOMEM;

        if (next.count > 0) {
                allocator = NEW(Allocator, range);
                if (!allocator)
                        return -ENOMEM;
                for (Preference preference = 0; preference <= PREFER_ANY; preference++)
                        FOREACH_ITEM(entry, next)
                                allocate(allocator, entry, find_entry(&old, &entry->object->metadata),
                                         preference);
                text_map_done(&allocator->addresses);
        }
        FOREACH_ITEM(entry, next)
                if (entry->object->service.type == SERVICE_LOAD_BALANCER)
                        check_load_balancer(&next, entry);

        *table = next;
        next = old;
        return 0;
}

json_t *service_entry_to_json(const ServiceTable *table, const ServiceEntry *entry, const char *node_ip) {
        const ServiceSpec *spec = &entry->object->service;
        json_t *json = policy_object_to_json(entry->object), *body = json_ensure_object(json, "spec");
        bool has_ingress = false;

        (void) json_object_set_new(json_object_get(json, "metadata"), "creationTimestamp",
                                   json_timestamp(entry->created));
        (void) json_object_set_new(body, "type", json_string(service_type_names[spec->type]));
        if (service_has_cluster_ip(spec))
                (void) json_object_set_new(body, "clusterIP", json_string(entry->cluster_ip.text));

        for (size_t i = 0; i < spec->ports.count; i++) {
                const ServicePortSpec *port = &spec->ports.items[i];
                json_t *written = json_array_get(json_object_get(body, "ports"), i);

                (void) json_object_del(written, "nodePort");
                (void) json_object_update_new(
                        written,
                        json_build((JsonMembers){
                                { "port", json_integer(port->port) },
                                { "protocol", json_string(protocol_names[port->protocol]) },
                                { "targetPort",
                                  json_string(port->target_name) ?: json_integer(port->target_port) },
                                { "nodePort",
                                  entry->node_ports[i] != 0 ? json_integer(entry->node_ports[i]) : NULL },
                        }));
                has_ingress = has_ingress || (node_ip && service_has_load_balancer_port(table, entry, port));
        }

        (void) json_object_set_new(json, "status",
                                   json_pack("{s:{s:o*}}", "loadBalancer", "ingress",
                                             has_ingress ? json_pack("[{s:s}]", "ip", node_ip) : NULL));
        return json;
}

json_t *service_table_format(const ServiceTable *table) {
        json_t *items = json_array();

        FOREACH_ITEM(entry, *table) {
                json_t *ports = json_array();

                for (size_t i = 0; i < entry->object->service.ports.count; i++)
                        json_append(&ports, json_integer(entry->node_ports[i]));
                json_append(&items,
                            json_build((JsonMembers){
                                    { "file", json_text(entry->object->file) },
                                    { "object", json_loads(entry->object->json, JSON_ALLOW_NUL, NULL) },
                                    { "createdUsec", json_integer(entry->created) },
                                    { "clusterIP", json_string(entry->cluster_ip.text) },
                                    { "nodePorts", ports },
                            }));
        }
        return items;
}

int service_table_parse(const json_t *json, ServiceTable *ret) {
        FOREACH_JSON(item, json) {
                const json_t *written = json_object_get(item, "object");
                const char *file = json_get_string(item, "file");
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(policy_object_unrefp) PolicyObject *object =
                        file && kind_of(written) == KIND_SERVICE
                                ? policy_object_decode(written, file, &problems)
                                : NULL;
                ServiceEntry *entry;

                if (!object || find_entry(ret, &object->metadata))
                        continue;
                entry = add_entry(ret, object, json_get_integer(item, "createdUsec"));
                if (!entry)
                        return -ENOMEM;
                (void) TEXT_FORMAT(entry->cluster_ip.text, "%s",
                                   strempty(json_get_string(item, "clusterIP")));
                for (size_t i = 0; i < object->service.ports.count; i++)
                        entry->node_ports[i] = (uint16_t) json_integer_value(
                                json_array_get(json_object_get(item, "nodePorts"), i));
        }
        return 0;
}
