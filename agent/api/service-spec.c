/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/service-spec.h"

#include <arpa/inet.h>
#include <ctype.h>

const char *const protocol_names[] = { "TCP", "UDP", "SCTP", NULL };
const char *const service_type_names[] = { "ClusterIP", "NodePort", "LoadBalancer", "ExternalName", NULL };
static const char *const affinity_names[] = { "None", "ClientIP", NULL };

static uint32_t netmask(unsigned prefix_length) {
        return (uint32_t) (UINT64_MAX << (32 - prefix_length));
}

int cidr_parse(const char *text, Cidr *ret) {
        const char *slash = strchr(text, '/');
        struct in_addr address;
        int64_t length;

        if (!slash || inet_pton(AF_INET, AT("%.*s", (int) (slash - text), text), &address) != 1 ||
            text_to_int64(slash + 1, &length) < 0 || length < 0 || length > 32)
                return -EINVAL;
        *ret = (Cidr){ ntohl(address.s_addr) & netmask((unsigned) length), (unsigned) length };
        return 0;
}

bool cidr_contains(const Cidr *cidr, const char *address) {
        struct in_addr parsed;

        return inet_pton(AF_INET, strempty(address), &parsed) == 1 &&
               (ntohl(parsed.s_addr) & netmask(cidr->prefix_length)) == cidr->first;
}

Ipv4Text ipv4_format(uint32_t address) {
        Ipv4Text text = {};

        (void) inet_ntop(AF_INET, &(struct in_addr){ htonl(address) }, text.text, sizeof(text.text));
        return text;
}

FieldPath cidr_format(const Cidr *cidr) {
        return field_path("%s/%u", ipv4_format(cidr->first).text, cidr->prefix_length);
}

static void parse_target_port(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        ServicePortSpec *port = target;

        if (!json_is_string(value)) {
                parse_int(decoder, field, value, &port->target_port);
                return;
        }
        parse_string(decoder, field, value, &port->target_name);
        if (port->target_name &&
            (!name_is_dns_label(port->target_name) || !strpbrk(port->target_name, LOWER_CASE)))
                decoder_error(decoder, "write the name of a container's port, or a number without quotes");
}

static void parse_ip_families(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (json_has_string(value, "IPv6"))
                problem_warning(decoder->problems, decoder->path.text,
                                "the Service gets only an IPv4 address");
}

static void parse_external_ips(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (json_array_size(value) > 0)
                problem_warning(decoder->problems, decoder->path.text,
                                "has no effect; for a port on the node, write \"type: LoadBalancer\"");
}

static const Field port_fields[] = {
        FIELD("name", parse_string, ServicePortSpec, name),
        FIELD("protocol", parse_enum, ServicePortSpec, protocol, .detail = protocol_names),
        FIELD("port", parse_int, ServicePortSpec, port, .min = 1, .max = UINT16_MAX),
        FIELD("nodePort", parse_int, ServicePortSpec, node_port, .max = UINT16_MAX),
        { .name = "targetPort", .parse = parse_target_port, .max = UINT16_MAX },
        FIELD_IGNORED("appProtocol"),
        {},
};

const Field service_spec_fields[] = {
        FIELD("type", parse_enum, ServiceSpec, type, .detail = service_type_names),
        FIELD("selector", parse_string_map, ServiceSpec, selector),
        FIELD_ARRAY("ports", ServiceSpec, ports, parse_object, .detail = port_fields),
        FIELD("clusterIP", parse_string, ServiceSpec, cluster_ip),
        FIELD("sessionAffinity", parse_choice, ServiceSpec, has_session_affinity, .detail = affinity_names),
        FIELD("publishNotReadyAddresses", parse_bool, ServiceSpec, publishes_not_ready),
        FIELD("allocateLoadBalancerNodePorts", parse_optional_bool, ServiceSpec, allocates_node_ports),
        FIELD_ARRAY("loadBalancerSourceRanges", ServiceSpec, source_ranges, parse_text),
        { .name = "ipFamilies", .parse = parse_ip_families },
        { .name = "externalIPs", .parse = parse_external_ips },
        FIELD_IGNORED("clusterIPs"),
        FIELD_IGNORED("externalName"),
        FIELD_IGNORED("externalTrafficPolicy"),
        FIELD_IGNORED("healthCheckNodePort"),
        FIELD_IGNORED("internalTrafficPolicy"),
        FIELD_IGNORED("ipFamilyPolicy"),
        FIELD_IGNORED("loadBalancerClass"),
        FIELD_IGNORED("loadBalancerIP"),
        FIELD_IGNORED("sessionAffinityConfig"),
        FIELD_IGNORED("trafficDistribution"),
        {},
};

