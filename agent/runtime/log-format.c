/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "runtime/log-format.h"

#include <string.h>

enum {
        FIELD_TIME,
        FIELD_STREAM,
        FIELD_TAG,
        FIELD_TEXT,
};

size_t log_decode(LogDecoder *decoder, char *buffer, size_t size) {
        size_t kept = 0;

        for (size_t i = 0; i < size; i++) {
                char c = buffer[i];
                bool keep = decoder->field == FIELD_TEXT ||
                            (decoder->field == FIELD_TIME && decoder->timestamps && !decoder->mid_line);

                if (c == '\n') {
                        keep = !decoder->partial;
                        *decoder = (LogDecoder){ .timestamps = decoder->timestamps,
                                                 .mid_line = decoder->partial };
                } else if (decoder->field == FIELD_TAG && c == 'P')
                        decoder->partial = true;
                else if (decoder->field != FIELD_TEXT && c == ' ')
                        decoder->field++;

                if (keep)
                        buffer[kept++] = c;
        }
        return kept;
}

int log_find_tail(int fd, int64_t records, off_t *ret) {
        off_t size = lseek(fd, 0, SEEK_END), start = size;
        char block[16 * KIB];

        if (size < 0)
                return negative_errno();

        for (off_t end = size; end > 0; end -= MIN(end, (off_t) sizeof(block))) {
                off_t offset = MAX(end - (off_t) sizeof(block), 0);
                ssize_t n = pread(fd, block, (size_t) (end - offset), offset);

                if (n < 0)
                        return negative_errno();

                for (const char *newline; (newline = memrchr(block, '\n', (size_t) n));
                     n = newline - block) {
                        start = offset + (newline - block) + 1;
                        if (records-- == 0) {
                                *ret = start;
                                return 0;
                        }
                }
                if (size - offset >= LOG_TAIL_BYTES_MAX) {
                        *ret = start;
                        return 0;
                }
        }

        *ret = 0;
        return 0;
}
