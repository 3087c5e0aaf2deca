/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <gnutls/crypto.h>

bool endswith(const char *text, const char *suffix) {
        size_t length = strlen(text), suffix_length = strlen(suffix);

        return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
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

int text_replace(char **text, const char *value) {
        char *copy = value ? strdup(value) : NULL;

        free(*text);
        *text = copy;
        return value && !copy ? -ENOMEM : 0;
}

bool text_is_ip_address(const char *text) {
        struct in6_addr address;

        return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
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

/* The length of the printable character at p, or 0 if there is none. */
static size_t printable_length(const unsigned char *p) {
        static const uint32_t smallest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
        size_t length = p[0] >= 0xf0 ? 4 : p[0] >= 0xe0 ? 3 : 2;
        uint32_t code = p[0] & (0x7fU >> length);

        if (p[0] < 0x80)
                return p[0] >= 0x20 && p[0] != 0x7f;
        if (p[0] < 0xc2 || p[0] > 0xf4)
                return 0;

        for (size_t i = 1; i < length; i++) {
                if ((p[i] & 0xc0) != 0x80)
                        return 0;
                code = code << 6 | (p[i] & 0x3f);
        }

        bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
        bool overrides_direction = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

        return code < smallest[length] || code > 0x10ffff || is_surrogate || overrides_direction ? 0
                                                                                                 : length;
}

char *text_printable(const char *text) {
        char *copy = malloc(4 * strlen(text) + 1), *out = copy;

        if (!copy)
                return NULL;

        for (const unsigned char *p = (const unsigned char *) text; *p;) {
                size_t length = printable_length(p);

                if (length > 0) {
                        out = mempcpy(out, p, length);
                        p += length;
                } else
                        out += sprintf(out, "\\x%02x", *p++);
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

int text_digest(const void *data, size_t size, Digest *ret) {
        unsigned char hash[32];

        if (gnutls_hash_fast(GNUTLS_DIG_SHA256, data, size, hash) < 0)
                return -EIO;
        for (size_t i = 0; i < sizeof(ret->hex) / 2; i++)
                (void) sprintf(ret->hex + 2 * i, "%02x", hash[i]);
        return 0;
}

char *text_stream_finish(FILE *stream, char **buffer) {
        bool failed = ferror(stream);

        if (fclose(stream) != 0 || failed) {
                free(TAKE_PTR(*buffer));
                return NULL;
        }
        return TAKE_PTR(*buffer);
}
