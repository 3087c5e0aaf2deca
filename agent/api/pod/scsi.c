/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/scsi.h"

#include <limits.h>

#include "api/metadata.h"
#include "base/text.h"

#define LUN_MAX 255
/* open-iscsi's limits. */
#define INTERFACE_LENGTH_MAX 64U
#define ISCSI_NAME_LENGTH_MAX 223U

const char *const scsi_kind_names[] = { "iscsi", "fc", NULL };

static const Field secret_fields[] = {
        FIELD("name", parse_string, ScsiSource, secret_name),
        {},
};

const Field iscsi_fields[] = {
        FIELD("targetPortal", parse_string, ScsiSource, target_portal),
        FIELD_ARRAY("portals", ScsiSource, portals, parse_text),
        FIELD("iqn", parse_string, ScsiSource, iqn),
        FIELD("lun", parse_optional_int, ScsiSource, lun, .min = 0, .max = LUN_MAX),
        FIELD("iscsiInterface", parse_string, ScsiSource, interface),
        FIELD("initiatorName", parse_text, ScsiSource, initiator_name),
        FIELD("chapAuthDiscovery", parse_bool, ScsiSource, chap_discovery),
        FIELD("chapAuthSession", parse_bool, ScsiSource, chap_session),
        FIELD_INLINE("secretRef", secret_fields),
        FIELD("fsType", parse_string, ScsiSource, fs_type),
        FIELD("readOnly", parse_bool, ScsiSource, read_only),
        {},
};

const Field fc_fields[] = {
        FIELD_ARRAY("targetWWNs", ScsiSource, target_wwns, parse_text),
        FIELD("lun", parse_optional_int, ScsiSource, lun, .min = INT32_MIN, .max = INT32_MAX),
        FIELD_ARRAY("wwids", ScsiSource, wwids, parse_text),
        FIELD("fsType", parse_string, ScsiSource, fs_type),
        FIELD("readOnly", parse_bool, ScsiSource, read_only),
        {},
};

ScsiSource *scsi_source_decode(Decoder *decoder, ScsiKind kind, const json_t *value) {
        ScsiSource *source = arena_new(decoder->arena, ScsiSource, 1);

        if (!source)
                return NULL;

        schema_decode(decoder, kind == SCSI_ISCSI ? iscsi_fields : fc_fields, value, source);
        source->kind = kind;
        source->fs_type = source->fs_type ?: "ext4";
        if (kind == SCSI_ISCSI) {
                source->interface = source->interface ?: "default";
                source->has_secret_ref = json_is_object(json_object_get(value, "secretRef"));
        }
        return source;
}

static StringList copy_list(Arena *arena, const StringList *list) {
        StringList copy = { arena_new(arena, const char *, list->count) };

        FOREACH_ITEM(text, *list)
                if (copy.items)
                        copy.items[copy.count++] = arena_strdup(arena, *text);
        return copy;
}

ScsiSource *scsi_source_copy(Arena *arena, const ScsiSource *source) {
        ScsiSource *copy = arena_new(arena, ScsiSource, 1);

        if (!copy)
                return NULL;

        *copy = *source;
        copy->fs_type = arena_strdup(arena, source->fs_type);
        copy->target_portal = arena_strdup(arena, source->target_portal);
        copy->iqn = arena_strdup(arena, source->iqn);
        copy->interface = arena_strdup(arena, source->interface);
        copy->initiator_name = arena_strdup(arena, source->initiator_name);
        copy->secret_name = arena_strdup(arena, source->secret_name);
        copy->portals = copy_list(arena, &source->portals);
        copy->target_wwns = copy_list(arena, &source->target_wwns);
        copy->wwids = copy_list(arena, &source->wwids);
        return arena->exhausted ? NULL : copy;
}

static bool consists_of(const char *text, const char *characters) {
        return !isempty(text) && text[strspn(text, characters)] == '\0';
}

