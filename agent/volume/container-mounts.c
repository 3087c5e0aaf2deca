/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/container-mounts.h"

#include "volume/mount.h"
#include "volume/subpath.h"
#include "volume/volumes.h"

typedef struct PlannedMount {
        const char *name;
        const char *subpath; /* NULL for the whole volume */
        VolumeLocation location;
        Cri__Mount cri;
} PlannedMount;

struct MountPlan {
        Arena arena;
        const char *container;
        ARRAY(PlannedMount) mounts;
        ARRAY(Cri__Device) devices;
};

MountPlan *mount_plan_free(MountPlan *plan) {
        if (plan)
                arena_done(&plan->arena);
        return mfree(plan);
}

static bool is_recursive(const PodSpec *spec, const Runtime *runtime, const VolumeMount *mount) {
        return mount->read_only && mount->recursive_read_only != RECURSIVE_DISABLED &&
               runtime_features(runtime, spec->runtime_handler).recursive_read_only;
}

/* Finds a volume that a container uses as a block device, or else as a file system. */
static int locate(MountPlan *plan, const PodRecord *record, const char *name, bool as_device,
                  VolumeLocation *ret, Error *error) {
        const Volume *volume = pod_find_volume(record->spec, name);
        int r;

        if (!volume)
                return error_set(error, -ENOENT, "cannot find volume \"%s\" to mount into container \"%s\"",
                                 name, plan->container);
        r = volume_locate(&plan->arena, record, volume, ret, error);
        if (r >= 0 && ret->storage.is_block != as_device)
                return error_set(error, -EINVAL, "volume %s has volumeMode %s, but is specified in %s", name,
                                 as_device ? "Filesystem" : "Block",
                                 as_device ? "volumeDevices" : "volumeMounts");
        return r;
}

static int plan_device(MountPlan *plan, const PodRecord *record, const VolumeDevice *wanted, Error *error) {
        Cri__Device device = CRI__DEVICE__INIT;
        VolumeLocation location;
        int r = locate(plan, record, wanted->name, /* as_device= */ true, &location, error);

        if (r < 0)
                return r;
        device.container_path = arena_strdup(&plan->arena, wanted->path);
        device.host_path = protobuf_string(location.path);
        device.permissions = protobuf_string(location.read_only ? "r" : "mrw");
        plan->devices.items[plan->devices.count++] = device;
        return plan->arena.exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}

static int plan_mount(MountPlan *plan, const PodRecord *record, const Runtime *runtime,
                      const ContainerSpec *container, const VolumeMount *wanted,
                      const StringMap *environment, Error *error) {
        static const Cri__MountPropagation propagations[] = {
                [PROPAGATION_NONE] = CRI__MOUNT_PROPAGATION__PROPAGATION_PRIVATE,
                [PROPAGATION_HOST_TO_CONTAINER] = CRI__MOUNT_PROPAGATION__PROPAGATION_HOST_TO_CONTAINER,
                [PROPAGATION_BIDIRECTIONAL] = CRI__MOUNT_PROPAGATION__PROPAGATION_BIDIRECTIONAL,
        };
        size_t index = plan->mounts.count++;
        PlannedMount *mount = &plan->mounts.items[index];
        Arena *arena = &plan->arena;
        const char *subpath = NULL;
        VolumeLocation location;
        int r;

        if (wanted->recursive_read_only == RECURSIVE_ENABLED && !is_recursive(record->spec, runtime, wanted))
                return error_set(
                        error, -EOPNOTSUPP,
                        "failed to resolve recursive read-only mode: volume \"%s\" requested recursive read-only mode, but it is not supported by the runtime",
                        wanted->name);
        r = locate(plan, record, wanted->name, /* as_device= */ false, &location, error)
                    ?: subpath_of_mount(arena, wanted, environment, &subpath, error);
        if (r < 0)
                return r;

        *mount = (PlannedMount){
                .name = arena_strdup(arena, wanted->name),
                .subpath = arena_strdup(arena, subpath),
                .location = location,
                .cri = CRI__MOUNT__INIT,
        };
        mount->cri.container_path =
                arena_printf(arena, "%s%s", wanted->path[0] == '/' ? "" : "/", wanted->path);
        mount->cri.host_path =
                subpath ? arena_printf(arena, "%s/volume-subpaths/%s/%s/%zu", record->directory,
                                       location.name, container->name, index)
                        : protobuf_string(location.path);
        mount->cri.readonly = wanted->read_only || location.read_only;
        mount->cri.recursive_read_only = is_recursive(record->spec, runtime, wanted);
        mount->cri.selinux_relabel = location.selinux_relabel && host_has_selinux();
        mount->cri.propagation = propagations[wanted->propagation];
        return arena->exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}

