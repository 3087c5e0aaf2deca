/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/empty-dir.h"

#include <inttypes.h>
#include <sys/mount.h>

#include "volume/mount.h"
#include "volume/ownership.h"

/* *found is 0 until a page size is found, and -1 once there are several. A wanted size of 0 matches any. */
static void find_page_size(const Resources *resources, int64_t wanted, int64_t *found) {
        FOREACH_ITEM(request, resources->bounds[BOUND_REQUEST]) {
                int64_t bytes = resource_hugepage_bytes(request->name);

                if (bytes > 0 && (wanted == 0 || bytes == wanted))
                        *found = *found == 0 || *found == bytes ? bytes : -1;
        }
}

int empty_dir_page_bytes(const PodSpec *spec, const Volume *volume, int64_t *ret, Error *error) {
        const char *size = startswith(volume->medium, "HugePages-");
        int64_t found = 0;
        Quantity wanted = {};

        if (size ? quantity_parse(size, &wanted) < 0 || wanted.nanos <= 0
                 : !streq(volume->medium, "HugePages"))
                return error_set(error, -EINVAL, "medium %s names no page size; write it like HugePages-2Mi",
                                 volume->medium);

        find_page_size(&spec->resources, quantity_to_units(wanted), &found);
        FOREACH_ITEM(container, spec->containers)
                find_page_size(&container->resources, quantity_to_units(wanted), &found);

        if (found < 0)
                return error_set(
                        error, -EINVAL,
                        "the pod requests huge pages of several sizes; name one in the medium, like HugePages-2Mi");
        if (found == 0)
                return error_set(
                        error, -EINVAL,
                        "its medium is %s, but the pod requests no such pages; add them to its resources",
                        volume->medium);
        *ret = found;
        return 0;
}

static int mount_huge_pages(const PodSpec *spec, const VolumeSetup *setup, Error *error) {
        const char *path = setup->location.path;
        int64_t bytes;
        int r = empty_dir_page_bytes(spec, setup->volume, &bytes, error);

        if (r >= 0 && mount("nodev", path, "hugetlbfs", 0, AT("pagesize=%" PRIi64, bytes)) < 0)
                return error_set(error, negative_errno(), "cannot mount a hugetlbfs on %s: %m", path);
        return r;
}

static int mount_tmpfs(const char *path, int64_t bytes, Error *error) {
        /* Linux has had noswap since 6.4. */
        if (mount("tmpfs", path, "tmpfs", 0, AT("size=%" PRIi64 ",noswap", bytes)) < 0 &&
            mount("tmpfs", path, "tmpfs", 0, AT("size=%" PRIi64, bytes)) < 0)
                return error_set(error, negative_errno(), "cannot mount a tmpfs on %s: %m", path);
        return 0;
}

/* The "ready" file is the kubelet's convention. A kubelet that takes over the node and finds none resets the
 * groups and modes of the volume's files. */
static int create(const PodRecord *record, const VolumeSetup *setup, const char *state_directory,
                  bool use_tmpfs, Error *error) {
        const OptionalInt *group = &record->spec->fs_group;
        const FilePath ready = file_path("%s/ready", state_directory);
        const char *path = setup->location.path;
        bool use_huge_pages = setup->volume->type == VOLUME_EMPTY_DIR &&
                              startswith(strempty(setup->volume->medium), "HugePages");
        bool lacks_mount = (use_tmpfs || use_huge_pages) && !mount_exists(path);
        int r;

        if (!lacks_mount && access(ready.text, F_OK) == 0 && access(path, F_OK) == 0)
                return 0;

        (void) unlink(ready.text);
        r = directory_make(path, 0777);
        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", path);
        if (lacks_mount)
                r = use_huge_pages ? mount_huge_pages(record->spec, setup, error)
                                   : mount_tmpfs(path, setup->tmpfs_bytes, error);
        if (r < 0)
                return r;

        r = group->set ? ownership_set_directory(path, (gid_t) group->value) : 0;
        if (r < 0)
                return error_set(error, r, "cannot give %s to the fsGroup: %m", path);

        /* A full disk must not keep the pod from starting. */
        if (directory_make(state_directory, 0750) >= 0)
                (void) file_create(ready.text, "", 0, 0644, /* durable= */ false);
        return 0;
}

static int set_up(const PodRecord *record, const VolumeSetup *setup, Error *error) {
        return create(record, setup, setup->location.state_directory, volume_is_in_memory(setup->volume),
                      error);
}

/* As with the kubelet, only a configMap volume is on the disk. */
static int set_up_projected(const PodRecord *record, const VolumeSetup *setup, Error *error) {
        return create(record, setup,
                      FILE_PATH("%s/plugins/" PLUGIN_EMPTY_DIR "/wrapped_%s", record->directory,
                                setup->volume->name),
                      /* use_tmpfs= */ setup->volume->type != VOLUME_CONFIG_MAP, error);
}

/* Unmounts the volume's subpaths and then the volume. Does nothing for one that is on the disk. */
static int tear_down(const char *path, Error *error) {
        const char *name = strrchr(path, '/') + 1;

        if (!mount_exists(path))
                return 0;
        return unmount_at_depth(FILE_PATH("%.*s../../volume-subpaths/%s", (int) (name - path), path, name),
                                2, mount_detach, error)
                       ?: mount_detach(path, error);
}

const VolumeOps empty_dir_ops = { .selinux_relabel = true, .set_up = set_up, .tear_down = tear_down };
const VolumeOps projected_ops = {
        .read_only = true, .selinux_relabel = true, .set_up = set_up_projected, .tear_down = tear_down
};
