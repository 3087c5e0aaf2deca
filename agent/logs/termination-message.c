/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "logs/termination-message.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "logs/format.h"

#define PATH_FORMAT "%s/containers/%s/%08" PRIx32
#define FILE_BYTES 4096
#define LOG_BYTES 2048
#define LOG_LINES 80

/* Holds LOG_LINES records and LOG_BYTES of text, with room for each record's header. */
#define LOG_WINDOW_BYTES (32 * KIB)

char *termination_message_path(const PodRecord *record, const char *container, uint32_t attempt) {
        return text_printf(PATH_FORMAT, record->directory, container, attempt);
}

bool termination_message_path_is_own(const PodRecord *record, const char *path) {
        const char *below = startswith(path, record->directory);

        return below && startswith(below, "/containers/") && !strstr(below, "/..");
}

int termination_message_prepare(const PodRecord *record, const char *container, uint32_t attempt,
                                Error *error) {
        const FilePath directory = file_path("%s/containers/%s", record->directory, container);
        const FilePath path = file_path(PATH_FORMAT, record->directory, container, attempt);
        _cleanup_close_ int fd = -EBADF;
        int r = directory_make(directory.text, 0750);

        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", directory.text);
        if (attempt >= 2)
                (void) unlink(FILE_PATH(PATH_FORMAT, record->directory, container, attempt - 2));

        /* The container may run as any user. */
        fd = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (fd < 0 || fchmod(fd, 0666) < 0)
                return error_set(error, negative_errno(), "cannot create %s: %m", path.text);
        return 0;
}

/* Reads the end of a file or a log, and returns the number of bytes. */
static size_t read_end(const char *path, bool is_log, char *buffer, size_t size) {
        _cleanup_close_ int fd = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -EBADF;
        off_t first_record = 0, start;
        struct stat st;
        char *records = buffer;
        ssize_t n;

        if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
            (is_log && log_find_tail(fd, LOG_LINES, &first_record) < 0))
                return 0;
        start = MAX(first_record, st.st_size - (off_t) size);
        n = pread(fd, buffer, size, start);
        if (n <= 0 || !is_log)
                return (size_t) MAX(n, 0);

        /* The window may begin within a record. */
        if (start > first_record)
                records = memchr(buffer, '\n', (size_t) n);
        if (!records)
                return 0;
        records += start > first_record;
        return log_decode(&(LogDecoder){}, records, (size_t) (buffer + n - records), buffer);
}

char *termination_message_read(const char *path, const char *log_path, size_t max_bytes) {
        _cleanup_free_ char *buffer = malloc(LOG_WINDOW_BYTES);
        size_t size = buffer ? read_end(path, /* is_log= */ false, buffer, FILE_BYTES) : 0;
        char *text = buffer;

        if (buffer && size == 0) {
                size = read_end(log_path, /* is_log= */ true, buffer, LOG_WINDOW_BYTES);
                text += size - MIN(size, LOG_BYTES);
                size = MIN(size, LOG_BYTES);
        }
        if (size == 0)
                return NULL;

        for (char *nul; (nul = memchr(text, '\0', size));)
                *nul = ' ';
        return strndup(text, MIN(size, max_bytes));
}
