/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/base64.h"

#include <gnutls/gnutls.h>

#include "base/text.h"

#define BASE64_CHARACTERS ALPHANUMERICS "+/"

/* Does not count line breaks. */
static size_t encoded_length(const char *text) {
        size_t length = 0;

        for (; *text; text++)
                length += !strchr("\r\n", *text);
        return length;
}

bool base64_is_valid(const char *text) {
        const char *padding = text + strspn(text, BASE64_CHARACTERS "\r\n");

        return encoded_length(text) % 4 == 0 && encoded_length(padding) <= 2 &&
               padding[strspn(padding, "=\r\n")] == '\0';
}

int base64_decode(Arena *arena, const char *text, char **ret, size_t *ret_size) {
        gnutls_datum_t encoded = { (unsigned char *) text, (unsigned) strlen(text) }, decoded = {};
        int r;

        /* GnuTLS stops at a '-' and calls that a success. */
        if (!base64_is_valid(text))
                return -EBADMSG;
        r = encoded_length(text) == 0 ? 0 : gnutls_base64_decode2(&encoded, &decoded);
        if (r < 0)
                return r == GNUTLS_E_MEMORY_ERROR ? -ENOMEM : -EBADMSG;

        *ret = arena_alloc(arena, decoded.size + 1, 1);
        if (ret_size)
                *ret_size = decoded.size;
        if (decoded.data) {
                if (*ret)
                        memcpy(*ret, decoded.data, decoded.size);
                explicit_bzero(decoded.data, decoded.size);
                gnutls_free(decoded.data);
        }
        return *ret ? 0 : -ENOMEM;
}

char *base64_encode(const void *data, size_t size) {
        gnutls_datum_t plain = { (unsigned char *) data, (unsigned) size }, encoded;
        char *result;

        if (gnutls_base64_encode2(&plain, &encoded) < 0)
                return NULL;
        result = strndup(strempty((const char *) encoded.data), encoded.size);
        gnutls_free(encoded.data);
        return result;
}
