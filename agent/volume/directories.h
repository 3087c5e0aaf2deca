/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a pod's volumes on the disk, whichever agent made them. */
#pragma once

#include <stdbool.h>

typedef struct VolumeDirectory {
        const char *plugin; /* such as "kubernetes.io~csi" */
        const char *name, *path;
        bool is_device; /* it is under volumeDevices, not volumes */
} VolumeDirectory;

typedef void (*VolumeDirectoryHandler)(void *userdata, const VolumeDirectory *volume);

/* Calls the handler for each ROOT_DIR/pods/UID/{volumes,volumeDevices}/PLUGIN/NAME. It never touches that
 * entry itself, which may be a mount whose server is dead. Goes on after an error, and returns the first. */
int volume_directories_visit(const char *root_dir, const char *uid, VolumeDirectoryHandler handler,
                             void *userdata);
