/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/log.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "base/arena.h"
#include "base/text.h"

#define FIELDS_MAX 16

static int log_max_level = LOG_INFO;
static bool log_to_journal;

static bool stderr_is_journal(void) {
        char identity[48];
        struct stat st;

        return fstat(STDERR_FILENO, &st) == 0 &&
               TEXT_FORMAT(identity, "%ju:%ju", (uintmax_t) st.st_dev, (uintmax_t) st.st_ino) >= 0 &&
               streq(getenv("JOURNAL_STREAM"), identity);
}

void log_open(int max_level) {
        log_max_level = max_level;
        log_to_journal = stderr_is_journal();
}

static int send_to_journal(int level, int error, const char *const *fields, const char *message) {
        _cleanup_(arena_done) Arena arena = {};
        struct iovec vector[FIELDS_MAX] = {};
        int n = 0;

        vector[n++].iov_base = arena_printf(&arena, "MESSAGE=%s", message);
        vector[n++].iov_base = arena_printf(&arena, "PRIORITY=%i", level);
        if (error != 0)
                vector[n++].iov_base = arena_printf(&arena, "ERRNO=%i", abs(error));
        for (; fields && fields[0] && n < FIELDS_MAX; fields += 2)
                if (fields[1])
                        vector[n++].iov_base = arena_printf(&arena, "%s=%s", fields[0], fields[1]);
        if (arena.exhausted)
                return -ENOMEM;

        for (int i = 0; i < n; i++)
                vector[i].iov_len = strlen(vector[i].iov_base);
        return sd_journal_sendv(vector, n);
}

void log_full(int level, int error, const char *const *fields, const char *format, ...) {
        _cleanup_free_ char *message = NULL;
        va_list arguments;
        char raw[2048];

        if (level > log_max_level)
                return;

        errno = abs(error);
        va_start(arguments, format);
        (void) vsnprintf(raw, sizeof(raw), format, arguments);
        va_end(arguments);

        message = text_printable(raw);
        if (!message || !log_to_journal || send_to_journal(level, error, fields, message) < 0)
                (void) fprintf(stderr, "%s: %s\n", program_invocation_short_name,
                               message ?: "Out of memory.");
}
