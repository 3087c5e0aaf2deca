/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The identifiers and versions in a Node's status.nodeInfo. */
#pragma once

/* A field is empty if it cannot be read. Without DMI, the system UUID is the machine ID. */
typedef struct Identity {
        char machine_id[40], system_uuid[40], boot_id[40];
        char kernel[72], os_name[128];
} Identity;

Identity identity_read(void);
