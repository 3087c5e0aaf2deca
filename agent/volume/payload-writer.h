/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts a payload into a volume's directory, in the kubelet's layout, which programs watch for updates:
 *
 *   ..2025_01_31_12_00_00.123456789/NAME   a version: all the files
 *   ..data -> ..2025_01_31_12_00_00.123456789
 *   NAME -> ..data/NAME                    for each name at the top of the version
 *
 * One rename of ..data changes every file at once. */
#pragma once

#include "volume/payload.h"

/* How long a replaced version stays. An open() that followed ..data just before the swap, and was preempted
 * there, would otherwise get ENOENT for a name that never went away. */
#define PAYLOAD_GRACE_USEC (50 * USEC_PER_MSEC)

/* Takes sorted files. Returns 1 if it changed something, and 0 if the volume was up to date. Repairs what an
 * interrupted call left. The directory must exist, and have no other writer. Files and directories beside
 * the links stay, because a container may mount another volume there. Sleeps for PAYLOAD_GRACE_USEC when it
 * replaces a version, so run it on a helper thread. */
int payload_write(const char *directory, const Payload *payload, OptionalInt fs_group, Error *error);
