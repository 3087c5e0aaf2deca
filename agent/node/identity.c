/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/identity.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

static void read_line(const char *path, char *buffer, size_t size) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);

        if (fd < 0 || file_reread(fd, buffer, size) < 0)
                buffer[0] = '\0';
        buffer[strcspn(buffer, "\n")] = '\0';
}

static void read_os_name(char *buffer, size_t size) {
        _cleanup_free_ char *text = NULL;
        char *rest, *line;

        if (file_read("/etc/os-release", MIB, &text, NULL) < 0 &&
            file_read("/usr/lib/os-release", MIB, &text, NULL) < 0)
                return;

        for (rest = text; (line = strsep(&rest, "\n"));) {
                const char *value = startswith(line, "PRETTY_NAME=");

                if (value) {
                        bool quoted = strlen(value) >= 2 && (*value == '"' || *value == '\'');

                        (void) text_format(buffer, size, "%.*s", (int) strlen(value) - 2 * quoted,
                                           value + quoted);
                }
        }
}

Identity identity_read(void) {
        Identity identity = {};

        read_line("/etc/machine-id", identity.machine_id, sizeof(identity.machine_id));
        read_line("/sys/class/dmi/id/product_uuid", identity.system_uuid, sizeof(identity.system_uuid));
        if (isempty(identity.system_uuid))
                memcpy(identity.system_uuid, identity.machine_id, sizeof(identity.system_uuid));
        read_line("/proc/sys/kernel/random/boot_id", identity.boot_id, sizeof(identity.boot_id));
        read_line("/proc/sys/kernel/osrelease", identity.kernel, sizeof(identity.kernel));
        read_os_name(identity.os_name, sizeof(identity.os_name));
        return identity;
}
