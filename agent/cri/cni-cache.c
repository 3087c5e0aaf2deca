/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/cni-cache.h"

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"

#define RESULT_BYTES_MAX (1 << 20)

static bool is_damaged(const char *path) {
        _cleanup_json_ json_t *result = NULL;
        _cleanup_free_ char *text = NULL;
        size_t size;

        if (file_read(path, RESULT_BYTES_MAX, &text, &size) < 0)
                return false;
        result = json_loadb(text, size, JSON_ALLOW_NUL, NULL);
        return !result;
}

void cni_cache_drop_damaged(const char *directory, const char *sandbox_id) {
        _cleanup_(names_done) Names names = {};
        char infix[NAME_MAX];

        /* The names are NETWORK-SANDBOX-INTERFACE. */
        if (TEXT_FORMAT(infix, "-%s-", sandbox_id) < 0 || directory_list(directory, &names) < 0)
                return;

        FOREACH_ITEM(name, names) {
                const FilePath path = file_path("%s/%s", directory, *name);

                if (!strstr(*name, infix) || !is_damaged(path.text))
                        continue;
                if (unlink(path.text) < 0)
                        log_warning_errno(errno, "Cannot remove the damaged file %s: %m", path.text);
                else
                        log_warning("Removed the damaged file %s, so that its sandbox can be stopped.",
                                    path.text);
        }
}
