/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CRI log format: each record is "TIME STREAM F|P TEXT", and one marked P continues in the next. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

#define LOG_TIME_BYTES (sizeof("2006-01-02T15:04:05.000000000+07:00") - 1)

/* A zeroed LogDecoder is at the start of a record. */
typedef struct LogDecoder {
        bool timestamps; /* put each line's time in front of it */

        unsigned field;
        bool partial;  /* the current record is marked P */
        bool mid_line; /* the previous record was marked P */

        char time[LOG_TIME_BYTES + 1]; /* as much of the current record's as has been read */
        size_t time_size;
} LogDecoder;

/* Turns the next piece of a log, cut anywhere, into what the container wrote, and returns the size of that.
 * ret may overlap the piece, if it starts at least log_decode_growth() bytes before it. */
size_t log_decode(LogDecoder *decoder, const char *piece, size_t size, char *ret);

/* By how much a piece can grow. A time can be held over from the piece before, and can get half as long
 * again. */
static inline size_t log_decode_growth(const LogDecoder *decoder, size_t size) {
        return decoder->timestamps ? LOG_TIME_BYTES + size / 2 : 0;
}

/* Finds the offset of a log's last lines, however many records each has. Looks no further back than
 * LOG_TAIL_BYTES_MAX. Blocks on the disk. */
#define LOG_TAIL_BYTES_MAX (32 * MIB)
int log_find_tail(int fd, int64_t lines, off_t *ret);

/* Finds the offset of the first record that is not older than since (realtime), or else the end of the last
 * whole record. Blocks on the disk. */
int log_find_since(int fd, usec_t since, off_t *ret);
