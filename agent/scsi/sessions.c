/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/sessions.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "scsi/command.h"
#include "scsi/disks.h"

#define SESSIONS_DIR "/sys/class/iscsi_session"
#define SESSION_DIR SESSIONS_DIR "/session%s"
#define CONNECTION_DIR "/sys/class/iscsi_connection/connection%s:0"

bool portals_equal(const Portal *a, const Portal *b) {
        struct in6_addr x, y;

        if (a->port != b->port)
                return false;
        if (inet_pton(AF_INET6, a->host, &x) > 0 && inet_pton(AF_INET6, b->host, &y) > 0)
                return IN6_ARE_ADDR_EQUAL(&x, &y);
        return strcasecmp(a->host, b->host) == 0;
}

/* A LUN's directory is TARGET/HOST:CHANNEL:ID:LUN. */
static int read_disks(Arena *arena, const char *target, Session *session) {
        _cleanup_(names_done) Names entries = {};
        int r = directory_list(target, &entries);

        session->disks.items = arena_new(arena, SessionDisk, entries.count);
        FOREACH_ITEM(entry, entries) {
                _cleanup_(names_done) Names names = {};
                const char *colon = strrchr(*entry, ':');

                if (r < 0 || !colon || !session->disks.items)
                        continue;
                r = directory_list(FILE_PATH("%s/%s/block", target, *entry), &names);
                session->disks.items[session->disks.count++] =
                        (SessionDisk){ text_number_after(colon, ":"),
                                       names.count > 0 ? arena_strdup(arena, names.items[0]) : NULL };
        }
        return r;
}

static int read_session(Arena *arena, const char *id, Session *ret) {
        _cleanup_(names_done) Names entries = {};
        int r;

        *ret = (Session){ arena_strdup(arena, id),
                          sysfs_read(arena, FILE_PATH(SESSION_DIR "/initiatorname", id)) };
        if (!ret->id)
                return -ENOMEM;

        (void) TEXT_FORMAT(ret->portal.host, "%s",
                           sysfs_read(arena, FILE_PATH(CONNECTION_DIR "/persistent_address", id)));
        (void) file_read_int64(FILE_PATH(CONNECTION_DIR "/persistent_port", id), &ret->portal.port);

        r = directory_list(FILE_PATH(SESSION_DIR "/device", id), &entries);
        FOREACH_ITEM(entry, entries)
                if (startswith(*entry, "target"))
                        return read_disks(arena, FILE_PATH(SESSION_DIR "/device/%s", id, *entry), ret);
        return r;
}

int sessions_list(Arena *arena, const char *iqn, const char *interface, Sessions *ret, Error *error) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(SESSIONS_DIR, &names);
        Sessions sessions = { arena_new(arena, Session, names.count) };

        FOREACH_ITEM(name, names) {
                const char *id = startswith(*name, "session");

                if (r >= 0 && sessions.items && id &&
                    streq(sysfs_read(arena, FILE_PATH(SESSION_DIR "/targetname", id)), iqn) &&
                    streq(sysfs_read(arena, FILE_PATH(SESSION_DIR "/ifacename", id)), interface))
                        r = read_session(arena, id, &sessions.items[sessions.count++]);
        }
        if (r < 0 || arena->exhausted)
                return error_set(error, r < 0 ? r : -ENOMEM, "cannot read " SESSIONS_DIR ": %m");

        *ret = sessions;
        return 0;
}

const Session *sessions_find(const Sessions *sessions, const Portal *portal) {
        FOREACH_ITEM(session, *sessions)
                if (portals_equal(&session->portal, portal))
                        return session;
        return NULL;
}

const char *session_find_disk(const Session *session, int64_t lun) {
        FOREACH_ITEM(disk, session->disks)
                if (disk->lun == lun)
                        return disk->name;
        return NULL;
}

/* A session's device is in the directory of its SCSI host. */
int session_scan(const Session *session, int64_t lun, Error *error) {
        _cleanup_free_ char *host = realpath(FILE_PATH(SESSION_DIR "/device/..", session->id), NULL);
        int64_t target = 0;

        if (!host)
                return error_set(error, negative_errno(), "cannot scan iSCSI session %s: %m", session->id);

        (void) file_read_int64(FILE_PATH(SESSION_DIR "/target_id", session->id), &target);
        return sysfs_write(host, FILE_PATH("/sys/class/scsi_host%s/scan", strrchr(host, '/')),
                           AT("0 %" PRIi64 " %" PRIi64, target, lun), error);
}
