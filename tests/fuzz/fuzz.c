/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "fuzz.h"

static char *directory;

__attribute__((constructor)) static void be_quiet(void) {
        log_open(LOG_CRIT);
}

char *fuzz_text(const uint8_t *data, size_t size) {
        char *text = calloc(size + 1, 1);

        require(text);
        return memcpy(text, data, size);
}

static void remove_directory(void) {
        (void) directory_remove(directory);
}

const char *fuzz_directory(void) {
        if (!directory) {
                directory = text_printf("%s/keelet-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
                require(directory && mkdtemp(directory) && atexit(remove_directory) == 0);
        }
        return directory;
}

void fuzz_drain(sd_event *event) {
        while (sd_event_run(event, 0) > 0)
                ;
}
