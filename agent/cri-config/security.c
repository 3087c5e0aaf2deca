/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri-config/security.h"

#include <glob.h>

#include "base/text.h"
#include "volume/volumes.h"

/* containerd applies only the lists that it is sent, so leaving these out would expose the paths. */
static const char *const masked_paths[] = {
        "/proc/asound",      "/proc/acpi",          "/proc/interrupts", "/proc/kcore",
        "/proc/keys",        "/proc/latency_stats", "/proc/timer_list", "/proc/timer_stats",
        "/proc/sched_debug", "/proc/scsi",          "/sys/firmware",    "/sys/devices/virtual/powercap",
};
#define MASKED_PATHS_OF_CPUS "/sys/devices/system/cpu/cpu[0-9]*/thermal_throttle"
static const char *const read_only_paths[] = { "/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys",
                                               "/proc/sysrq-trigger" };

static Cri__Int64Value *optional_int(Arena *arena, OptionalInt optional) {
        Cri__Int64Value value = CRI__INT64_VALUE__INIT;

        value.value = optional.value;
        return optional.set ? protobuf_copy(arena, &value) : NULL;
}

/* A list of one mapping, which serves for users and for groups. */
static Cri__IDMapping **id_mappings(Arena *arena, IdRange range) {
        Cri__IDMapping mapping = CRI__IDMAPPING__INIT, **list = arena_new(arena, Cri__IDMapping *, 1);

        mapping.host_id = range.first;
        mapping.length = range.count;
        if (list)
                list[0] = protobuf_copy(arena, &mapping);
        return list;
}

void cri_map_mount_ids(Arena *arena, const PodRecord *record, Cri__ContainerConfig *config) {
        Cri__IDMapping **mappings = record->host_ids.count > 0 ? id_mappings(arena, record->host_ids) : NULL;

        for (size_t i = 0; mappings && i < config->n_mounts; i++)
                if (config->mounts[i]) {
                        config->mounts[i]->uid_mappings = config->mounts[i]->gid_mappings = mappings;
                        config->mounts[i]->n_uid_mappings = config->mounts[i]->n_gid_mappings = 1;
                }
}

static Cri__UserNamespace *user_namespace(Arena *arena, IdRange range) {
        Cri__UserNamespace options = CRI__USER_NAMESPACE__INIT;

        options.mode = CRI__NAMESPACE_MODE__POD;
        options.uids = options.gids = id_mappings(arena, range);
        options.n_uids = options.n_gids = 1;
        return protobuf_copy(arena, &options);
}

static Cri__NamespaceOption *namespaces(Arena *arena, const PodRecord *record) {
        Cri__NamespaceOption options = CRI__NAMESPACE_OPTION__INIT;
        const PodSpec *spec = record->spec;

        /* A pending edit pulls its images before it has a range. */
        if (record->host_ids.count > 0)
                options.userns_options = user_namespace(arena, record->host_ids);
        options.network = spec->host_network ? CRI__NAMESPACE_MODE__NODE : CRI__NAMESPACE_MODE__POD;
        options.ipc = spec->host_ipc ? CRI__NAMESPACE_MODE__NODE : CRI__NAMESPACE_MODE__POD;
        options.pid = spec->host_pid                  ? CRI__NAMESPACE_MODE__NODE
                      : spec->share_process_namespace ? CRI__NAMESPACE_MODE__POD
                                                      : CRI__NAMESPACE_MODE__CONTAINER;
        return protobuf_copy(arena, &options);
}

static int64_t *groups(Arena *arena, const PodRecord *record, size_t *ret_count) {
        const PodSpec *spec = record->spec;
        int64_t *ids = arena_new(arena, int64_t, 1 + spec->supplemental_groups.count + spec->volumes.count);

        *ret_count = 0;
        if (!ids)
                return NULL;
        if (spec->fs_group.set)
                ids[(*ret_count)++] = spec->fs_group.value;
        FOREACH_ITEM(id, spec->supplemental_groups)
                ids[(*ret_count)++] = *id;
        FOREACH_ITEM(volume, spec->volumes) {
                OptionalInt group = volume_group(arena, record, volume);

                for (size_t i = 0; i < *ret_count; i++)
                        group.set = group.set && ids[i] != group.value;
                if (group.set)
                        ids[(*ret_count)++] = group.value;
        }
        return ids;
}

