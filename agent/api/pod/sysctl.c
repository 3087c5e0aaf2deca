/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/sysctl.h"

#include "api/metadata.h"

#define NAME_LENGTH_MAX 253

static bool is_valid(const char *name, bool is_pattern) {
        if (strlen(name) > NAME_LENGTH_MAX)
                return false;

        for (;;) {
                size_t length = strspn(name, LOWER_CASE DIGITS "-_");

                if (length > 0 && strchr("-_", name[0]))
                        return false;
                if (is_pattern && streq(name + length, "*"))
                        return true;
                if (length == 0 || strchr("-_", name[length - 1]))
                        return false;
                if (name[length] != '.' && name[length] != '/')
                        return name[length] == '\0';
                name += length + 1;
        }
}

/* As in sysctl.d(5), if the first separator is a slash, then slashes and dots swap meanings. */
static const char *with_dots(Arena *arena, const char *name) {
        char *copy;

        if (name[strcspn(name, "./")] != '/')
                return name;

        copy = arena_strdup(arena, name);
        for (char *p = copy; p && *p; p++)
                if (*p == '.' || *p == '/')
                        *p = *p == '.' ? '/' : '.';
        return copy;
}

static const char *decode_name(Decoder *decoder, const json_t *value, bool is_pattern) {
        const char *name = NULL;

        parse_text(decoder, NULL, value, &name);
        if (!name)
                return NULL;
        if (is_valid(name, is_pattern))
                return with_dots(decoder->arena, name);

        decoder_error(decoder, "\"%s\" is not a sysctl's name; write one such as net.core.somaxconn%s", name,
                      is_pattern ? " or net.ipv4.*" : "");
        return NULL;
}

void parse_sysctl_name(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        *(const char **) target = decode_name(decoder, value, /* is_pattern= */ false);
}

void parse_sysctl_pattern(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *pattern = decode_name(decoder, value, /* is_pattern= */ true);

        if (pattern && sysctl_namespace(pattern) == SYSCTL_GLOBAL)
                decoder_error(
                        decoder,
                        "\"%s\" would reach beyond a pod; keep within kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* and net.*",
                        pattern);
        *(const char **) target = pattern;
}

SysctlNamespace sysctl_namespace(const char *name) {
        char stem[NAME_LENGTH_MAX + 1];

        (void) TEXT_FORMAT(stem, "%.*s", (int) strcspn(name, "*"), name);
        if (startswith(stem, "net."))
                return SYSCTL_NETWORK;
        if (startswith(stem, "fs.mqueue.") ||
            TEXT_IN(stem, "kernel.sem", "kernel.shm", "kernel.shmall", "kernel.shmmax", "kernel.shmmni",
                    "kernel.shm_rmid_forced", "kernel.msg", "kernel.msgmax", "kernel.msgmnb",
                    "kernel.msgmni"))
                return SYSCTL_IPC;
        return SYSCTL_GLOBAL;
}
