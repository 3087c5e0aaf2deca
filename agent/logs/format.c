/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "logs/format.h"

#include <string.h>

#include "base/text.h"

enum {
        FIELD_TIME,
        FIELD_STREAM,
        FIELD_TAG,
        FIELD_TEXT,
};

/* The kubelet shows nine digits of a second, and UTC as "Z". containerd drops trailing zeros, and conmon
 * writes "+00:00". What is not a time stays as it is. */
static char *put_time(char *end, const char *time, size_t size) {
        enum {
                SECONDS_BYTES = sizeof("2006-01-02T15:04:05") - 1,
                OFFSET_BYTES = sizeof("+07:00") - 1,
                FRACTION_BYTES = 9
        };
        const char *fraction, *zone;
        size_t n_digits;

        if (size <= SECONDS_BYTES)
                return mempcpy(end, time, size);

        fraction = time + SECONDS_BYTES + (time[SECONDS_BYTES] == '.');
        n_digits = strspn(fraction, DIGITS);
        zone = streq(fraction + n_digits, "+00:00") ? "Z" : fraction + n_digits;
        if (n_digits > FRACTION_BYTES || (!streq(zone, "Z") && strlen(zone) != OFFSET_BYTES))
                return mempcpy(end, time, size);

        end = mempcpy(end, time, SECONDS_BYTES);
        *end++ = '.';
        memset(end, '0', FRACTION_BYTES);
        memcpy(end, fraction, n_digits);
        return mempcpy(end + FRACTION_BYTES, zone, strlen(zone));
}

size_t log_decode(LogDecoder *decoder, const char *piece, size_t size, char *ret) {
        char *end = ret;

        for (size_t i = 0; i < size; i++) {
                char c = piece[i];
                bool keep = decoder->field == FIELD_TEXT;

                if (decoder->field == FIELD_TIME && decoder->timestamps && !decoder->mid_line) {
                        keep = c == ' ' || c == '\n';
                        if (keep)
                                end = put_time(end, decoder->time, decoder->time_size);
                        else if (decoder->time_size < LOG_TIME_BYTES)
                                decoder->time[decoder->time_size++] = c;
                }

                if (c == '\n') {
                        keep = !decoder->partial;
                        *decoder = (LogDecoder){ .timestamps = decoder->timestamps,
                                                 .mid_line = decoder->partial };
                } else if (decoder->field == FIELD_TAG && c == 'P')
                        decoder->partial = true;
                else if (decoder->field != FIELD_TEXT && c == ' ')
                        decoder->field++;

                if (keep)
                        *end++ = c;
        }
        return (size_t) (end - ret);
}

/* text starts at a record, and holds at least that record's header. */
static bool record_is_partial(const char *text, size_t size) {
        const char *end = memchr(text, '\n', size) ?: text + size;

        for (unsigned field = 0; text < end && field <= FIELD_TAG; text++)
                if (*text == ' ')
                        field++;
                else if (field == FIELD_TAG && *text == 'P')
                        return true;
        return false;
}

typedef struct TailSearch {
        int64_t lines;    /* how many are still to be passed */
        off_t next;       /* the next record's offset; -1 within an unfinished last one */
        off_t line_start; /* of the earliest line known to be whole; -1 if none */
} TailSearch;

/* Takes each record, last first. Returns true once line_start is the answer. */
static bool pass_record(TailSearch *search, off_t start, const char *text, size_t size) {
        bool ends_line = search->next >= 0 && (search->line_start < 0 || !record_is_partial(text, size));

        if (ends_line)
                search->line_start = search->next;
        search->next = start;
        return ends_line && search->lines-- == 0;
}

int log_find_tail(int fd, int64_t lines, off_t *ret) {
        enum {
                BLOCK_BYTES = 16 * KIB,
                HEADER_BYTES_MAX = 64
        };
        TailSearch search = { lines, -1, -1 };
        off_t size = lseek(fd, 0, SEEK_END);
        char block[BLOCK_BYTES + HEADER_BYTES_MAX];

        if (size < 0)
                return negative_errno();

        for (off_t end = size; end > 0; end -= MIN(end, BLOCK_BYTES)) {
                off_t offset = MAX(end - BLOCK_BYTES, 0);
                ssize_t n = pread(fd, block, sizeof(block), offset);

                if (n < 0)
                        return negative_errno();

                for (const char *newline = block + MIN(n, end - offset);
                     (newline = memrchr(block, '\n', (size_t) (newline - block)));)
                        if (pass_record(&search, offset + (newline + 1 - block), newline + 1,
                                        (size_t) (block + n - newline - 1))) {
                                *ret = search.line_start;
                                return 0;
                        }
                if (offset == 0 && pass_record(&search, 0, block, (size_t) n)) {
                        *ret = search.line_start;
                        return 0;
                }
                if (offset > 0 && size - offset >= LOG_TAIL_BYTES_MAX) {
                        *ret = search.next >= 0 ? search.next : size;
                        return 0;
                }
        }

        *ret = 0;
        return 0;
}

/* The start of the first record at or after an offset, or limit if there is none before that. */
static off_t find_record(int fd, off_t offset, off_t limit) {
        char block[4 * KIB];
        ssize_t n;

        if (offset == 0)
                return 0;
        for (offset--; offset < limit && (n = pread(fd, block, sizeof(block), offset)) > 0; offset += n) {
                const char *newline = memchr(block, '\n', (size_t) n);

                if (newline)
                        return MIN(offset + (newline - block) + 1, limit);
        }
        return limit;
}

static bool is_older(int fd, off_t record, usec_t since) {
        char text[48] = "";
        usec_t time;

        if (pread(fd, text, sizeof(text) - 1, record) < 0)
                return false;
        *strchrnul(text, ' ') = '\0';
        return timestamp_parse(text, &time) < 0 || time < since;
}

int log_find_since(int fd, usec_t since, off_t *ret) {
        off_t low = 0, high, end = 0;
        int r = log_find_tail(fd, 0, &end);

        for (high = end; r >= 0 && low < high;) {
                off_t middle = low + (high - low) / 2, record = find_record(fd, middle, end);

                if (record < end && is_older(fd, record, since))
                        low = middle + 1;
                else
                        high = middle;
        }
        *ret = find_record(fd, low, end);
        return r;
}