static Cri__SELinuxOption *selinux_option(Arena *arena, const SeLinux *selinux) {
        Cri__SELinuxOption option = CRI__SELINUX_OPTION__INIT;

        option.user = protobuf_string(selinux->user);
        option.role = protobuf_string(selinux->role);
        option.type = protobuf_string(selinux->type);
        option.level = protobuf_string(selinux->level);
        return selinux->set ? protobuf_copy(arena, &option) : NULL;
}

static Cri__SupplementalGroupsPolicy groups_policy(const PodSpec *spec) {
        return spec->strict_groups ? CRI__SUPPLEMENTAL_GROUPS_POLICY__Strict
                                   : CRI__SUPPLEMENTAL_GROUPS_POLICY__Merge;
}

Cri__LinuxSandboxSecurityContext *cri_sandbox_security(Arena *arena, const PodRecord *record) {
        const PodSpec *spec = record->spec;
        Cri__LinuxSandboxSecurityContext security = CRI__LINUX_SANDBOX_SECURITY_CONTEXT__INIT;

        security.namespace_options = namespaces(arena, record);
        security.seccomp = protobuf_copy(arena, &(Cri__SecurityProfile) CRI__SECURITY_PROFILE__INIT);
        security.supplemental_groups = groups(arena, record, &security.n_supplemental_groups);
        security.supplemental_groups_policy = groups_policy(spec);
        security.selinux_options = selinux_option(arena, &spec->security.selinux);
        security.run_as_user = optional_int(arena, spec->security.run_as_user);
        if (security.run_as_user) /* CRI allows no group without a user */
                security.run_as_group = optional_int(arena, spec->security.run_as_group);

        FOREACH_ITEM(container, spec->all_containers)
                security.privileged = security.privileged || container->privileged;
        return protobuf_copy(arena, &security);
}

static SharedSecurity effective_security(const SharedSecurity *pod, const SharedSecurity *own) {
        return (SharedSecurity){
                .run_as_user = own->run_as_user.set ? own->run_as_user : pod->run_as_user,
                .run_as_group = own->run_as_group.set ? own->run_as_group : pod->run_as_group,
                .run_as_non_root = own->run_as_non_root.set ? own->run_as_non_root : pod->run_as_non_root,
                .seccomp = own->seccomp.type != PROFILE_UNSET ? own->seccomp : pod->seccomp,
                .apparmor = own->apparmor.type != PROFILE_UNSET ? own->apparmor : pod->apparmor,
                .selinux = own->selinux.set ? own->selinux : pod->selinux,
        };
}

static Cri__SecurityProfile *seccomp_profile(Arena *arena, const Profile *seccomp, const Config *config) {
        Cri__SecurityProfile profile = CRI__SECURITY_PROFILE__INIT;

        if (seccomp->type == PROFILE_LOCALHOST) {
                profile.profile_type = CRI__PROFILE_TYPE__Localhost;
                profile.localhost_ref =
                        arena_printf(arena, "%s/seccomp/%s", config->root_dir, seccomp->localhost_profile);
        } else if (seccomp->type == PROFILE_UNCONFINED ||
                   (seccomp->type == PROFILE_UNSET && !config->seccomp_default))
                profile.profile_type = CRI__PROFILE_TYPE__Unconfined;
        return protobuf_copy(arena, &profile);
}

/* Sets both the profile and the deprecated apparmor_profile, which is all that older runtimes read. With
 * neither, the runtime applies its default if the host has AppArmor. */
static void add_apparmor(Arena *arena, const Profile *apparmor,
                         Cri__LinuxContainerSecurityContext *security) {
        Cri__SecurityProfile profile = CRI__SECURITY_PROFILE__INIT;

        switch (apparmor->type) {
        case PROFILE_UNSET:
                return;
        case PROFILE_RUNTIME_DEFAULT:
                security->apparmor_profile = protobuf_string("runtime/default");
                break;
        case PROFILE_UNCONFINED:
                profile.profile_type = CRI__PROFILE_TYPE__Unconfined;
                security->apparmor_profile = protobuf_string("unconfined");
                break;
        case PROFILE_LOCALHOST:
                profile.profile_type = CRI__PROFILE_TYPE__Localhost;
                profile.localhost_ref = protobuf_string(apparmor->localhost_profile);
                security->apparmor_profile =
                        arena_printf(arena, "localhost/%s", apparmor->localhost_profile);
        }
        security->apparmor = protobuf_copy(arena, &profile);
}

