/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tells this machine and this boot from others. */
#pragma once

/* Each is empty if it cannot be read. Without DMI, the machine ID stands in for the system UUID. */
typedef struct Identity {
        char machine_id[40], system_uuid[40], boot_id[40];
        char kernel[72], os_name[128];
} Identity;

Identity identity_read(void);