static void validate_port(const ServiceSpec *spec, const ServicePortSpec *port, Problems *problems) {
        const FieldPath path = field_path("spec.ports[%td]", port - spec->ports.items);

        if (port->port == 0)
                problem_error(problems, AT("%s.port", path.text), "required");
        if (port->name || spec->ports.count > 1)
                validate_dns_label(port->name, AT("%s.name", path.text), problems);
        if (port->node_port != 0 && spec->type == SERVICE_CLUSTER_IP)
                problem_error(problems, AT("%s.nodePort", path.text),
                              "needs \"type: NodePort\"; add that, or remove this");
        else if (port->node_port != 0 &&
                 (port->node_port < NODE_PORT_FIRST || port->node_port > NODE_PORT_LAST))
                problem_error(problems, AT("%s.nodePort", path.text),
                              "use %i to %i; for any other port on the node, write \"type: LoadBalancer\"",
                              NODE_PORT_FIRST, NODE_PORT_LAST);

        for (const ServicePortSpec *other = spec->ports.items; other < port; other++)
                if ((port->name && streq(other->name, port->name)) ||
                    (other->protocol == port->protocol &&
                     (other->port == port->port ||
                      (port->node_port != 0 && other->node_port == port->node_port)))) {
                        problem_error(
                                problems, path.text,
                                "has the name, the port or the nodePort of an earlier entry; change one");
                        break;
                }
}

void service_spec_finish(ServiceSpec *spec, const Metadata *metadata, Problems *problems) {
        if (name_is_dns_subdomain(metadata->name) &&
            (!name_is_dns_label(metadata->name) || isdigit((unsigned char) metadata->name[0])))
                problem_error(
                        problems, "metadata.name",
                        "a Service's name is a host name; use up to 63 lower-case letters, digits and '-', and start with a letter");
        validate_labels(&spec->selector, "spec.selector", problems);

        if (spec->type == SERVICE_EXTERNAL_NAME)
                problem_warning(
                        problems, "spec.type",
                        "an ExternalName has no effect without a cluster; have the pods use the external name itself");
        else if (service_is_headless(spec) && spec->type != SERVICE_CLUSTER_IP)
                problem_error(problems, "spec.clusterIP", "a %s needs an address; remove this",
                              service_type_names[spec->type]);
        else if (!service_is_headless(spec) && spec->cluster_ip &&
                 !cidr_contains(&(Cidr){}, spec->cluster_ip))
                problem_error(problems, "spec.clusterIP", "write an IPv4 address or None, or leave it out");
        if (service_has_cluster_ip(spec) && spec->ports.count == 0)
                problem_error(problems, "spec.ports",
                              "required; write [{port: 80}], or \"clusterIP: None\"");

        FOREACH_ITEM(port, spec->ports) {
                if (!port->target_name && port->target_port == 0)
                        port->target_port = port->port;
                validate_port(spec, port, problems);
        }
        FOREACH_ITEM(range, spec->source_ranges)
                if (cidr_parse(*range, &(Cidr){}) < 0 && !strchr(*range, ':'))
                        problem_error(
                                problems,
                                AT("spec.loadBalancerSourceRanges[%td]", range - spec->source_ranges.items),
                                "write a range such as 192.168.0.0/16");
}
