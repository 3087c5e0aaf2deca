/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/cordon.h"

#include "base/checkpoint.h"
#include "base/log.h"

static const CheckpointType cordon_checkpoint = { KEELET_STATE_DIR, 1 };

const char *const cordon_names[] = { "open", "cordoned", "drained", NULL };

Cordon cordon_load(void) {
        _cleanup_json_ json_t *json = NULL;
        int index;

        if (checkpoint_load(&cordon_checkpoint, "cordon", &json) == -ENOENT)
                return CORDON_NONE;

        index = text_index(cordon_names, json_get_string(json, "state"));
        if (index >= 0)
                return (Cordon) index;

        log_warning(
                "Cannot understand %s, so the node counts as cordoned; run \"keelctl uncordon\" to open it.",
                checkpoint_path(&cordon_checkpoint, "cordon").text);
        return CORDON_CORDONED;
}

int cordon_save(Cordon cordon) {
        if (cordon == CORDON_NONE)
                return checkpoint_remove(&cordon_checkpoint, "cordon");
        return checkpoint_save(&cordon_checkpoint, "cordon",
                               json_pack("{s:s}", "state", cordon_names[cordon]));
}
