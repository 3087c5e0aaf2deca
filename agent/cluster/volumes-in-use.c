/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/volumes-in-use.h"

#include "base/log.h"
#include "volume/directories.h"
#include "volume/mount.h"
#include "volume/volumes.h"

#define SCAN_INTERVAL_USEC (30 * USEC_PER_SEC)

#define CSI_NAME_PREFIX "kubernetes.io/csi/"
#define CSI_POD_DIR "kubernetes.io~csi"
#define PLUGINS_DIR "/plugins/kubernetes.io/"
#define CSI_DEVICES_DIR PLUGINS_DIR "csi/volumeDevices/"

/* Adds the CSI volume that the kubelet described in this directory, which lies outside the volume. */
static void add_csi_volume(VolumeScan *scan, const char *directory) {
        _cleanup_free_ char *text = NULL;
        _cleanup_json_ json_t *data =
                file_read(FILE_PATH("%s/vol_data.json", directory), MIB, &text, NULL) >= 0
                        ? json_loads(text, 0, NULL)
                        : NULL;
        const char *driver = json_get_string(data, "driverName"),
                   *handle = json_get_string(data, "volumeHandle");

        if (isempty(driver) || isempty(handle) ||
            json_array_append_new(scan->csi_names, json_sprintf(CSI_NAME_PREFIX "%s^%s", driver, handle)) <
                    0)
                scan->has_unnamed_csi = true;
}

/* The text after the first occurrence of part, or NULL. */
static const char *after(const char *text, const char *part) {
        const char *found = strstr(text, part);

        return found ? found + strlen(part) : NULL;
}

/* The length of the path up to the end of the component that starts at "component". */
static int length_through(const char *path, const char *component) {
        return (int) (strchrnul(component, '/') - path);
}

/* Looks at mounts under any root directory, since the kubelet may have had another than keelet. */
static void add_mount(VolumeScan *scan, const char *path) {
        const char *target = after(path, "/volumes/" CSI_POD_DIR "/"),
                   *device = after(path, CSI_DEVICES_DIR), *driver = after(path, PLUGINS_DIR "csi/");

        if (target)
                add_csi_volume(scan, FILE_PATH("%.*s", length_through(path, target), path));
        else if (device) {
                const char *name = startswith(device, "staging/") ?: startswith(device, "publish/") ?: device;

                add_csi_volume(scan, FILE_PATH("%.*s%.*s/data", (int) (device - path), path,
                                               length_through(name, name), name));
        } else if (driver)
                add_csi_volume(scan,
                               FILE_PATH("%.*s", length_through(path, after(driver, "/") ?: driver), path));
        else if (strstr(path, PLUGINS_DIR))
                scan->has_others = true;
}

static bool keelet_mounts(const char *plugin) {
        for (const VolumeKind *kind = volume_kinds; kind->ops; kind++)
                if (streq(kind->plugin, plugin))
                        return true;
        return false;
}

/* A container keeps its own mount of a volume that was unmounted on the host. So a volume also counts for as
 * long as its pod's directory has it. */
static void add_directory(void *userdata, const VolumeDirectory *volume) {
        VolumeScan *scan = userdata;

        if (keelet_mounts(volume->plugin))
                return;
        if (!streq(volume->plugin, CSI_POD_DIR))
                scan->has_others = true;
        else if (volume->is_device)
                add_csi_volume(scan,
                               FILE_PATH("%s" CSI_DEVICES_DIR "%s/data", scan->root_dir, volume->name));
        else
                add_csi_volume(scan, volume->path);
}

static int scan_node(void *userdata, Error *error) {
        _cleanup_(mount_table_done) MountTable table = {};
        _cleanup_(names_done) Names uids = {};
        VolumeScan *scan = &((VolumesInUse *) userdata)->scan;
        int r;

        while ((r = mount_table_next(&table)) > 0)
                add_mount(scan, table.entry.mnt_dir);
        if (r < 0)
                return error_set(error, r, "cannot read the mount table: %m");

        r = directory_list(FILE_PATH("%s/pods", scan->root_dir), &uids);
        FOREACH_ITEM(uid, uids)
                r = r ?: volume_directories_visit(scan->root_dir, *uid, add_directory, scan);
        return r < 0 ? error_set(error, r, "cannot list the volumes in %s/pods: %m", scan->root_dir) : 0;
}

static void on_scanned(void *userdata, int result, const Error *error) {
        VolumesInUse *volumes = userdata;

        if (result < 0)
                log_warning("Leaving the Node's volumesInUse as they are: %s.", error->message);
        volumes->has_scan = result >= 0;
        volumes->on_scanned(volumes->userdata);
}

static void forget_scan(VolumesInUse *volumes) {
        free(volumes->scan.root_dir);
        json_decref(volumes->scan.csi_names);
        volumes->scan = (VolumeScan){};
        volumes->has_scan = false;
}

void volumes_in_use_observe(VolumesInUse *volumes, const json_t *node) {
        const json_t *listed = json_object_get(json_object_get(node, "status"), "volumesInUse");

        json_replace(&volumes->listed, json_array_size(listed) > 0 ? json_deep_copy(listed) : NULL);
}

usec_t volumes_in_use_scan(VolumesInUse *volumes, sd_event *event, const char *root_dir, usec_t now) {
        if (volumes->work)
                return USEC_INFINITY;
        if (!volumes->listed) {
                forget_scan(volumes);
                return USEC_INFINITY;
        }

        if (now >= volumes->scan_due) {
                forget_scan(volumes);
                volumes->scan = (VolumeScan){ strdup(root_dir), json_array() };
                volumes->scan_due = now + SCAN_INTERVAL_USEC;
                if (volumes->scan.root_dir)
                        (void) work_start(event, scan_node, on_scanned, volumes, &volumes->work);
        }
        return volumes->scan_due;
}

static bool may_be_in_use(const VolumeScan *scan, const char *name) {
        if (startswith(name, CSI_NAME_PREFIX))
                return scan->has_unnamed_csi || json_has_string(scan->csi_names, name);
        return scan->has_others;
}

json_t *volumes_in_use_remaining(const VolumesInUse *volumes) {
        _cleanup_json_ json_t *remaining = volumes->has_scan ? json_array() : NULL;

        if (!remaining)
                return NULL;
        FOREACH_JSON(name, volumes->listed)
                if (may_be_in_use(&volumes->scan, strempty(json_string_value(name))))
                        json_append(&remaining, json_incref(name));
        return json_array_size(remaining) < json_array_size(volumes->listed) ? TAKE_PTR(remaining) : NULL;
}

void volumes_in_use_done(VolumesInUse *volumes) {
        work_free(volumes->work);
        forget_scan(volumes);
        json_decref(volumes->listed);
}