/* Whether the text is "YYYY-MM.DOMAIN:NAME". */
static bool is_rest_of_iqn(const char *text) {
        const char *domain, *colon;

        if (strspn(text, DIGITS) != 4 || text[4] != '-' || strspn(text + 5, DIGITS) != 2 || text[7] != '.')
                return false;
        domain = text + 8;
        colon = domain + strspn(domain, ALPHANUMERICS "-.");
        return colon > domain && colon[0] == ':' && colon[1] != '\0' && !strpbrk(colon, ",;*&$| \t\n\f\r");
}

/* As leniently as the API server, which allows any character after "eui" and "naa", and any text between the
 * "iqn" at the start and a whole IQN. */
static bool is_iscsi_name(const char *name) {
        if (startswith(name, "eui") || startswith(name, "naa"))
                return strlen(name) == (name[0] == 'e' ? 4 + 16 : 4 + 32) &&
                       consists_of(name + 4, ALPHANUMERICS);

        for (const char *at = name; startswith(name, "iqn") && (at = strstr(at, "iqn.")); at++)
                if (is_rest_of_iqn(at + strlen("iqn.")))
                        return true;
        return false;
}

static void validate_iscsi_name(const char *name, const char *path, Problems *problems) {
        if (!is_iscsi_name(name))
                problem_error(
                        problems, path,
                        "\"%s\" is not valid; write a name such as iqn.2001-04.com.example:disks, or one that starts with eui. or naa.",
                        name);
}

static void validate_iscsi(const ScsiSource *source, const char *volume_name, const char *path,
                           Problems *problems) {
        if (!source->target_portal)
                problem_error(problems, AT("%s.targetPortal", path),
                              "required; write ADDRESS or ADDRESS:PORT");
        else if (source->initiator_name &&
                 strlen(strempty(volume_name)) + 1 + strlen(source->target_portal) > INTERFACE_LENGTH_MAX)
                problem_error(
                        problems, AT("%s.targetPortal", path),
                        "with an initiatorName, this and the volume's name may have %u characters together; shorten the name",
                        INTERFACE_LENGTH_MAX - 1);

        if (!source->iqn)
                problem_error(problems, AT("%s.iqn", path), "required; write the target's name");
        else
                validate_iscsi_name(source->iqn, AT("%s.iqn", path), problems);
        if (source->initiator_name)
                validate_iscsi_name(source->initiator_name, AT("%s.initiatorName", path), problems);

        if (scsi_source_has_chap(source) && !source->has_secret_ref)
                problem_error(problems, AT("%s.secretRef", path), "required for CHAP; name a Secret");
}

static bool has_valid_lun(const ScsiSource *source) {
        return source->lun.set && source->lun.value >= 0 && source->lun.value <= LUN_MAX;
}

static void validate_fc(const ScsiSource *source, const char *path, Problems *problems) {
        if ((source->target_wwns.count > 0) == (source->wwids.count > 0))
                problem_error(problems, AT("%s.targetWWNs", path), "write either targetWWNs or wwids");
        else if (source->target_wwns.count > 0 && !has_valid_lun(source))
                problem_error(problems, AT("%s.lun", path), "targetWWNs needs a lun from 0 to %i", LUN_MAX);
}

bool scsi_source_validate(const ScsiSource *source, const char *volume_name, const char *path,
                          Problems *problems) {
        size_t before = problems->seen[SEVERITY_ERROR];

        if (source->kind == SCSI_ISCSI)
                validate_iscsi(source, volume_name, path, problems);
        else
                validate_fc(source, path, problems);
        return problems->seen[SEVERITY_ERROR] == before;
}

