/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iSCSI volumes. Those with the same target, portal and interface share a session. */
#include "base/json.h"
#include "base/log.h"
#include "base/work.h"
#include "scsi/command.h"
#include "scsi/disks.h"
#include "scsi/iscsiadm.h"
#include "scsi/names.h"
#include "scsi/transport.h"
#include "volume/mount.h"

/* open-iscsi cuts a longer name short. */
#define INTERFACE_LENGTH_MAX 64U

/* The target portal and then the others, each once and with its port. */
static StringList all_portals(Arena *arena, const ScsiSource *source) {
        StringList portals = {};

        string_list_append(arena, &portals, iscsi_portal_with_port(arena, source->target_portal));
        FOREACH_ITEM(written, source->portals) {
                const char *portal = iscsi_portal_with_port(arena, *written);

                if (!string_list_has(&portals, portal))
                        string_list_append(arena, &portals, portal);
        }
        return portals;
}

static int save_data(const ScsiVolume *volume, const ScsiSource *source, const char *name,
                     const char *interface, const StringList *portals, Error *error) {
        const FilePath path = file_path("%s/" ISCSI_DATA_FILE, volume->directory);
        _cleanup_json_ json_t *list = json_array(), *data = NULL;
        _cleanup_free_ char *text = NULL;
        int r = parent_make(path.text, error);

        if (r < 0)
                return r;

        FOREACH_ITEM(portal, *portals)
                json_append(&list, json_string(*portal));
        data = json_pack("{s:s, s:O, s:s, s:s, s:s, s:s, s:s}", "VolName", name, "Portals", list, "Iqn",
                         source->iqn, "Lun", AT("%i", (int) source->lun.value), "InitIface",
                         source->interface, "Iface", interface, "InitiatorName",
                         strempty(source->initiator_name));
        text = json_dumps(data, JSON_COMPACT);
        r = text ? file_replace(path.text, text) : -ENOMEM;
        return r < 0 ? error_set(error, r, "cannot write %s: %m", path.text) : 0;
}

static int attach_portal(const ScsiSource *source, const char *interface, const char *text,
                         const DataObject *secret, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        const Session *session;
        Sessions sessions = {};
        Portal portal = {};
        int r = sessions_list(&arena, source->iqn, interface, &sessions, error);

        (void) portal_parse(text, &portal);
        if (r >= 0 && !sessions_find(&sessions, &portal))
                r = iscsi_log_in(source, interface, &portal, secret, error)
                            ?: sessions_list(&arena, source->iqn, interface, &sessions, error);
        if (r < 0)
                return r;

        session = sessions_find(&sessions, &portal);
        if (!session)
                return error_set(error, -ENOTCONN,
                                 "iscsiadm has opened no session; see the journal of iscsid");
        return session_find_disk(session, source->lun.value)
                       ? 0
                       : session_scan(session, source->lun.value, error);
}

/* As with the kubelet, one path is enough. */
static int attach_portals(const ScsiSource *source, const char *interface, const StringList *portals,
                          const DataObject *secret, Error *error) {
        size_t n_failed = 0;
        int result = 0;

        FOREACH_ITEM(portal, *portals) {
                Error cause;
                int r = attach_portal(source, interface, *portal, secret, &cause);

                if (r >= 0)
                        continue;
                result = error_set(error, r, "cannot log in to %s at %s: %s", source->iqn, *portal,
                                   cause.message);
                if (work_is_cancelled())
                        return result;
                n_failed++;
        }
        if (n_failed == portals->count)
                return result;
        if (n_failed > 0)
                log_warning("An iSCSI volume has only %zu of its %zu paths: %s", portals->count - n_failed,
                            portals->count, error->message);
        return 0;
}

/* The kubelet names an interface after the portal and the volume, so two pods can have one interface with
 * different initiators. A target may show each initiator other disks under the same LUNs. */
