/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/iscsiadm.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "keelet/control.h"
#include "scsi/chap.h"
#include "scsi/command.h"
#include "scsi/sessions.h"
#include "volume/lock.h"

#define LOCK_FILE KEELET_RUNTIME_DIR "/iscsi.lock"

/* iscsiadm's exit statuses. */
#define SESSION_NOT_FOUND 2
#define SESSION_EXISTS 15
#define NO_OBJECTS_FOUND 21
#define AUTHENTICATION_FAILED 24

#define ISCSIADM(...) ARGUMENTS("iscsiadm", __VA_ARGS__)

int iscsi_lock(IscsiLock type, const char *name, Error *error) {
        int fd = lock_acquire(LOCK_FILE, (uint64_t) type << 32 | text_fnv1a(FNV1A_START, name));

        return fd < 0 ? error_set(error, fd, "cannot lock %s in " LOCK_FILE ": %m", name) : fd;
}

/* ret_text may be NULL. If it is, a command also succeeds when its session or record is there already, or is
 * gone already. */
static int run(const char *iqn, const char *const *arguments, char **ret_text, Error *error) {
        const ScsiCommand command = { iqn, arguments };
        _cleanup_(command_output_done) CommandOutput output = {};
        int r = scsi_command_capture(&command, &output, error);

        if (r < 0)
                return r;
        if (output.status == AUTHENTICATION_FAILED)
                return error_set(
                        error, -EACCES,
                        "the target refused the login; check the CHAP credentials in the Secret, and that it admits this initiator");
        if (output.status != 0 &&
            (ret_text || (output.status != SESSION_EXISTS && output.status != SESSION_NOT_FOUND &&
                          output.status != NO_OBJECTS_FOUND)))
                return scsi_command_failed(&command, &output, error);

        if (ret_text)
                *ret_text = TAKE_PTR(output.text);
        return 0;
}

static void add_setting(Arena *arena, StringList *arguments, const char *name, const char *value) {
        string_list_append(arena, arguments, "-n");
        string_list_append(arena, arguments, name);
        string_list_append(arena, arguments, "-v");
        string_list_append(arena, arguments, value);
}

void iscsi_add_interface_settings(Arena *arena, const char *shown, StringList *arguments) {
        for (char *rest = arena_strdup(arena, shown), *line; (line = strsep(&rest, "\n"));) {
                char *equals = strstr(line, " = ");

                if (!equals || !startswith(line, "iface."))
                        continue;
                *equals = '\0';
                if (!TEXT_IN(line, "iface.iscsi_ifacename", "iface.initiatorname") &&
                    !streq(equals + 3, "<empty>"))
                        add_setting(arena, arguments, line, equals + 3);
        }
}

int iscsi_interface_create(const ScsiSource *source, const char *interface, Error *error) {
        const char *start[] = { "iscsiadm", "-m", "iface", "-I", interface, "-o", "update" };
        StringList update = { start, ELEMENTSOF(start) };
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_free_ char *shown = NULL;
        int r = run(source->iqn, ISCSIADM("-m", "iface", "-I", source->interface, "-o", "show"), &shown,
                    error);

        if (r < 0)
                return r;

        iscsi_add_interface_settings(&arena, shown, &update);
        add_setting(&arena, &update, "iface.initiatorname", source->initiator_name);
        if (arena.exhausted)
                return error_set(error, -ENOMEM, "%m");

        return run(source->iqn, ISCSIADM("-m", "iface", "-I", interface, "-o", "new"), NULL, error)
                       ?: run(source->iqn, update.items, NULL, error);
}

int iscsi_interface_delete(const char *iqn, const char *interface, Error *error) {
        /* For an interface that is missing, "-o delete" fails as it does for a damaged database. */
        if (iscsi_record_find(FILE_PATH("ifaces/%s", interface), &(FilePath){}) < 0)
                return 0;
        return run(iqn, ISCSIADM("-m", "iface", "-I", interface, "-o", "delete"), NULL, error);
}

static FieldPath portal_format(const Portal *portal) {
        return field_path(strchr(portal->host, ':') ? "[%s]:%" PRIi64 : "%s:%" PRIi64, portal->host,
                          portal->port);
}

/* Each line is "PORTAL,TAG IQN". */
bool iscsi_find_discovered(const char *output, const char *iqn, const Portal *portal, Portal *ret,
                           int64_t *ret_tag) {
        for (const char *next = output; *next; next = strchrnul(next, '\n'), next += *next == '\n') {
                FilePath line = file_path("%.*s", (int) strcspn(next, "\n"), next);
                char *rest = line.text;
                const char *address = strsep(&rest, ","), *tag = strsep(&rest, " ");
                Portal found;

                if (streq(rest, iqn) && portal_parse(address, &found) && portals_equal(&found, portal) &&
                    text_to_int64(tag, ret_tag) >= 0) {
                        *ret = found;
                        return true;
                }
        }
        return false;
}

