/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/objects/spdy.h"

#include <endian.h>
#include <string.h>

#define CONTROL_BIT 0x80000000U
#define VERSION_3 0x00030000U
#define FLAG_LAST 0x01000000U
#define SIZE_MASK 0x00ffffffU

/* Two stream ids, a priority and a slot. */
#define OPEN_FIXED_BYTES 10U

static uint32_t get_word(const unsigned char *bytes) {
        uint32_t word;

        memcpy(&word, bytes, sizeof(word));
        return be32toh(word);
}

static unsigned char *put_word(unsigned char *room, size_t value) {
        uint32_t word = htobe32((uint32_t) value);

        return mempcpy(room, &word, sizeof(word));
}

static unsigned char *put_text(unsigned char *room, const char *text) {
        return mempcpy(put_word(room, strlen(text)), text, strlen(text));
}

size_t spdy_parse(const unsigned char *bytes, size_t size, SpdyFrame *ret) {
        uint32_t first, second;

        if (size < SPDY_HEADER_BYTES)
                return 0;
        first = get_word(bytes);
        second = get_word(bytes + 4);
        if (size < SPDY_HEADER_BYTES + (second & SIZE_MASK))
                return 0;

        *ret = (SpdyFrame){ SPDY_DATA, first, second & FLAG_LAST, bytes + SPDY_HEADER_BYTES,
                            second & SIZE_MASK };
        if (first & CONTROL_BIT) {
                ret->type = (SpdyType) (first & 0xffff);
                ret->stream = ret->size >= 4 ? get_word(ret->data) & ~CONTROL_BIT : 0;
        }
        return SPDY_HEADER_BYTES + ret->size;
}

size_t spdy_write_data(unsigned char *room, uint32_t stream, const void *data, size_t size, bool is_last) {
        memcpy(put_word(put_word(room, stream), size | (is_last ? FLAG_LAST : 0)), data, size);
        return SPDY_HEADER_BYTES + size;
}

/* The protocol offers a dictionary for the compression, which a sender need not use. */
size_t spdy_write_open(unsigned char room[static SPDY_OPEN_BYTES_MAX], z_stream *compressor, uint32_t stream,
                       const char *stream_type) {
        const size_t before = SPDY_HEADER_BYTES + OPEN_FIXED_BYTES;
        unsigned char headers[64];
        size_t size;

        assert(strlen(stream_type) < 16);
        compressor->next_in = headers;
        compressor->avail_in =
                (uInt) (put_text(put_text(put_word(headers, 1), "streamtype"), stream_type) - headers);
        compressor->next_out = room + before;
        compressor->avail_out = (uInt) (SPDY_OPEN_BYTES_MAX - before);
        if (deflate(compressor, Z_SYNC_FLUSH) != Z_OK || compressor->avail_out == 0)
                return 0;

        size = SPDY_OPEN_BYTES_MAX - compressor->avail_out;
        memset(room, 0, before);
        (void) put_word(
                put_word(put_word(room, CONTROL_BIT | VERSION_3 | SPDY_OPEN), size - SPDY_HEADER_BYTES),
                stream);
        return size;
}
