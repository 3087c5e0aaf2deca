/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules that span fields, other than those for resources and content. */

#include "base/text.h"
#include "model/pod-internal.h"

bool path_goes_up(const char *path) {
        return streq(path, "..") || startswith(path, "../") || strstr(path, "/../") || endswith(path, "/..");
}

static void validate_volume(const PodSpec *spec, const Volume *volume, const char *path,
                            Problems *problems) {
        validate_dns_label(volume->name, AT("%s.name", path), problems);
        if (volume->name && pod_find_volume(spec, volume->name) != volume)
                problem_error(problems, AT("%s.name", path), "another volume is named \"%s\"; rename one",
                              volume->name);
        if (volume->n_sources > 1)
                problem_error(problems, path, "a volume has one source; keep one");

        if (volume->type == VOLUME_HOST_PATH &&
            (!volume->host_path || volume->host_path[0] != '/' || path_goes_up(volume->host_path)))
                problem_error(problems, AT("%s.hostPath.path", path),
                              "write an absolute path without \"..\"");

        if (volume->medium && startswith(volume->medium, "HugePages"))
                problem_refusal(problems, AT("%s.emptyDir.medium", path),
                                "keelet cannot mount huge pages yet");
        else if (volume->medium && !streq(volume->medium, "Memory"))
                problem_error(problems, AT("%s.emptyDir.medium", path),
                              "\"%s\" is not valid; use Memory, or leave it out", volume->medium);
}

static void validate_mounts(const PodSpec *spec, const ContainerSpec *container, const char *owner,
                            Problems *problems) {
        FOREACH_ITEM(mount, container->mounts) {
                FieldPath path = field_path("%s.volumeMounts[%td]", owner, mount - container->mounts.items);

                if (!mount->name || !pod_find_volume(spec, mount->name))
                        problem_error(problems, AT("%s.name", path.text),
                                      "no volume is named \"%s\"; add it to spec.volumes",
                                      strempty(mount->name));
                if (!mount->path)
                        problem_error(problems, AT("%s.mountPath", path.text), "required");
                for (const VolumeMount *earlier = container->mounts.items; mount->path && earlier < mount;
                     earlier++)
                        if (streq(earlier->path, mount->path)) {
                                problem_error(problems, AT("%s.mountPath", path.text),
                                              "another volume is mounted there; choose another path");
                                break;
                        }
                if (mount->propagation == PROPAGATION_BIDIRECTIONAL && !container->privileged)
                        problem_error(problems, AT("%s.mountPropagation", path.text),
                                      "Bidirectional needs securityContext.privileged");
        }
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
                if (port->host_ip && !text_is_ip_address(port->host_ip))
                        problem_error(problems, AT("%s.hostIP", path.text), "\"%s\" is not an IP address",
                                      port->host_ip);
        }
}

static void validate_seccomp(const Profile *seccomp, const char *owner, Problems *problems) {
        FieldPath path = field_path("%s.securityContext.seccompProfile.localhostProfile", owner);
        const char *profile = seccomp->localhost_profile;

        if (seccomp->type != PROFILE_LOCALHOST && profile)
                problem_error(problems, path.text, "only valid with \"type: Localhost\"");
        if (seccomp->type == PROFILE_LOCALHOST && (!profile || profile[0] == '/' || path_goes_up(profile)))
                problem_error(problems, path.text, "write a relative path without \"..\"");
}

static void validate_container(const PodSpec *spec, const ContainerSpec *container, Problems *problems) {
        FieldPath path = pod_container_path(spec, container);
        const OptionalBool *escalation = &container->allow_privilege_escalation;

        validate_dns_label(container->name, AT("%s.name", path.text), problems);
        for (const ContainerSpec *earlier = spec->containers.items; container->name && earlier < container;
             earlier++)
                if (streq(earlier->name, container->name))
                        problem_error(problems, AT("%s.name", path.text),
                                      "another container is named \"%s\"; rename one", container->name);

        if (!container->image)
                problem_error(problems, AT("%s.image", path.text), "required");
        else if (strpbrk(container->image, " \t\r\n"))
                problem_error(problems, AT("%s.image", path.text), "\"%s\" contains white space; remove it",
                              container->image);

        if (container->restart_policy && container->kind != CONTAINER_SIDECAR)
                problem_error(
                        problems, AT("%s.restartPolicy", path.text),
                        "only an init container may set this, and only to Always; use spec.restartPolicy");
        if (container->privileged && escalation->set && !escalation->value)
                problem_error(problems, AT("%s.securityContext", path.text),
                              "privileged contradicts \"allowPrivilegeEscalation: false\"; keep one");

        validate_ports(spec, container, path.text, problems);
        validate_mounts(spec, container, path.text, problems);
        validate_seccomp(&container->security.seccomp, path.text, problems);
}

void pod_validate(const PodSpec *spec, Problems *problems) {
        metadata_validate(&spec->metadata, problems);
        FOREACH_ITEM(annotation, spec->metadata.annotations)
                if (startswith(annotation->key, "container.apparmor.security.beta.kubernetes.io/"))
                        problem_refusal(
                                problems, AT("metadata.annotations.%s", annotation->key),
                                "keelet cannot apply AppArmor profiles yet; remove this to run the pod");

        if (spec->regular_containers.count == 0)
                problem_error(problems, "spec.containers", "a pod needs at least one container");
        FOREACH_ITEM(container, spec->containers)
                validate_container(spec, container, problems);
        FOREACH_ITEM(volume, spec->volumes)
                validate_volume(spec, volume, AT("spec.volumes[%td]", volume - spec->volumes.items),
                                problems);

        pod_dns_validate(&spec->dns, problems);
        /* An API server keeps pods that it would no longer take, and those must go on running. */
        if (!spec->assigned)
                placement_validate(&spec->placement, problems);
        if (spec->os_name && !streq(spec->os_name, "linux"))
                problem_refusal(problems, "spec.os.name", "this node runs linux");
        if (spec->host_pid && spec->share_process_namespace)
                problem_error(problems, "spec.shareProcessNamespace", "contradicts hostPID; keep one");
        validate_seccomp(&spec->security.seccomp, "spec", problems);
        pod_validate_content(spec, problems);
        pod_validate_resources(spec, problems);
}
