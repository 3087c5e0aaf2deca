/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/names.h"

#include <inttypes.h>

#include "base/text.h"

#define LUN_SEPARATOR "-lun-"

const char *const scsi_plugin_names[SCSI_KIND_COUNT] = { "kubernetes.io/iscsi", "kubernetes.io/fc" };

static char *join(Arena *arena, const StringList *list, const char *separator) {
        char *text = NULL;

        FOREACH_ITEM(item, *list)
                text = arena_printf(arena, "%s%s%s", strempty(text), text ? separator : "", *item);
        return text;
}

const char *iscsi_portal_with_port(Arena *arena, const char *portal) {
        return strchr(portal, ':') ? portal : arena_printf(arena, "%s:%i", portal, ISCSI_DEFAULT_PORT);
}

const char *iscsi_interface(Arena *arena, const ScsiSource *source, const char *volume_name) {
        if (!source->initiator_name)
                return source->interface;
        return arena_printf(arena, "%s:%s", strempty(iscsi_portal_with_port(arena, source->target_portal)),
                            volume_name);
}

const char *scsi_handle(Arena *arena, const ScsiSource *source, const char *volume_name, bool is_block) {
        const char *prefix = is_block ? SCSI_BLOCK_PREFIX : "";
        char *handle;

        if (source->kind == SCSI_ISCSI)
                handle = arena_printf(arena, "%s" ISCSI_INTERFACE_PREFIX "%s/%s-%s" LUN_SEPARATOR "%" PRIi64,
                                      prefix, strempty(iscsi_interface(arena, source, volume_name)),
                                      strempty(iscsi_portal_with_port(arena, source->target_portal)),
                                      source->iqn, source->lun.value);
        else if (source->target_wwns.count > 0)
                handle = arena_printf(arena, "%s%s" LUN_SEPARATOR "%" PRIi64, prefix,
                                      strempty(join(arena, &source->target_wwns, "-")), source->lun.value);
        else
                handle = arena_printf(arena, "%s%s", prefix, strempty(join(arena, &source->wwids, "-")));
        if (arena->exhausted)
                return NULL;

        for (char *blank = handle; (blank = strchr(blank, ' '));)
                *blank = '_';
        return handle;
}

const char *scsi_unique_name(Arena *arena, const ScsiSource *source) {
        const char *plugin = scsi_plugin_names[source->kind], *name;

        if (source->kind == SCSI_ISCSI)
                name = arena_printf(arena, "%s/%s:%s:%" PRIi64, plugin, source->target_portal, source->iqn,
                                    source->lun.value);
        else if (source->target_wwns.count > 0)
                name = arena_printf(arena, "%s/[%s]:%" PRIi64, plugin,
                                    strempty(join(arena, &source->target_wwns, " ")), source->lun.value);
        else
                name = arena_printf(arena, "%s/[%s]", plugin, strempty(join(arena, &source->wwids, " ")));
        return arena->exhausted ? NULL : name;
}

const char *scsi_base_name(const char *handle) {
        const char *slash = strrchr(handle, '/');

        return slash ? slash + 1 : handle;
}

StringList scsi_split_at_dashes(Arena *arena, const char *text) {
        StringList parts = { arena_new(arena, const char *, strlen(text) + 1) };
        char *rest = arena_strdup(arena, text);

        while (parts.items && rest)
                parts.items[parts.count++] = strsep(&rest, "-");
        return parts;
}

/* Cuts "-lun-LUN" off the end of the name, if it is there. */
static OptionalInt cut_lun(char *name) {
        OptionalInt lun = {};

        for (char *at = name; !lun.set && (at = strstr(at, LUN_SEPARATOR)); at++)
                if (text_to_int64(at + strlen(LUN_SEPARATOR), &lun.value) >= 0) {
                        lun.set = true;
                        *at = '\0';
                }
        return lun;
}

/* Splits "PORTAL-IQN". A portal has a colon, and no dash after that. */
static bool split_target(char *name, ScsiSource *source) {
        char *dash = strchr(strchrnul(name, ':'), '-');

        if (!dash || !source->lun.set)
                return false;
        *dash = '\0';
        source->target_portal = name;
        source->iqn = dash + 1;
        return true;
}

static bool parse_base_name(Arena *arena, ScsiKind kind, const char *handle, ScsiSource *ret) {
        char *name = arena_strdup(arena, scsi_base_name(handle));

        if (!name)
                return false;
        *ret = (ScsiSource){ kind, .lun = cut_lun(name) };
        if (kind == SCSI_ISCSI)
                return split_target(name, ret);

        if (ret->lun.set)
                ret->target_wwns = scsi_split_at_dashes(arena, name);
        else if ((ret->wwids.items = arena_new(arena, const char *, 1)))
                ret->wwids.items[ret->wwids.count++] = name;
        return !arena->exhausted;
}

bool scsi_handle_parse(Arena *arena, ScsiKind kind, const char *handle, ScsiSource *ret) {
        const char *interface =
                startswith(startswith(handle, SCSI_BLOCK_PREFIX) ?: handle, ISCSI_INTERFACE_PREFIX);
        ScsiSource source;

        if (!parse_base_name(arena, kind, handle, &source))
                return false;
        if (kind == SCSI_ISCSI) {
                source.interface =
                        interface ? arena_printf(arena, "%.*s", (int) strcspn(interface, "/"), interface)
                                  : NULL;
                if (!source.interface)
                        return false;
        }

        *ret = source;
        return true;
}

/* A blank in the unique name parts two WWIDs, or is within one. */
static bool wwids_match(const char *joined, const char *listed) {
        for (; *joined; joined++, listed++)
                if (*joined != *listed && !(*listed == ' ' && strchr("-_", *joined)))
                        return false;
        return streq(listed, "]");
}

bool scsi_handle_has_unique_name(ScsiKind kind, const char *handle, const char *unique_name) {
        _cleanup_(arena_done) Arena arena = {};
        const char *rest = startswith(unique_name, scsi_plugin_names[kind]);
        ScsiSource source;
        Portal portal;

        if (!rest)
                return false;
        /* When memory is short, a yes keeps the volume attached. */
        if (!parse_base_name(&arena, kind, handle, &source))
                return arena.exhausted;
        if (source.wwids.count > 0)
                return startswith(rest, "/[") && wwids_match(source.wwids.items[0], rest + strlen("/["));
        if (streq(scsi_unique_name(&arena, &source), unique_name))
                return true;

        if (kind == SCSI_FC || !portal_parse(source.target_portal, &portal) ||
            portal.port != ISCSI_DEFAULT_PORT)
                return arena.exhausted;
        source.target_portal = portal.host;
        return streq(scsi_unique_name(&arena, &source), unique_name) || arena.exhausted;
}
