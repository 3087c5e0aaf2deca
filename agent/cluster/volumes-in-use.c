/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/volumes-in-use.h"

#include "base/log.h"
#include "scsi/names.h"
#include "volume/csi-paths.h"
#include "volume/directories.h"
#include "volume/mount.h"
#include "volume/volumes.h"

#define SCAN_INTERVAL_USEC (30 * USEC_PER_SEC)

#define PLUGINS_DIR "/plugins/kubernetes.io/"

/* Adds the CSI volume that is described in this directory, which lies outside the volume. False if there is
 * no such description. */
static bool add_described(VolumeScan *scan, const char *directory) {
        _cleanup_json_ json_t *data = NULL;

        return csi_data_read(directory, &data) >= 0 &&
               json_array_append_new(scan->csi_names, json_sprintf(CSI_UNIQUE_NAME_PREFIX "%s^%s",
                                                                   json_get_string(data, "driverName"),
                                                                   json_get_string(data, "volumeHandle"))) >=
                       0;
}

static void add_csi_volume(VolumeScan *scan, const char *directory) {
        if (!add_described(scan, directory))
                scan->unnamed_csi = field_path("%s", directory);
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

/* Returns whether the mount is in the directory of an iSCSI or Fibre Channel volume. */
static bool add_scsi_mount(VolumeScan *scan, const char *path) {
        for (ScsiKind kind = 0; kind < SCSI_KIND_COUNT; kind++) {
                const char *handle = after(path, AT("/plugins/%s/", scsi_plugin_names[kind]));

                if (!handle)
                        continue;
                /* The mount of a raw block volume is named by its pod. */
                json_append(&scan->scsi_mounts,
                            json_text(startswith(handle, SCSI_BLOCK_PREFIX)
                                              ? FILE_PATH("%.*s", (int) (strrchr(path, '/') - path), path)
                                              : path));
                return true;
        }
        return false;
}

/* Looks at mounts under any root directory, since the kubelet may have had another than keelet. */
static void add_mount(VolumeScan *scan, const char *path) {
        const char *target = after(path, "/volumes/" PLUGIN_CSI "/"),
                   *device = after(path, CSI_DEVICES_DIR "/"), *driver = after(path, CSI_PLUGIN_DIR "/");

        if (target)
                add_csi_volume(scan, FILE_PATH("%.*s", length_through(path, target), path));
        else if (device) {
                const char *name = startswith(device, "staging/") ?: startswith(device, "publish/") ?: device;

                add_csi_volume(scan, FILE_PATH("%.*s%.*s" CSI_BLOCK_DATA, (int) (device - path), path,
                                               length_through(name, name), name));
        } else if (driver)
                add_csi_volume(scan,
                               FILE_PATH("%.*s", length_through(path, after(driver, "/") ?: driver), path));
        else if (!add_scsi_mount(scan, path) && strstr(path, PLUGINS_DIR) &&
                 !strstr(path, PLUGINS_DIR "local-volume/"))
                scan->has_others = true;
}

static bool keelet_mounts(const char *plugin) {
        for (const VolumeKind *kind = volume_kinds; kind->ops; kind++)
                if (streq(kind->plugin, plugin))
                        return true;
        return false;
}

static bool is_named_by_mount(const VolumeScan *scan, const VolumeDirectory *volume) {
        FOREACH_JSON(directory, scan->scsi_mounts)
                if (volume->is_device || mount_is_bind_of(json_string_value(directory), volume->path))
                        return true;
        return false;
}

/* A container keeps its own mount of a volume that was unmounted on the host. So a volume also counts for as
 * long as its pod's directory has it. */
static void add_directory(void *userdata, const VolumeDirectory *volume) {
        VolumeScan *scan = userdata;

        if (TEXT_IN(volume->plugin, PLUGIN_ISCSI, PLUGIN_FC))
                scan->has_unnamed_scsi = scan->has_unnamed_scsi || !is_named_by_mount(scan, volume);
        else if (!streq(volume->plugin, PLUGIN_CSI))
                scan->has_others = scan->has_others || !keelet_mounts(volume->plugin);
        else /* A kubelet creates the directory before the data file, so one without it need not have a
                volume. */
                (void) add_described(scan, volume->is_device
                                                   ? FILE_PATH("%s" CSI_DEVICES_DIR "/%s" CSI_BLOCK_DATA,
                                                               scan->root_dir, volume->name)
                                                   : volume->path);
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
        else if (!isempty(volumes->scan.unnamed_csi.text) && !volumes->has_warned)
                log_warning(
                        "No CSI volume leaves the Node's volumesInUse while the one in %s is mounted, since its data file cannot be read. Unmount it.",
                        volumes->scan.unnamed_csi.text);
        volumes->has_warned = !isempty(volumes->scan.unnamed_csi.text);
        volumes->has_scan = result >= 0;
        volumes->on_scanned(volumes->userdata);
}

static void forget_scan(VolumesInUse *volumes) {
        free(volumes->scan.root_dir);
        json_decref(volumes->scan.csi_names);
        json_decref(volumes->scan.scsi_mounts);
        json_decref(TAKE_PTR(volumes->scanned_for));
        volumes->scan = (VolumeScan){};
        volumes->has_scan = false;
}

void volumes_in_use_observe(VolumesInUse *volumes, const json_t *node) {
        const json_t *listed = json_object_get(json_object_get(node, "status"), "volumesInUse");

        json_replace(&volumes->listed, json_array_size(listed) > 0 ? json_deep_copy(listed) : NULL);
}

/* The listed names that agent/csi does not know. */
static json_t *other_names(const VolumesInUse *volumes) {
        _cleanup_json_ json_t *own = json_array();
        json_t *others = json_array();

        csi_manager_add_volumes_in_use(volumes->csi, volumes->listed, own);
        FOREACH_JSON(name, volumes->listed)
                if (!json_has_string(own, json_string_value(name)))
                        json_append(&others, json_incref(name));
        return others;
}

usec_t volumes_in_use_scan(VolumesInUse *volumes, sd_event *event, const char *root_dir, usec_t now) {
        _cleanup_json_ json_t *others = other_names(volumes);

        if (volumes->work)
                return USEC_INFINITY;
        if (json_array_size(others) == 0) {
                forget_scan(volumes);
                return USEC_INFINITY;
        }

        if (now >= volumes->scan_due || !json_equal(others, volumes->scanned_for)) {
                forget_scan(volumes);
                volumes->scan = (VolumeScan){ strdup(root_dir), json_array(), .scsi_mounts = json_array() };
                volumes->scanned_for = TAKE_PTR(others);
                volumes->scan_due = now + SCAN_INTERVAL_USEC;
                if (volumes->scan.root_dir)
                        (void) work_start(event, scan_node, on_scanned, volumes, &volumes->work);
        }
        return volumes->scan_due;
}

static bool has_scsi_volume(const VolumeScan *scan, ScsiKind kind, const char *name) {
        FOREACH_JSON(directory, scan->scsi_mounts)
                if (scsi_handle_has_unique_name(kind, json_string_value(directory), name))
                        return true;
        return scan->has_unnamed_scsi;
}

static bool may_be_in_use(const VolumesInUse *volumes, const char *name) {
        if (!volumes->has_scan || !json_has_string(volumes->scanned_for, name))
                return true;
        if (startswith(name, CSI_UNIQUE_NAME_PREFIX))
                return !isempty(volumes->scan.unnamed_csi.text) ||
                       json_has_string(volumes->scan.csi_names, name);
        for (ScsiKind kind = 0; kind < SCSI_KIND_COUNT; kind++)
                if (startswith(name, AT("%s/", scsi_plugin_names[kind])))
                        return has_scsi_volume(&volumes->scan, kind, name);
        return volumes->scan.has_others;
}

json_t *volumes_in_use_wanted(const VolumesInUse *volumes) {
        json_t *names = json_array();

        FOREACH_JSON(name, volumes->listed)
                if (may_be_in_use(volumes, strempty(json_string_value(name))))
                        json_append(&names, json_incref(name));
        csi_manager_add_volumes_in_use(volumes->csi, volumes->listed, names);
        return names;
}

bool volumes_in_use_are_listed(const VolumesInUse *volumes, const json_t *names) {
        FOREACH_JSON(name, names)
                if (!json_has_string(volumes->listed, json_string_value(name)))
                        return false;
        return json_array_size(names) == json_array_size(volumes->listed);
}

void volumes_in_use_done(VolumesInUse *volumes) {
        work_free(volumes->work);
        forget_scan(volumes);
        json_decref(volumes->listed);
}
