/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields, defaults and rules of a pod's and a container's securityContext. */
#include <ctype.h>
#include <limits.h>

#include "api/pod/internal.h"
#include "api/pod/sysctl.h"

#define ID_RANGE .min = 0, .max = INT32_MAX
#define NOT_WITH_USER_NAMESPACE "contradicts \"hostUsers: false\"; keep one"

static const char *const profile_names[] = { "", "RuntimeDefault", "Unconfined", "Localhost", NULL };
static const char *const proc_mount_names[] = { "Default", "Unmasked", NULL };
static const char *const groups_policy_names[] = { "Merge", "Strict", NULL };
static const char *const ownership_policy_names[] = { "Always", "OnRootMismatch", NULL };
static const char *const relabel_policy_names[] = { "Recursive", "MountOption", NULL };

static void parse_profile(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("type", parse_enum, Profile, type, .detail = profile_names),
                FIELD("localhostProfile", parse_string, Profile, localhost_profile),
                {},
        };

        schema_decode(decoder, fields, value, target);
        /* Without a type, a container that was meant to have a profile would run unconfined. */
        schema_require(decoder, value, "type", "use RuntimeDefault, Unconfined or Localhost");
}

static void parse_selinux(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("user", parse_string, SeLinux, user),
                FIELD("role", parse_string, SeLinux, role),
                FIELD("type", parse_string, SeLinux, type),
                FIELD("level", parse_string, SeLinux, level),
                {},
        };

        ((SeLinux *) target)->set = true;
        schema_decode(decoder, fields, value, target);
}

/* MountOption speeds up relabelling for some kinds of volume. keelet mounts none of those, so the value is
 * only validated. */
static void parse_relabel_policy(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        bool by_mount_option = false;

        parse_choice(decoder, field, value, &by_mount_option);
}

static void parse_sysctl(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("name", parse_sysctl_name, StringPair, key),
                FIELD("value", parse_text, StringPair, value),
                {},
        };

        ((StringPair *) target)->value = "";
        schema_decode(decoder, fields, value, target);
}

static const Field capabilities_fields[] = {
        FIELD_ARRAY("add", ContainerSpec, add_capabilities, parse_text),
        FIELD_ARRAY("drop", ContainerSpec, drop_capabilities, parse_text),
        {},
};

const Field container_security_fields[] = {
        FIELD("runAsUser", parse_optional_int, ContainerSpec, security.run_as_user, ID_RANGE),
        FIELD("runAsGroup", parse_optional_int, ContainerSpec, security.run_as_group, ID_RANGE),
        FIELD("runAsNonRoot", parse_optional_bool, ContainerSpec, security.run_as_non_root),
        FIELD("seccompProfile", parse_profile, ContainerSpec, security.seccomp),
        FIELD("appArmorProfile", parse_profile, ContainerSpec, security.apparmor),
        FIELD("seLinuxOptions", parse_selinux, ContainerSpec, security.selinux),
        FIELD("allowPrivilegeEscalation", parse_optional_bool, ContainerSpec, allow_privilege_escalation),
        FIELD("privileged", parse_bool, ContainerSpec, privileged),
        FIELD("readOnlyRootFilesystem", parse_bool, ContainerSpec, read_only_root),
        FIELD("procMount", parse_choice, ContainerSpec, unmasked_proc, .detail = proc_mount_names),
        FIELD_INLINE("capabilities", capabilities_fields),
        FIELD_IGNORED("windowsOptions"),
        {},
};

const Field pod_security_fields[] = {
        FIELD("runAsUser", parse_optional_int, PodSpec, security.run_as_user, ID_RANGE),
        FIELD("runAsGroup", parse_optional_int, PodSpec, security.run_as_group, ID_RANGE),
        FIELD("runAsNonRoot", parse_optional_bool, PodSpec, security.run_as_non_root),
        FIELD("seccompProfile", parse_profile, PodSpec, security.seccomp),
        FIELD("appArmorProfile", parse_profile, PodSpec, security.apparmor),
        FIELD("seLinuxOptions", parse_selinux, PodSpec, security.selinux),
        { .name = "seLinuxChangePolicy", .parse = parse_relabel_policy, .detail = relabel_policy_names },
        FIELD_ARRAY("supplementalGroups", PodSpec, supplemental_groups, parse_int, ID_RANGE),
        FIELD("supplementalGroupsPolicy", parse_choice, PodSpec, strict_groups,
              .detail = groups_policy_names),
        FIELD("fsGroup", parse_optional_int, PodSpec, fs_group, ID_RANGE),
        FIELD("fsGroupChangePolicy", parse_choice, PodSpec, fs_group_on_root_mismatch,
              .detail = ownership_policy_names),
        FIELD_ARRAY("sysctls", PodSpec, sysctls, parse_sysctl),
        FIELD_IGNORED("windowsOptions"),
        {},
};

/* Parses an AppArmor annotation's value. The type is PROFILE_UNSET if the value is not valid. */
static Profile annotated_profile(const char *value) {
        const char *name = startswith(value, "localhost/");

        if (!isempty(name))
                return (Profile){ PROFILE_LOCALHOST, name };
        return (Profile){ .type = streq(value, "runtime/default") ? PROFILE_RUNTIME_DEFAULT
                                  : streq(value, "unconfined")    ? PROFILE_UNCONFINED
                                                                  : PROFILE_UNSET };
}

void pod_default_security(PodSpec *spec) {
        FOREACH_ITEM(container, spec->all_containers) {
                const char *value = string_map_get(&spec->metadata.annotations,
                                                   AT(APPARMOR_ANNOTATION "%s", strempty(container->name)));

                if (value && container->security.apparmor.type == PROFILE_UNSET)
                        container->security.apparmor = annotated_profile(value);
        }
}