/* An ephemeral container joins its target's PID namespace, unless the pod or the host shares one anyway. */
static int join_target(const ContainerRequest *request, Cri__NamespaceOption *options, Error *error) {
        const char *name = request->container->spec->target_name;

        if (!name || !options || options->pid != CRI__NAMESPACE_MODE__CONTAINER)
                return 0;

        FOREACH_ITEM(target, request->pod->state->containers)
                if (streq(target->spec->name, name) && target->current.id) {
                        options->pid = CRI__NAMESPACE_MODE__TARGET;
                        options->target_id = target->current.id;
                        return 0;
                }
        return error_set(error, -ENOENT, "its target, container \"%s\", has not been started", name);
}

static Cri__Capability *capabilities(Arena *arena, const ContainerSpec *spec) {
        Cri__Capability changes = CRI__CAPABILITY__INIT;

        changes.add_capabilities = (char **) spec->add_capabilities.items;
        changes.n_add_capabilities = spec->add_capabilities.count;
        changes.drop_capabilities = (char **) spec->drop_capabilities.items;
        changes.n_drop_capabilities = spec->drop_capabilities.count;
        return protobuf_copy(arena, &changes);
}

static void add_protected_paths(Arena *arena, Cri__LinuxContainerSecurityContext *security) {
        _cleanup_(globfree) glob_t of_cpus = {};

        if (glob(MASKED_PATHS_OF_CPUS, 0, NULL, &of_cpus) == GLOB_NOSPACE)
                arena->exhausted = true;

        security->readonly_paths = (char **) read_only_paths;
        security->n_readonly_paths = ELEMENTSOF(read_only_paths);
        security->masked_paths = arena_new(arena, char *, ELEMENTSOF(masked_paths) + of_cpus.gl_pathc);
        if (!security->masked_paths)
                return;

        for (size_t i = 0; i < ELEMENTSOF(masked_paths); i++)
                security->masked_paths[security->n_masked_paths++] = protobuf_string(masked_paths[i]);
        for (size_t i = 0; i < of_cpus.gl_pathc; i++)
                security->masked_paths[security->n_masked_paths++] =
                        arena_strdup(arena, of_cpus.gl_pathv[i]);
}

int cri_container_security(Arena *arena, const ContainerRequest *request,
                           Cri__LinuxContainerSecurityContext **ret, Error *error) {
        Cri__LinuxContainerSecurityContext security = CRI__LINUX_CONTAINER_SECURITY_CONTEXT__INIT;
        const PodSpec *pod = request->pod->record->spec;
        const ContainerSpec *spec = request->container->spec;
        const SharedSecurity shared = effective_security(&pod->security, &spec->security);
        OptionalInt user = shared.run_as_user.set ? shared.run_as_user : request->image->user_id;
        const char *user_name = user.set ? NULL : request->image->user_name;

        if (shared.run_as_non_root.value && user_name)
                return error_set(
                        error, -EPERM,
                        "runAsNonRoot is set, and the image's user \"%s\" is a name that could be root; set runAsUser",
                        user_name);
        if (shared.run_as_non_root.value && user.value == 0)
                return error_set(
                        error, -EPERM,
                        "runAsNonRoot is set, and the container would run as root; set runAsUser to another user");

        user.set = !user_name;
        security.supplemental_groups_policy = groups_policy(pod);
        security.selinux_options = selinux_option(arena, &shared.selinux);
        add_apparmor(arena, &shared.apparmor, &security);
        security.run_as_user = optional_int(arena, user);
        security.run_as_username = protobuf_string(user_name);
        security.run_as_group = optional_int(arena, shared.run_as_group);
        security.supplemental_groups = groups(arena, request->pod->record, &security.n_supplemental_groups);

        security.namespace_options = namespaces(arena, request->pod->record);
        security.capabilities = capabilities(arena, spec);
        security.seccomp = seccomp_profile(arena, &shared.seccomp, request->node->config);
        security.privileged = spec->privileged;
        security.readonly_rootfs = spec->read_only_root;
        security.no_new_privs =
                spec->allow_privilege_escalation.set && !spec->allow_privilege_escalation.value;
        if (!spec->unmasked_proc)
                add_protected_paths(arena, &security);

        *ret = protobuf_copy(arena, &security);
        return join_target(request, security.namespace_options, error);
}
