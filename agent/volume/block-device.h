/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives a pod a raw block device, with the kubelet's files. The pod's directory gets a link to the device.
 * The device is also bind-mounted on a file, which a loop device holds open. So the kernel cannot give the
 * device's number to another disk while a container has it. These block, and each can be repeated. */
#pragma once

#include "base/error.h"

/* The device need not exist yet. */
int block_device_link(const char *device, const char *link, Error *error);

int block_device_hold(const char *device, const char *mount_point, Error *error);
/* Also removes the mount point, and its directory if that is then empty. */
int block_device_release(const char *mount_point, Error *error);
