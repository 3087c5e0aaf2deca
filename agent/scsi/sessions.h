/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's iSCSI sessions, as sysfs shows them. */
#pragma once

#include "api/pod/scsi.h"

typedef struct SessionDisk {
        int64_t lun;
        const char *name; /* in /dev; NULL until the kernel has probed the LUN, or if that is not a disk */
} SessionDisk;

typedef struct Session {
        const char *id, *initiator_name;
        Portal portal; /* the one that it was opened to, which may have redirected it */
        ARRAY(SessionDisk) disks;
} Session;

typedef ARRAY(Session) Sessions;

/* Lists the sessions with a target through an interface. The result is in the arena. */
int sessions_list(Arena *arena, const char *iqn, const char *interface, Sessions *ret, Error *error);

/* NULL if there is none. */
const Session *sessions_find(const Sessions *sessions, const Portal *portal);
const char *session_find_disk(const Session *session, int64_t lun);

/* Has the kernel look for this LUN alone. Any other would become a disk that nobody removes when the target
 * drops it. Blocks. */
int session_scan(const Session *session, int64_t lun, Error *error);

/* IPv6 addresses are compared by value, and names without regard to case. */
bool portals_equal(const Portal *a, const Portal *b);
