/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules that span fields, other than those of a topic that has its own file. */
#include "api/pod/internal.h"

bool path_descends(const char *path) {
        return path[0] != '/' && !path_goes_up(path);
}

/* As in the API server, an init container is compared only with itself. */
static bool host_port_is_taken(const PodSpec *spec, const ContainerSpec *container, const Port *port) {
        const ContainerSpec *first =
                container->kind == CONTAINER_REGULAR ? spec->regular_containers.items : container;

        for (const ContainerSpec *owner = first; owner <= container; owner++)
                FOREACH_ITEM(other, owner->ports)
                        if (other->host_port == port->host_port && other->protocol == port->protocol &&
                            streq(other->host_ip, port->host_ip))
                                return other != port;
        return false;
}

bool validate_port_name(const char *name, const char *path, Problems *problems) {
        bool valid = strlen(name) <= 15 && name_is_dns_label(name) && strpbrk(name, LOWER_CASE) &&
                     !strstr(name, "--");

        if (!valid)
                problem_error(
                        problems, path,
                        "\"%s\" is not a port's name; use up to 15 lower-case letters, digits and single inner '-', with at least one letter",
                        name);
        return valid;
}

const Port *container_find_port(const ContainerSpec *container, const char *name) {
        FOREACH_ITEM(port, container->ports)
                if (streq(port->name, name))
                        return port;
        return NULL;
}

static void validate_ports(const PodSpec *spec, const ContainerSpec *container, const char *owner,
                           Problems *problems) {
        FOREACH_ITEM(port, container->ports) {
                FieldPath path = field_path("%s.ports[%td]", owner, port - container->ports.items);

                if (port->container_port == 0)
                        problem_error(problems, AT("%s.containerPort", path.text), "required");
                else if (spec->host_network && port->host_port != port->container_port)
                        problem_error(problems, AT("%s.hostPort", path.text),
                                      "with hostNetwork it must equal containerPort; leave it out");
                else if (port->host_port > 0 && host_port_is_taken(spec, container, port))
                        problem_error(problems, AT("%s.hostPort", path.text),
                                      "the pod uses this host port twice; change one");
                if (port->name && container_find_port(container, port->name) != port)
                        problem_error(problems, AT("%s.name", path.text),
                                      "another port is named \"%s\"; rename one", port->name);
                else if (port->name)
                        (void) validate_port_name(port->name, AT("%s.name", path.text), problems);
                if (port->host_ip && !text_is_ip_address(port->host_ip))
                        problem_error(problems, AT("%s.hostIP", path.text), "\"%s\" is not an IP address",
                                      port->host_ip);
        }
}

static void validate_container(const PodSpec *spec, const ContainerSpec *container, Problems *problems) {
        FieldPath path = pod_container_path(spec, container);

        validate_dns_label(container->name, AT("%s.name", path.text), problems);
        if (container->name && pod_spec_find_container(spec, container->name) != container)
                problem_error(problems, AT("%s.name", path.text),
                              "another container is named \"%s\"; rename one", container->name);

        if (!container->image)
                problem_error(problems, AT("%s.image", path.text), "required");
        else if (strpbrk(container->image, " \t\r\n"))
                problem_error(problems, AT("%s.image", path.text), "\"%s\" contains white space; remove it",
                              container->image);

        container_validate_restart_rules(container, path.text, problems);
        if (spec->restart_policy == RESTART_NEVER &&
            (container->restarts_for_cpu || container->restarts_for_memory))
                problem_error(
                        problems, AT("%s.resizePolicy", path.text),
                        "RestartContainer contradicts the pod's \"restartPolicy: Never\"; use NotRequired");

        validate_ports(spec, container, path.text, problems);
}

static void validate_readiness_gates(const StringList *gates, Problems *problems) {
        FOREACH_ITEM(gate, *gates)
                if (!label_key_is_valid(*gate))
                        problem_error(problems,
                                      AT("spec.readinessGates[%td].conditionType", gate - gates->items),
                                      "\"%s\" is not valid; " LABEL_KEY_ADVICE, strempty(*gate));
}

/* A RuntimeClass may still replace a toleration, so such a pod's tolerations are validated at admission. */
static void validate_placement(const PodSpec *spec, Problems *problems) {
        Placement placement = spec->placement;

        if (spec->runtime_class_name)
                placement.tolerations.count = 0;
        placement_validate(&placement, "spec", problems);
}

void pod_validate(const PodSpec *spec, Problems *problems) {
        metadata_validate(&spec->metadata, problems);

        if (spec->regular_containers.count == 0)
                problem_error(problems, "spec.containers", "a pod needs at least one container");
        if (!spec->assigned && spec->ephemeral_containers.count > 0)
                problem_error(
                        problems, "spec.ephemeralContainers",
                        "only an API server can add these, to a pod that it has assigned; remove them");
        FOREACH_ITEM(container, spec->all_containers)
                validate_container(spec, container, problems);
        validate_readiness_gates(&spec->readiness_gates, problems);

        pod_dns_validate(&spec->dns, problems);
        if (spec->dns.hostname_override && spec->host_network)
                problem_error(problems, "spec.hostnameOverride", "contradicts hostNetwork; keep one");
        /* An API server keeps pods that it would no longer take, and those must go on running. */
        if (!spec->assigned)
                validate_placement(spec, problems);
        /* An assigned pod is failed at admission, so that it can go to another node. */
        if (!spec->assigned && spec->os_name && !streq(spec->os_name, "linux"))
                problem_refusal(problems, "spec.os.name", "this node runs linux");
        if (spec->host_pid && spec->share_process_namespace)
                problem_error(problems, "spec.shareProcessNamespace", "contradicts hostPID; keep one");

        pod_validate_handlers(spec, problems);
        pod_validate_security(spec, problems);
        pod_validate_volumes(spec, problems);
        pod_validate_content(spec, problems);
        pod_validate_resources(spec, problems);
        pod_validate_claims(spec, problems);
}
