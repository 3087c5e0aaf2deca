/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Formats, checks and mounts the file system on a volume's device. */
#pragma once

#include "api/schema.h"
#include "volume/host-command.h"

typedef struct DeviceMount {
        const char *device, *directory, *fs_type;
        StringList options;
        bool read_only;
} DeviceMount;

typedef enum Preparation {
        PREPARE_NOTHING,
        PREPARE_CHECK,
        PREPARE_FORMAT,
} Preparation;

/* Decides from blkid's answer what must happen before the device is mounted. Fails if it must not be
 * mounted. A pure function. */
int device_choose_preparation(const DeviceMount *mount, const CommandOutput *blkid, Preparation *ret,
                              Error *error);

/* The rest block. After -ECANCELED, -ETIMEDOUT or -EBUSY, a program may still be at work on the device. */

int device_mount(const DeviceMount *mount, Error *error);
/* Waits until the file system has written its data. */
int device_unmount(const char *directory, Error *error);