static int check_initiator(const ScsiSource *source, const char *interface, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        Sessions sessions = {};
        int r = source->initiator_name ? sessions_list(&arena, source->iqn, interface, &sessions, error) : 0;

        FOREACH_ITEM(session, sessions)
                if (strcasecmp(session->initiator_name, source->initiator_name) != 0)
                        return error_set(
                                error, -EEXIST,
                                "the interface %s is logged in as another initiator, %s; give this volume another name",
                                interface, session->initiator_name);
        return r;
}

static int attach(const ScsiVolume *volume, const Storage *storage, const char *name,
                  const DataObject *secret, Error *error) {
        _cleanup_close_ int target_fd = -EBADF, interface_fd = -EBADF;
        _cleanup_(arena_done) Arena arena = {};
        const ScsiSource *source = storage->scsi;
        const char *interface = iscsi_interface(&arena, source, name);
        const StringList portals = all_portals(&arena, source);
        int r = program_find("iscsiadm", &(FilePath){}, error);

        if (r < 0)
                return r;
        if (arena.exhausted)
                return error_set(error, -ENOMEM, "%m");
        if (strlen(interface) > INTERFACE_LENGTH_MAX)
                return error_set(error, -ENAMETOOLONG,
                                 "the interface %s has more than %u characters; shorten the volume's name",
                                 interface, INTERFACE_LENGTH_MAX);

        target_fd = iscsi_lock(ISCSI_LOCK_TARGET, source->iqn, error);
        if (target_fd < 0)
                return target_fd;
        r = check_initiator(source, interface, error)
                    ?: save_data(volume, source, name, interface, &portals, error);

        /* Volumes of two pods may have the same name and portal, and so the same interface. */
        if (r >= 0 && source->initiator_name) {
                interface_fd = iscsi_lock(ISCSI_LOCK_INTERFACE, interface, error);
                r = interface_fd < 0 ? interface_fd : iscsi_interface_create(source, interface, error);
        }
        return r ?: attach_portals(source, interface, &portals, secret, error);
}

static StringList disks_of(Arena *arena, const Sessions *sessions, int64_t lun) {
        StringList disks = {};

        FOREACH_ITEM(session, *sessions)
                if (session_find_disk(session, lun))
                        string_list_append(arena, &disks, session_find_disk(session, lun));
        return disks;
}

/* Leaves out sessions to other portals, where a target of the same name may be another machine. */
static int list_sessions(Arena *arena, const char *iqn, const char *interface, const StringList *portals,
                         Sessions *ret, Error *error) {
        Sessions all = {};
        int r = sessions_list(arena, iqn, interface, &all, error);

        *ret = (Sessions){ all.items };
        FOREACH_ITEM(session, all)
                FOREACH_ITEM(text, *portals) {
                        Portal portal;

                        if (portal_parse(*text, &portal) && portals_equal(&portal, &session->portal)) {
                                ret->items[ret->count++] = *session;
                                break;
                        }
                }
        return r;
}

static int list_disks(Arena *arena, const ScsiVolume *volume, const ScsiSource *source, StringList *ret,
                      Error *error) {
        const StringList portals = all_portals(arena, source);
        ScsiSource named;
        Sessions sessions = {};
        int r;

        if (!scsi_handle_parse(arena, SCSI_ISCSI, volume->handle, &named))
                return error_set(error, -ENOMEM, "%m");
        r = check_initiator(source, named.interface, error)
                    ?: list_sessions(arena, source->iqn, named.interface, &portals, &sessions, error);
        if (r >= 0)
                *ret = disks_of(arena, &sessions, source->lun.value);
        return r;
}

/* Adds the other portals from the data file, if that can be read. Returns whether the volume has an
 * interface of its own. */
static bool load_data(Arena *arena, const ScsiVolume *volume, ScsiSource *source) {
        _cleanup_free_ char *text = NULL;
        _cleanup_json_ json_t *data = NULL;

        if (file_read(FILE_PATH("%s/" ISCSI_DATA_FILE, volume->directory), MIB, &text, NULL) >= 0)
                data = json_loads(text, 0, NULL);
        FOREACH_JSON(portal, json_object_get(data, "Portals"))
                string_list_append(arena, &source->portals, json_string_value(portal));
        return !isempty(json_get_string(data, "InitiatorName")) &&
               streq(source->interface,
                     AT("%s:%s", source->target_portal, strempty(json_get_string(data, "VolName"))));
}

