/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Strings. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/macro.h"

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERICS LOWER_CASE UPPER_CASE DIGITS
#define UTF8_BOM "\xef\xbb\xbf"

/* NULL equals only NULL. */
static inline bool streq(const char *a, const char *b) {
        return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool isempty(const char *text) {
        return !text || text[0] == '\0';
}

static inline const char *strempty(const char *text) {
        return text ? text : "";
}

/* Returns the text after the prefix, or NULL if the text does not start with it. */
static inline const char *startswith(const char *text, const char *prefix) {
        size_t length = strlen(prefix);

        return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool endswith(const char *text, const char *suffix);

/* Cuts off the blanks at the end, and returns the text after those at its start. */
char *text_trim(char *text);

/* For qsort() and bsearch() on an array of strings, or of structs whose first member is a string. */
int text_compare_items(const void *a, const void *b);

/* Whether any component is "..". */
bool path_goes_up(const char *path);

/* The index of text in a NULL-terminated list, or -1. */
int text_index(const char *const *list, const char *text);
#define TEXT_IN(text, ...) (text_index((const char *const[]){ __VA_ARGS__, NULL }, text) >= 0)

/* Like asprintf(), but returns the string, or NULL when out of memory. */
char *text_printf(const char *format, ...) _printf_(1, 2);
char *text_vprintf(const char *format, va_list arguments) _printf_(1, 0);

/* Like snprintf(), but -ENAMETOOLONG when the text was cut. */
int text_format(char *buffer, size_t size, const char *format, ...) _printf_(3, 4);
#define TEXT_FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)

/* Adds to the text in an array, as far as it fits. Allocates nothing. */
void text_append(char *buffer, size_t size, const char *format, ...) _printf_(3, 4);
#define TEXT_APPEND(array, ...) text_append(array, sizeof(array), __VA_ARGS__)

/* Frees *text and stores a copy of value, which may be NULL. On failure *text is NULL. */
int text_replace(char **text, const char *value);

/* Overwrites and frees a secret, which may be NULL. Returns NULL. */
char *text_erase_and_free(char *text);

/* Parses a decimal integer. Allows no white space, and no sign but '-'. */
int text_to_int64(const char *text, int64_t *ret);

/* The decimal integer after the first occurrence of the word, as in a kernel's file. 0 if there is none. */
int64_t text_number_after(const char *text, const char *word);

/* Whether the text is an IPv4 or IPv6 address, as inet_pton() reads it. */
bool text_is_ip_address(const char *text);

/* Decodes the first UTF-8 character of text, and returns its length in bytes, or 0 if it is invalid. */
size_t utf8_decode(const char *text, uint32_t *ret);

/* A copy that is safe for terminals and JSON: control characters, direction overrides and invalid
 * UTF-8 become \xNN. */
char *text_printable(const char *text);

/* The edit distance: how many insertions, deletions, replacements and swaps turn a into b, ignoring case.
 * Returns SIZE_MAX if either is 64 bytes or longer. */
size_t text_distance(const char *a, const char *b);

/* Adds a text to a 32-bit FNV-1a hash, which the kubelet uses for its checksums. */
#define FNV1A_START UINT32_C(2166136261)
uint32_t text_fnv1a(uint32_t hash, const char *text);

/* 128 bits of SHA-256 in hexadecimal. */
typedef struct Digest {
        char hex[33];
} Digest;
int text_digest(const void *data, size_t size, Digest *ret);

/* All of a string's SHA-256 in hexadecimal, for names that the kubelet derives so. Empty on failure. */
typedef struct Sha256 {
        char hex[65];
} Sha256;
Sha256 text_sha256(const char *text);

/* Closes a stream from open_memstream() and returns its text, or NULL if any write failed. */
char *text_stream_finish(FILE *stream, char **buffer);