static void validate_annotation(const PodSpec *spec, const StringPair *annotation, Problems *problems) {
        const char *name = startswith(annotation->key, APPARMOR_ANNOTATION);
        const ContainerSpec *container = pod_spec_find_container(spec, name);
        FieldPath path = field_path("metadata.annotations.%s", annotation->key);
        Profile profile = annotated_profile(annotation->value);

        if (!container)
                problem_error(problems, path.text, "no container is named \"%s\"; correct the name", name);
        else if (profile.type == PROFILE_UNSET && !isempty(annotation->value))
                problem_error(problems, path.text,
                              "\"%s\" is not valid; use runtime/default, unconfined or localhost/PROFILE",
                              annotation->value);
        /* An API server checks this only in a new pod. */
        else if (!spec->assigned &&
                 (profile.type != container->security.apparmor.type ||
                  !streq(profile.localhost_profile, container->security.apparmor.localhost_profile)))
                problem_error(problems, path.text, "differs from the container's appArmorProfile; keep one");
}

static bool is_apparmor_name(const char *name) {
        return strlen(name) < PATH_MAX && !isspace((unsigned char) name[0]) &&
               !isspace((unsigned char) name[strlen(name) - 1]);
}

static void validate_profile(const Profile *profile, bool (*is_valid)(const char *), const char *advice,
                             const char *owner, Problems *problems) {
        const char *name = profile->localhost_profile;

        if (profile->type != PROFILE_LOCALHOST && name)
                problem_error(problems, AT("%s.localhostProfile", owner),
                              "only valid with \"type: Localhost\"");
        if (profile->type == PROFILE_LOCALHOST && (!name || !is_valid(name)))
                problem_error(problems, AT("%s.localhostProfile", owner), "%s", advice);
}

static void validate_profiles(const SharedSecurity *security, const char *owner, Problems *problems) {
        validate_profile(&security->seccomp, path_descends, "write a relative path without \"..\"",
                         AT("%s.seccompProfile", owner), problems);
        validate_profile(&security->apparmor, is_apparmor_name,
                         "write the name of a loaded profile, with no white space around it",
                         AT("%s.appArmorProfile", owner), problems);
}

static void validate_container(const PodSpec *spec, const ContainerSpec *container, Problems *problems) {
        FieldPath path = field_path("%s.securityContext", pod_container_path(spec, container).text);
        bool forbids_escalation =
                container->allow_privilege_escalation.set && !container->allow_privilege_escalation.value;

        if (forbids_escalation && container->privileged)
                problem_error(problems, path.text,
                              "privileged contradicts \"allowPrivilegeEscalation: false\"; keep one");
        FOREACH_ITEM(capability, container->add_capabilities)
                if (forbids_escalation && streq(*capability, "CAP_SYS_ADMIN"))
                        problem_error(
                                problems, path.text,
                                "CAP_SYS_ADMIN contradicts \"allowPrivilegeEscalation: false\"; keep one");
        if (container->devices.count > 0 && pod_has_user_namespace(spec))
                problem_error(problems, AT("%s.volumeDevices", pod_container_path(spec, container).text),
                              NOT_WITH_USER_NAMESPACE);
        if (container->unmasked_proc && !pod_has_user_namespace(spec))
                problem_error(problems, AT("%s.procMount", path.text),
                              "Unmasked needs \"hostUsers: false\"; add that, or use Default");
        validate_profiles(&container->security, path.text, problems);
}

static void validate_sysctl(const PodSpec *spec, const StringPair *sysctl, Problems *problems) {
        FieldPath path = field_path("spec.securityContext.sysctls[%td].name", sysctl - spec->sysctls.items);

        if (!sysctl->key) {
                problem_error(problems, path.text, "required");
                return;
        }

        /* An API server compares names as they are written, and so lets some repeats pass. */
        for (const StringPair *earlier = spec->sysctls.items; !spec->assigned && earlier < sysctl; earlier++)
                if (streq(earlier->key, sysctl->key)) {
                        problem_error(problems, path.text, "%s is set twice; keep one", sysctl->key);
                        break;
                }
        if (spec->host_network && sysctl_namespace(sysctl->key) == SYSCTL_NETWORK)
                problem_error(problems, path.text, "with hostNetwork, %s is the node's; remove one of them",
                              sysctl->key);
        if (spec->host_ipc && sysctl_namespace(sysctl->key) == SYSCTL_IPC)
                problem_error(problems, path.text, "with hostIPC, %s is the node's; remove one of them",
                              sysctl->key);
}

void pod_validate_security(const PodSpec *spec, Problems *problems) {
        if (pod_has_user_namespace(spec) && (spec->host_network || spec->host_pid || spec->host_ipc))
                problem_error(problems,
                              spec->host_network ? "spec.hostNetwork"
                              : spec->host_pid   ? "spec.hostPID"
                                                 : "spec.hostIPC",
                              NOT_WITH_USER_NAMESPACE);
        validate_profiles(&spec->security, "spec.securityContext", problems);
        FOREACH_ITEM(sysctl, spec->sysctls)
                validate_sysctl(spec, sysctl, problems);
        FOREACH_ITEM(container, spec->all_containers)
                validate_container(spec, container, problems);
        FOREACH_ITEM(annotation, spec->metadata.annotations)
                if (startswith(annotation->key, APPARMOR_ANNOTATION))
                        validate_annotation(spec, annotation, problems);
}
