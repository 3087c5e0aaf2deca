/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The little of SPDY/3.1 that a command in a container needs. WebSocket would be less code, but the version
 * that containerd 1.x speaks cannot close standard input. No I/O. */
#pragma once

#include <zlib.h>

#include "base/macro.h"

#define SPDY_HEADER_BYTES 8U

typedef enum SpdyType {
        SPDY_DATA = 0,
        SPDY_OPEN = 1,
        SPDY_REPLY = 2,
} SpdyType;

typedef struct SpdyFrame {
        SpdyType type;
        uint32_t stream;
        bool is_last;
        const unsigned char *data;
        size_t size;
} SpdyFrame;

/* Returns how many bytes the first frame takes, or 0 if they are not all there. */
size_t spdy_parse(const unsigned char *bytes, size_t size, SpdyFrame *ret);

/* Returns the frame's size. The buffer must hold SPDY_HEADER_BYTES more than the data. */
size_t spdy_write_data(unsigned char *room, uint32_t stream, const void *data, size_t size, bool is_last);

/* Returns the frame's size, or 0 on failure. All streams of a connection share the compressor. */
#define SPDY_OPEN_BYTES_MAX 128U
size_t spdy_write_open(unsigned char room[static SPDY_OPEN_BYTES_MAX], z_stream *compressor, uint32_t stream,
                       const char *stream_type);
