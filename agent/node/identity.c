/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/identity.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <systemd/sd-id128.h>

#include "base/file.h"
#include "base/text.h"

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
        _cleanup_close_ int dmi_fd = open("/sys/class/dmi/id/product_uuid", O_RDONLY | O_CLOEXEC);
        Identity identity = {};
        struct utsname names;
        char uuid[40];
        sd_id128_t id;

        if (sd_id128_get_machine(&id) >= 0)
                (void) sd_id128_to_string(id, identity.machine_id);
        if (sd_id128_get_boot(&id) >= 0)
                (void) sd_id128_to_uuid_string(id, identity.boot_id);
        if (file_reread(dmi_fd, uuid, sizeof(uuid)) < 0 ||
            sscanf(uuid, "%39[^\n]", identity.system_uuid) != 1)
                memcpy(identity.system_uuid, identity.machine_id, sizeof(identity.system_uuid));
        if (uname(&names) == 0)
                (void) TEXT_FORMAT(identity.kernel, "%s", names.release);
        read_os_name(identity.os_name, sizeof(identity.os_name));
        return identity;
}
