/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/cordon.h"

#include "base/file.h"
#include "base/log.h"
#include "pod-state/record.h"

#define CORDON_PATH KEELET_STATE_DIR "/cordon.json"
#define CORDON_VERSION 1

const char *const cordon_names[] = { "open", "cordoned", "drained", NULL };

Cordon cordon_load(void) {
        _cleanup_json_ json_t *json = NULL;
        _cleanup_free_ char *text = NULL;
        int index;

        if (file_read(CORDON_PATH, 64 * KIB, &text, NULL) == -ENOENT)
                return CORDON_NONE;

        json = json_loads(strempty(text), 0, NULL);
        index = text_index(cordon_names, json_get_string(json, "state"));
        if (json_get_integer(json, "version") == CORDON_VERSION && index >= 0)
                return (Cordon) index;

        log_warning("Cannot understand " CORDON_PATH
                    ", so the node counts as cordoned; run \"keelctl uncordon\" to open it.");
        return CORDON_CLOSED;
}

int cordon_save(Cordon cordon) {
        char text[64];

        if (cordon == CORDON_NONE)
                return unlink(CORDON_PATH) < 0 && errno != ENOENT ? negative_errno() : 0;

        (void) TEXT_FORMAT(text, "{\"version\":%i,\"state\":\"%s\"}\n", CORDON_VERSION,
                           cordon_names[cordon]);
        return directory_make(KEELET_STATE_DIR, 0700) ?: file_replace(CORDON_PATH, text);
}
