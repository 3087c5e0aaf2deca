/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CRI log format: each record is "TIME STREAM F|P TEXT", and one marked P continues in the next. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

/* Zeroed, it stands at the start of a record. */
typedef struct LogDecoder {
        bool timestamps; /* put each line's time in front of it */

        unsigned field;
        bool partial;  /* this record is */
        bool mid_line; /* the one before was */
} LogDecoder;

/* Turns the next piece of a log, cut anywhere, into what the container wrote. It works in place, and
 * returns the new size. */
size_t log_decode(LogDecoder *decoder, char *buffer, size_t size);

/* Where a file's last lines begin, however many records each has. It looks no further back than
 * LOG_TAIL_BYTES_MAX. Blocks on the disk, like the next. */
#define LOG_TAIL_BYTES_MAX (32 * MIB)
int log_find_tail(int fd, int64_t lines, off_t *ret);

/* Where the first record begins that is not older than a real time; else the end of the last whole one. */
int log_find_since(int fd, usec_t since, off_t *ret);