bool portal_parse(const char *text, Portal *ret) {
        bool is_ipv6 = text[0] == '[';
        const char *host = text + is_ipv6;
        size_t length = strspn(host, is_ipv6 ? DIGITS "abcdefABCDEF:." : ALPHANUMERICS ".-_");
        const char *rest = host + length;
        Portal portal = { .port = ISCSI_DEFAULT_PORT };

        if (length == 0 || strchr(".-", host[0]) || TEXT_FORMAT(portal.host, "%.*s", (int) length, host) < 0)
                return false;
        if (is_ipv6 && (*rest++ != ']' || !text_is_ip_address(portal.host)))
                return false;
        if (rest[0] != '\0' && (rest[0] != ':' || text_to_int64(rest + 1, &portal.port) < 0 ||
                                portal.port < 1 || portal.port > UINT16_MAX))
                return false;

        *ret = portal;
        return true;
}

static int check_portal(const char *field, const char *text, Error *error) {
        if (!portal_parse(strempty(text), &(Portal){}))
                return error_set(
                        error, -EINVAL,
                        "%s: keelet cannot connect to \"%s\"; write ADDRESS or ADDRESS:PORT, with an IPv6 address in brackets",
                        field, strempty(text));
        return 0;
}

/* The text must not be a path, a hidden file or an option. */
static int check_name(const char *field, const char *text, size_t length_max, const char *forbidden,
                      Error *error) {
        bool is_safe = !isempty(text) && strlen(text) <= length_max && !strchr(".-", text[0]) &&
                       !strpbrk(text, forbidden);

        for (const char *c = text; is_safe && *c; c++)
                is_safe = (unsigned char) *c >= ' ' && *c != '/';
        if (!is_safe)
                return error_set(error, -EINVAL,
                                 "%s: keelet cannot make a file's name of \"%s\"; correct it", field,
                                 strempty(text));
        return 0;
}

static int check_iscsi(const ScsiSource *source, Error *error) {
        int r = check_portal("targetPortal", source->target_portal, error);

        FOREACH_ITEM(portal, source->portals)
                r = r ?: check_portal("portals", *portal, error);
        r = r ?: check_name("iqn", source->iqn, ISCSI_NAME_LENGTH_MAX, " ,", error);
        r = r ?: check_name("iscsiInterface", source->interface, INTERFACE_LENGTH_MAX, " ,", error);
        if (r >= 0 && source->initiator_name)
                r = check_name("initiatorName", source->initiator_name, ISCSI_NAME_LENGTH_MAX, " ", error);
        if (r < 0)
                return r;

        if (!is_iscsi_name(source->iqn))
                return error_set(error, -EINVAL, "iqn: \"%s\" is not an iSCSI name; correct it",
                                 source->iqn);
        if (source->secret_name && !name_is_dns_subdomain(source->secret_name))
                return error_set(error, -EINVAL,
                                 "secretRef.name: no Secret can be named \"%s\"; " SUBDOMAIN_ADVICE,
                                 source->secret_name);
        return 0;
}

static int check_fc(const ScsiSource *source, Error *error) {
        int r = 0;

        if (source->target_wwns.count > 0 ? !has_valid_lun(source) : source->wwids.count == 0)
                return error_set(error, -EINVAL, "targetWWNs: write either targetWWNs and lun, or wwids");

        FOREACH_ITEM(wwn, source->target_wwns)
                r = r ?: check_name("targetWWNs", *wwn, NAME_MAX, " -", error);
        FOREACH_ITEM(wwid, source->wwids) {
                r = r ?: check_name("wwids", *wwid, NAME_MAX, "", error);
                /* The directory of this name has all the raw block volumes. */
                if (streq(*wwid, "volumeDevices"))
                        r = error_set(error, -EINVAL, "wwids: no disk has the id \"%s\"; correct it", *wwid);
        }
        return r;
}

int scsi_source_check(const ScsiSource *source, Error *error) {
        /* A dot or a comma would have mount(8) run other programs, or try other types. */
        if (!consists_of(source->fs_type, ALPHANUMERICS "-_") || source->fs_type[0] == '-')
                return error_set(
                        error, -EINVAL,
                        "fsType: \"%s\" is not a type of file system; write one such as ext4 or xfs",
                        source->fs_type);
        return source->kind == SCSI_ISCSI ? check_iscsi(source, error) : check_fc(source, error);
}
