/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/resolv-conf.h"

#include "base/file.h"
#include "config/config.h"
#include "node/dns.h"

#define RESOLV_CONF_BYTES_MAX (10 * MIB)

int resolv_conf_read(const char *path, bool host_network, char **ret, Error *error) {
        static const char *const upstream_files[] = { "/run/systemd/resolve/resolv.conf",
                                                      "/run/NetworkManager/no-stub-resolv.conf" };
        _cleanup_free_ char *text = NULL;
        int r = file_read(path, RESOLV_CONF_BYTES_MAX, &text, NULL);

        if (r == -ENOENT && streq(path, DEFAULT_RESOLV_CONF))
                r = text_replace(&text, "");
        if (r < 0)
                return error_set(error, r, "cannot read %s: %m; check the resolvConf setting", path);

        for (size_t i = 0; i < ELEMENTSOF(upstream_files) && !host_network && resolv_conf_is_local(text);
             i++) {
                char *upstream;

                if (file_read(upstream_files[i], RESOLV_CONF_BYTES_MAX, &upstream, NULL) >= 0) {
                        free(text);
                        text = upstream;
                }
        }

        *ret = TAKE_PTR(text);
        return 0;
}
