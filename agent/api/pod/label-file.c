/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/label-file.h"

#include <inttypes.h>

/* Beyond ASCII: controls, spaces, format characters, private use and noncharacters. Go also escapes what
 * Unicode has not assigned yet, but either form reads back the same. */
static bool is_invisible(uint32_t code) {
        static const uint32_t ranges[][2] = {
                { 0x80, 0xa0 },        { 0xad, 0xad },       { 0x600, 0x605 },     { 0x61c, 0x61c },
                { 0x6dd, 0x6dd },      { 0x70f, 0x70f },     { 0x890, 0x891 },     { 0x8e2, 0x8e2 },
                { 0x1680, 0x1680 },    { 0x180e, 0x180e },   { 0x2000, 0x200f },   { 0x2028, 0x202f },
                { 0x205f, 0x206f },    { 0x3000, 0x3000 },   { 0xe000, 0xf8ff },   { 0xfdd0, 0xfdef },
                { 0xfeff, 0xfeff },    { 0xfff0, 0xfffb },   { 0x110bd, 0x110bd }, { 0x110cd, 0x110cd },
                { 0x13430, 0x1343f },  { 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a }, { 0xe0000, 0xe00ff },
                { 0xe01f0, 0x10ffff },
        };

        for (size_t i = 0; i < ELEMENTSOF(ranges); i++)
                if (code >= ranges[i][0] && code <= ranges[i][1])
                        return true;
        return (code & 0xfffe) == 0xfffe;
}

/* Returns the length of the character at p. */
static size_t put_character(FILE *stream, const char *p) {
        static const char plain[] = "\a\b\f\n\r\t\v\\\"", escaped[] = "abfnrtv\\\"";
        const char *special = strchr(plain, *p);
        uint32_t code;
        size_t length = utf8_decode(p, &code);

        if (special)
                (void) fprintf(stream, "\\%c", escaped[special - plain]);
        else if (length == 0 || code < ' ' || code == 0x7f)
                (void) fprintf(stream, "\\x%02x", (unsigned char) *p);
        else if (is_invisible(code))
                (void) fprintf(stream, code > 0xffff ? "\\U%08" PRIx32 : "\\u%04" PRIx32, code);
        else
                (void) fwrite(p, 1, length, stream);
        return MAX(length, 1);
}

char *label_file_format(Arena *arena, const StringMap *map) {
        _cleanup_free_ StringPair *sorted = calloc(map->count + 1, sizeof(StringPair));
        _cleanup_free_ char *text = NULL;
        char *buffer = NULL;
        size_t size;
        FILE *stream = sorted ? open_memstream(&buffer, &size) : NULL;

        if (!stream)
                return NULL;

        for (size_t i = 0; i < map->count; i++)
                sorted[i] = map->items[i];
        qsort(sorted, map->count, sizeof(StringPair), text_compare_items);

        for (size_t i = 0; i < map->count; i++) {
                (void) fprintf(stream, "%s%s=\"", i > 0 ? "\n" : "", sorted[i].key);
                for (const char *p = sorted[i].value; *p;)
                        p += put_character(stream, p);
                (void) fputc('"', stream);
        }

        text = text_stream_finish(stream, &buffer);
        return arena_strdup(arena, text);
}