/* A kubelet gives a volume any session with its target, so the other volumes' interfaces do not matter. */
static int find_other_luns(Arena *arena, const ScsiVolume *volume, const char *iqn, Luns *ret,
                           Error *error) {
        const FilePath plugin = file_path("%.*s", (int) (strlen(volume->directory) - strlen(volume->handle)),
                                          volume->directory);
        StringList handles = {};
        int r = scsi_list_handles(arena, SCSI_ISCSI, plugin.text, &handles);

        FOREACH_ITEM(handle, handles) {
                ScsiSource other;

                if (!streq(*handle, volume->handle) &&
                    scsi_handle_parse(arena, SCSI_ISCSI, *handle, &other) && streq(other.iqn, iqn))
                        ret->has[(uint8_t) other.lun.value] = true;
        }
        if (r < 0 || arena->exhausted)
                return error_set(error, r < 0 ? r : -ENOMEM, "cannot list the volumes in %s: %m",
                                 plugin.text);
        return 0;
}

bool iscsi_session_is_needed(const Session *session, const Luns *others) {
        FOREACH_ITEM(disk, session->disks)
                if (disk->name || (disk->lun <= UINT8_MAX && others->has[disk->lun]))
                        return true;
        return false;
}

static int log_out(const ScsiSource *source, const StringList *portals, const Luns *others, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        Sessions sessions = {};
        int r = list_sessions(&arena, source->iqn, source->interface, portals, &sessions, error);

        FOREACH_ITEM(session, sessions)
                if (r >= 0 && !iscsi_session_is_needed(session, others))
                        r = iscsi_log_out(source->iqn, session->id, error);
        FOREACH_ITEM(text, *portals) {
                Portal portal;

                if (r >= 0 && portal_parse(*text, &portal))
                        r = iscsi_node_delete(source->iqn, source->interface, &portal, error);
        }
        return r;
}

static int detach(const ScsiVolume *volume, const ScsiSource *named, Error *error) {
        _cleanup_close_ int target_fd = iscsi_lock(ISCSI_LOCK_TARGET, named->iqn, error),
                            interface_fd = -EBADF;
        _cleanup_(arena_done) Arena arena = {};
        ScsiSource source = *named;
        bool owns_interface = load_data(&arena, volume, &source);
        const StringList portals = all_portals(&arena, &source);
        Sessions sessions = {};
        StringList disks;
        Luns others = {};
        int r;

        if (target_fd < 0)
                return target_fd;
        r = find_other_luns(&arena, volume, source.iqn, &others, error)
                    ?: list_sessions(&arena, source.iqn, source.interface, &portals, &sessions, error);
        if (r < 0)
                return r;

        disks = disks_of(&arena, &sessions, source.lun.value);
        if (!others.has[(uint8_t) source.lun.value])
                r = disks_remove(&disks, error);
        r = r ?: log_out(&source, &portals, &others, error);
        /* A login that was cancelled runs on, and the commands above have waited for it. */
        if (r >= 0 && sessions.count < portals.count)
                r = log_out(&source, &portals, &others, error);
        if (r >= 0 && owns_interface) {
                interface_fd = iscsi_lock(ISCSI_LOCK_INTERFACE, source.interface, error);
                r = interface_fd < 0 ? interface_fd
                                     : iscsi_interface_delete(source.iqn, source.interface, error);
        }

        /* Under the lock, or two volumes that go at once would each leave the session to the other. */
        return r ?: scsi_directory_remove(volume, error);
}

const ScsiTransport iscsi_transport = { attach, list_disks, detach,
                                        "check the lun, and that the target offers it to this initiator" };
