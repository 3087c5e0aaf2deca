/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <gnutls/crypto.h>
#include <iconv.h>

bool endswith(const char *text, const char *suffix) {
        size_t length = strlen(text), suffix_length = strlen(suffix);

        return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

char *text_trim(char *text) {
        for (size_t n = strlen(text); n > 0 && strchr(" \t", text[n - 1]); n--)
                text[n - 1] = '\0';
        return text + strspn(text, " \t");
}

int text_compare_items(const void *a, const void *b) {
        return strcmp(*(const char *const *) a, *(const char *const *) b);
}

bool path_goes_up(const char *path) {
        return streq(path, "..") || startswith(path, "../") || strstr(path, "/../") || endswith(path, "/..");
}

int text_index(const char *const *list, const char *text) {
        for (int i = 0; list[i]; i++)
                if (streq(list[i], text))
                        return i;
        return -1;
}

char *text_vprintf(const char *format, va_list arguments) {
        char *text;

        return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

char *text_printf(const char *format, ...) {
        va_list arguments;
        char *text;

        va_start(arguments, format);
        text = text_vprintf(format, arguments);
        va_end(arguments);
        return text;
}

int text_format(char *buffer, size_t size, const char *format, ...) {
        va_list arguments;
        int length;

        va_start(arguments, format);
        length = vsnprintf(buffer, size, format, arguments);
        va_end(arguments);
        return length < 0 || (size_t) length >= size ? -ENAMETOOLONG : 0;
}

void text_append(char *buffer, size_t size, const char *format, ...) {
        size_t used = strlen(buffer);
        va_list arguments;

        va_start(arguments, format);
        (void) vsnprintf(buffer + used, size - used, format, arguments);
        va_end(arguments);
}

int text_replace(char **text, const char *value) {
        char *copy = value ? strdup(value) : NULL;

        free(*text);
        *text = copy;
        return value && !copy ? -ENOMEM : 0;
}

int64_t text_number_after(const char *text, const char *word) {
        const char *found = strstr(text, word);

        return found ? strtoll(found + strlen(word), NULL, 10) : 0;
}

bool text_is_ip_address(const char *text) {
        struct in6_addr address;

        return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

char *text_erase_and_free(char *text) {
        if (text)
                explicit_bzero(text, strlen(text));
        return mfree(text);
}

int text_to_int64(const char *text, int64_t *ret) {
        long long value;
        char *end;

        if (!isdigit((unsigned char) text[text[0] == '-']))
                return -EINVAL;

        errno = 0;
        value = strtoll(text, &end, 10);
        if (*end != '\0')
                return -EINVAL;
        if (errno != 0)
                return -ERANGE;

        *ret = value;
        return 0;
}

size_t utf8_decode(const char *text, uint32_t *ret) {
        size_t in_left = strnlen(text, 4), out_left = sizeof(*ret);
        char *in = (char *) text, *out = (char *) ret;
        iconv_t decoder;

        *ret = (unsigned char) text[0];
        if (*ret < 0x80)
                return 1;

        /* glibc has this conversion built in, so it depends on no locale and loads no module. */
        decoder = iconv_open("WCHAR_T", "UTF-8");
        if ((intptr_t) decoder == -1)
                return 0;
        (void) iconv(decoder, &in, &in_left, &out, &out_left);
        (void) iconv_close(decoder);
        return *ret <= 0x10ffff ? (size_t) (in - text) : 0;
}

/* False for control characters, and for those that override the direction of text. */
static bool is_printable(uint32_t code) {
        return code >= 0x20 && !(code >= 0x7f && code <= 0x9f) && !(code >= 0x202a && code <= 0x202e) &&
               !(code >= 0x2066 && code <= 0x2069);
}

char *text_printable(const char *text) {
        char *copy = malloc(4 * strlen(text) + 1), *out = copy;

        if (!copy)
                return NULL;

        for (const char *p = text; *p;) {
                uint32_t code;
                size_t length = utf8_decode(p, &code);

                if (length > 0 && is_printable(code)) {
                        out = mempcpy(out, p, length);
                        p += length;
                } else
                        out += sprintf(out, "\\x%02x", (unsigned char) *p++);
        }
        *out = '\0';
        return copy;
}

static bool same_letter(char a, char b) {
        return tolower((unsigned char) a) == tolower((unsigned char) b);
}

size_t text_distance(const char *a, const char *b) {
        size_t a_length = strlen(a), b_length = strlen(b);
        uint8_t cost[64][64]; /* of turning the first i letters of a into the first j of b */

        if (a_length >= ELEMENTSOF(cost) || b_length >= ELEMENTSOF(cost))
                return SIZE_MAX;

        for (size_t i = 0; i <= a_length; i++)
                for (size_t j = 0; j <= b_length; j++) {
                        int best = (int) MAX(i, j);

                        if (i > 0 && j > 0)
                                best = MIN(cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]),
                                           MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
                        if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                            same_letter(a[i - 2], b[j - 1]))
                                best = MIN(best, cost[i - 2][j - 2] + 1);
                        cost[i][j] = (uint8_t) best;
                }
        return cost[a_length][b_length];
}

static int format_sha256(const void *data, size_t size, char *hex, size_t hex_size) {
        unsigned char hash[32];

        if (gnutls_hash_fast(GNUTLS_DIG_SHA256, data, size, hash) < 0)
                return -EIO;
        for (size_t i = 0; i < hex_size / 2; i++)
                (void) sprintf(hex + 2 * i, "%02x", hash[i]);
        return 0;
}

int text_digest(const void *data, size_t size, Digest *ret) {
        return format_sha256(data, size, ret->hex, sizeof(ret->hex));
}

Sha256 text_sha256(const char *text) {
        Sha256 sum = {};

        (void) format_sha256(text, strlen(text), sum.hex, sizeof(sum.hex));
        return sum;
}

char *text_stream_finish(FILE *stream, char **buffer) {
        bool failed = ferror(stream);

        if (fclose(stream) != 0 || failed)
                free(TAKE_PTR(*buffer));
        return TAKE_PTR(*buffer);
}

uint32_t text_fnv1a(uint32_t hash, const char *text) {
        for (; *text; text++)
                hash = (hash ^ (unsigned char) *text) * 16777619;
        return hash;
}
