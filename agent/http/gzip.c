/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/text.h"

/* Added to the window's size in bits, this makes zlib write a gzip header. */
#define WITH_GZIP_HEADER 16
#define MEMORY_LEVEL_DEFAULT 8

/* The header is a list such as "zstd, gzip;q=0.5", in which a weight of 0 is a refusal. */
bool gzip_is_accepted(const char *accept_encoding) {
        for (const char *item = strempty(accept_encoding); *item; item += strcspn(item, ",")) {
                const char *equals;

                item += strspn(item, ", \t");
                if (strcspn(item, ",; \t") != strlen("gzip") ||
                    strncasecmp(item, "gzip", strlen("gzip")) != 0)
                        continue;
                equals = item + strcspn(item, ",=");
                return *equals != '=' || strtod(equals + 1, NULL) > 0;
        }
        return false;
}

void *gzip_compress(const char *text, size_t *ret_size) {
        size_t size = strlen(text), capacity;
        z_stream stream = {};
        Bytef *compressed;

        if (size > INT_MAX || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
                                           MEMORY_LEVEL_DEFAULT, Z_DEFAULT_STRATEGY) != Z_OK)
                return NULL;

        capacity = deflateBound(&stream, size);
        compressed = malloc(capacity);
        stream.next_in = (const Bytef *) text;
        stream.avail_in = (uInt) size;
        stream.next_out = compressed;
        stream.avail_out = (uInt) capacity;
        if (compressed && deflate(&stream, Z_FINISH) != Z_STREAM_END)
                compressed = mfree(compressed);
        *ret_size = stream.total_out;
        (void) deflateEnd(&stream);
        return compressed;
}