#define DISCOVERY(portal, ...) ISCSIADM("-m", "discoverydb", "-t", "sendtargets", "-p", portal, __VA_ARGS__)

/* Unless it is nonpersistent, discovery replaces the node records of all the portal's targets. */
static int send_targets(const char *iqn, const char *interface, const Portal *portal, char **ret,
                        Error *error) {
        return run(
                iqn,
                DISCOVERY(portal_format(portal).text, "-I", interface, "--discover", "-o", "nonpersistent"),
                ret, error);
}

/* A portal has one discovery record for all volumes, so the credentials stay in it only for this call. The
 * record itself stays, since deleting it would delete the node records that others have discovered
 * with it. */
static int send_targets_with_chap(const char *iqn, const char *interface, const Portal *portal,
                                  const DataObject *secret, char **ret, Error *error) {
        const FilePath name = file_path("send_targets/%s,%" PRIi64 "/st_config", portal->host, portal->port);
        FilePath record;
        off_t size;
        int r = run(iqn, DISCOVERY(portal_format(portal).text, "-o", "new"), NULL, error);

        if (r < 0)
                return r;

        size = iscsi_record_find(name.text, &record);
        r = chap_add_to_record(secret, CHAP_DISCOVERY, name.text, error)
                    ?: send_targets(iqn, interface, portal, ret, error);
        if (size >= 0 && truncate(record.text, size) < 0)
                log_warning_errno(negative_errno(), "Cannot take the CHAP credentials out of %s: %m",
                                  record.text);
        return r;
}

static int discover(const ScsiSource *source, const char *interface, const Portal *portal,
                    const DataObject *secret, char **ret, Error *error) {
        _cleanup_close_ int lock_fd = iscsi_lock(ISCSI_LOCK_PORTAL, portal_format(portal).text, error);

        if (lock_fd < 0)
                return lock_fd;
        return source->chap_discovery
                       ? send_targets_with_chap(source->iqn, interface, portal, secret, ret, error)
                       : send_targets(source->iqn, interface, portal, ret, error);
}

#define NODE(iqn, interface, portal, ...) \
        ISCSIADM("-m", "node", "-T", iqn, "-I", interface, "-p", portal, __VA_ARGS__)

int iscsi_log_in(const ScsiSource *source, const char *interface, const Portal *portal,
                 const DataObject *secret, Error *error) {
        _cleanup_free_ char *targets = NULL;
        const char *iqn = source->iqn;
        FieldPath address;
        Portal found;
        int64_t tag;
        int r = discover(source, interface, portal, secret, &targets, error);

        if (r < 0)
                return r;
        if (!iscsi_find_discovered(strempty(targets), iqn, portal, &found, &tag))
                return error_set(
                        error, -ENOENT,
                        "discovery does not list the target at this address; check the iqn, and write the portal as the target reports it");
        address = field_path("%s,%" PRIi64, portal_format(&found).text, tag);

        /* The node must not wait for the target when it boots, nor see LUNs that are not its own. */
        r = iscsi_node_delete(iqn, interface, &found, error);
        r = r ?: run(iqn, NODE(iqn, interface, address.text, "-o", "new"), NULL, error);
        r = r
                    ?: run(iqn,
                           NODE(iqn, interface, address.text, "-o", "update", "-n", "node.startup", "-v",
                                "manual", "-n", "node.session.scan", "-v", "manual"),
                           NULL, error);
        if (r >= 0 && source->chap_session)
                r = chap_add_to_record(secret, CHAP_SESSION,
                                       FILE_PATH("nodes/%s/%s,%" PRIi64 ",%" PRIi64 "/%s", iqn, found.host,
                                                 found.port, tag, interface),
                                       error);
        return r ?: run(iqn, NODE(iqn, interface, address.text, "--login"), NULL, error);
}

int iscsi_log_out(const char *iqn, const char *session_id, Error *error) {
        return run(iqn, ISCSIADM("-m", "session", "-r", session_id, "--logout"), NULL, error);
}

int iscsi_node_delete(const char *iqn, const char *interface, const Portal *portal, Error *error) {
        return run(iqn, NODE(iqn, interface, portal_format(portal).text, "-o", "delete"), NULL, error);
}
