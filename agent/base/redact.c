/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/redact.h"

#include <ctype.h>

#include "base/text.h"

#define WINDOW sizeof(uint64_t)

/* The WINDOW bytes at one offset of the text. */
typedef struct Window {
        uint64_t bytes;
        size_t offset;
} Window;

typedef struct Search {
        const char *text;
        size_t length;
        Window *windows; /* one for each offset, sorted by their bytes */
        size_t n_windows;
        bool *is_secret; /* for each byte of the text */
} Search;

static int compare_windows(const void *a, const void *b) {
        return memcmp(a, b, WINDOW);
}

/* A value can be a mebibyte and the text a few kibibytes, so the text is indexed and the value scanned. */
static void mark_windows(Search *search, const SecretValue *value) {
        for (size_t i = 0; i + WINDOW <= value->size && search->n_windows > 0; i++) {
                Window *end = search->windows + search->n_windows;
                Window *first = bsearch(value->data + i, search->windows, search->n_windows, sizeof(Window),
                                        compare_windows);

                if (!first || first->offset == SIZE_MAX)
                        continue;
                while (first > search->windows && first[-1].bytes == first->bytes)
                        first--;
                for (Window *window = first; window < end && window->bytes == first->bytes; window++) {
                        memset(search->is_secret + window->offset, true, WINDOW);
                        window->offset = SIZE_MAX;
                }
        }
}

static bool continues_word(char outside, char inside) {
        return isalnum((unsigned char) outside) && isalnum((unsigned char) inside);
}

static void mark_word(Search *search, const char *word, size_t size) {
        const char *text = search->text, *end = text + search->length;

        for (const char *at = text; (at = memmem(at, (size_t) (end - at), word, size)); at++)
                if ((at == text || !continues_word(at[-1], at[0])) &&
                    !continues_word(at[size], at[size - 1]))
                        memset(search->is_secret + (at - text), true, size);
}

/* Quoting changes line breaks, quotes and unprintable bytes, and leaves the pieces between them. In a long
 * value, such as a configuration file, short pieces are just words. */
static void mark_short_pieces(Search *search, const SecretValue *value) {
        for (size_t start = 0, end; value->size <= 8 * WINDOW && start < value->size; start = end + 1) {
                for (end = start; end < value->size && isprint((unsigned char) value->data[end]) &&
                                  !strchr("\"\\", value->data[end]);)
                        end++;
                if (end > start && end - start < WINDOW)
                        mark_word(search, value->data + start, end - start);
        }
        if (value->size > 0 && value->size < WINDOW)
                mark_word(search, value->data, value->size);
}

static char *format(const Search *search) {
        char *buffer = NULL;
        size_t size;
        FILE *stream = open_memstream(&buffer, &size);

        if (!stream)
                return NULL;
        for (size_t i = 0; i < search->length; i++)
                if (!search->is_secret[i])
                        (void) fputc(search->text[i], stream);
                else if (i == 0 || !search->is_secret[i - 1])
                        (void) fputs(REDACTED, stream);
        return text_stream_finish(stream, &buffer);
}

char *text_redact(const char *text, const SecretValues *values) {
        size_t length = strlen(text);
        _cleanup_free_ Window *windows = NULL;
        _cleanup_free_ bool *is_secret = NULL;

        if (values->count == 0)
                return strdup(text);

        windows = calloc(length + 1, sizeof(Window));
        is_secret = calloc(length + 1, sizeof(bool));
        if (!windows || !is_secret)
                return NULL;

        Search search = { text, length, windows, length < WINDOW ? 0 : length - WINDOW + 1, is_secret };
        for (size_t i = 0; i < search.n_windows; i++) {
                memcpy(&windows[i].bytes, text + i, WINDOW);
                windows[i].offset = i;
        }
        qsort(windows, search.n_windows, sizeof(Window), compare_windows);

        FOREACH_ITEM(value, *values) {
                mark_windows(&search, value);
                mark_short_pieces(&search, value);
        }
        return format(&search);
}
