/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CRI log format: each record is "TIME STREAM F|P TEXT", and one marked P continues in the next. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

/* A zeroed LogDecoder is at the start of a record. */
typedef struct LogDecoder {
        bool timestamps; /* put each line's time in front of it */

        unsigned field;
        bool partial;  /* the current record is marked P */
        bool mid_line; /* the previous record was marked P */
} LogDecoder;

/* Turns the next piece of a log, cut anywhere, into what the container wrote. Works in place, and returns
 * the new size. */
size_t log_decode(LogDecoder *decoder, char *buffer, size_t size);

/* Finds the offset of a log's last lines, however many records each has. Looks no further back than
 * LOG_TAIL_BYTES_MAX. Blocks on the disk. */
#define LOG_TAIL_BYTES_MAX (32 * MIB)
int log_find_tail(int fd, int64_t lines, off_t *ret);

/* Finds the offset of the first record that is not older than since (realtime), or else the end of the last
 * whole record. Blocks on the disk. */
int log_find_since(int fd, usec_t since, off_t *ret);