/* The runtime mounts an image volume and its subpath itself, so such a mount has no host path. */
static int plan_image(MountPlan *plan, const PodRecord *record, const Runtime *runtime, const json_t *images,
                      PlannedMount *mount, Error *error) {
        const Volume *volume = pod_find_volume(record->spec, mount->name);
        const char *id = json_get_string(images, mount->name);
        Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;

        if (volume->type != VOLUME_IMAGE)
                return 0;
        if (!runtime_features(runtime, record->spec->runtime_handler).image_volumes)
                return error_set(error, -EOPNOTSUPP,
                                 "volume \"%s\": the runtime does not support image volumes", mount->name);
        if (!id)
                return error_set(error, -ENOENT, "the image of volume \"%s\" has not been pulled",
                                 mount->name);

        image.image = arena_strdup(&plan->arena, id);
        image.user_specified_image = arena_strdup(&plan->arena, volume->image);
        mount->cri.image = protobuf_copy(&plan->arena, &image);
        mount->cri.image_sub_path = protobuf_string(TAKE_PTR(mount->subpath));
        mount->cri.host_path = protobuf_string(NULL);
        mount->cri.recursive_read_only = false;
        return plan->arena.exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}

int mount_plan_new(const PodRecord *record, const Runtime *runtime, const ContainerSpec *container,
                   const StringMap *environment, const json_t *images, MountPlan **ret, Error *error) {
        MountPlan *plan = calloc(1, sizeof(MountPlan));
        int r = 0;

        if (!plan || !(plan->container = arena_strdup(&plan->arena, container->name)) ||
            !(plan->mounts.items = arena_new(&plan->arena, PlannedMount, container->mounts.count)) ||
            !(plan->devices.items = arena_new(&plan->arena, Cri__Device, container->devices.count)))
                r = error_set(error, -ENOMEM, "%m");
        for (size_t i = 0; i < container->mounts.count && r >= 0; i++)
                r = plan_mount(plan, record, runtime, container, &container->mounts.items[i], environment,
                               error)
                            ?: plan_image(plan, record, runtime, images, &plan->mounts.items[i], error);

        for (size_t i = 0; i < container->devices.count && r >= 0; i++)
                r = plan_device(plan, record, &container->devices.items[i], error);

        if (r < 0)
                mount_plan_free(plan);
        else
                *ret = plan;
        return r;
}

int mount_plan_prepare(MountPlan *plan, Error *error) {
        FOREACH_ITEM(mount, plan->mounts) {
                const VolumeLocation *location = &mount->location;
                Error cause;
                int r = location->ops->check ? location->ops->check(location, &cause) : 0;

                if (r < 0)
                        return error_set(error, r, "volume \"%s\": %s", mount->name, cause.message);

                r = mount->subpath
                            ? subpath_bind(location->path, mount->subpath, mount->cri.host_path, &cause)
                            : 0;
                if (r < 0)
                        return error_set(
                                error, r,
                                "failed to prepare subPath for volumeMount \"%s\" of container \"%s\": %s",
                                mount->name, plan->container, cause.message);
        }
        return 0;
}

void mount_plan_to_cri(Arena *arena, const MountPlan *plan, size_t spare, Cri__ContainerConfig *config) {
        config->n_mounts = 0;
        config->mounts = arena_new(arena, Cri__Mount *, plan->mounts.count + spare);
        FOREACH_ITEM(mount, plan->mounts)
                if (config->mounts)
                        config->mounts[config->n_mounts++] = &mount->cri;

        config->n_devices = 0;
        config->devices = arena_new(arena, Cri__Device *, plan->devices.count);
        FOREACH_ITEM(device, plan->devices)
                if (config->devices)
                        config->devices[config->n_devices++] = device;
}

json_t *mounts_status(const PodSpec *spec, const Runtime *runtime, const ContainerSpec *container) {
        json_t *mounts = container->mounts.count > 0 ? json_array() : NULL;

        FOREACH_ITEM(mount, container->mounts) {
                const char *recursion = is_recursive(spec, runtime, mount) ? "Enabled" : "Disabled";

                json_append(&mounts, json_build((JsonMembers){
                                             { "name", json_text(mount->name) },
                                             { "mountPath", json_text(mount->path) },
                                             { "readOnly", mount->read_only ? json_true() : NULL },
                                             { "recursiveReadOnly",
                                               mount->read_only ? json_string(recursion) : NULL },
                                     }));
        }
        return mounts;
}
