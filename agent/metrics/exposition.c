/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/exposition.h"

#include <inttypes.h>

#define CAPACITY_MIN ((size_t) (16 * KIB))

/* Makes room for that many more bytes and a NUL. */
static bool reserve(Exposition *out, size_t size) {
        if (!out->is_exhausted && out->size + size >= out->capacity) {
                size_t capacity = MAX(2 * (out->size + size), CAPACITY_MIN);
                char *grown = realloc(out->text, capacity);

                out->is_exhausted = !grown;
                if (grown) {
                        out->text = grown;
                        out->capacity = capacity;
                }
        }
        return !out->is_exhausted;
}

static void append_bytes(Exposition *out, const char *bytes, size_t size) {
        if (reserve(out, size)) {
                memcpy(out->text + out->size, bytes, size);
                out->size += size;
        }
}

static void append(Exposition *out, const char *text) {
        append_bytes(out, text, strlen(text));
}

char *exposition_finish(Exposition *exposition) {
        if (reserve(exposition, 0))
                exposition->text[exposition->size] = '\0';
        else
                free(TAKE_PTR(exposition->text));
        return TAKE_PTR(exposition->text);
}

void expose_typed_family(Exposition *exposition, const char *name, const char *type, const char *help) {
        const char *const pieces[] = { "# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n" };

        exposition->family = name;
        for (size_t i = 0; i < ELEMENTSOF(pieces); i++)
                append(exposition, pieces[i]);
}

void expose_family(Exposition *exposition, const char *name, const char *help) {
        expose_typed_family(exposition, name, endswith(name, "_total") ? "counter" : "gauge", help);
}

static bool needs_escape(char c) {
        return c == '"' || c == '\\';
}

static bool is_plain(const char *text) {
        while (*text >= ' ' && *text <= '~' && !needs_escape(*text))
                text++;
        return *text == '\0';
}

/* One byte that is not UTF-8 would fail the whole scrape. */
static void append_escaped(Exposition *out, const char *value) {
        _cleanup_free_ char *printable = text_printable(value);

        for (const char *c = strempty(printable); *c; c++) {
                if (needs_escape(*c))
                        append(out, "\\");
                append_bytes(out, c, 1);
        }
}

/* Returns whether the sample has any label now. */
static bool append_labels(Exposition *out, bool has_labels, Labels labels) {
        for (size_t i = 0; labels && labels[i]; i += 2, has_labels = true) {
                const char *value = strempty(labels[i + 1]);

                append(out, has_labels ? "," : "{");
                append(out, labels[i]);
                append(out, "=\"");
                (is_plain(value) ? append : append_escaped)(out, value);
                append(out, "\"");
        }
        return has_labels;
}

static void end_sample(Exposition *out, bool has_labels, double value) {
        char number[32];

        /* Most values are whole numbers, which print much faster as such. */
        if (value > -1e16 && value < 1e16 && value == (double) (int64_t) value)
                (void) TEXT_FORMAT(number, "%" PRIi64, (int64_t) value);
        else
                (void) TEXT_FORMAT(number, "%.16g", value);
        append(out, has_labels ? "} " : " ");
        append(out, number);

        if (out->timestamp > 0) {
                (void) TEXT_FORMAT(number, " %" PRIi64, out->timestamp / USEC_PER_MSEC);
                append(out, number);
        }
        append(out, "\n");
}

static void write_sample(Exposition *out, const char *suffix, Labels labels, const char *bound,
                         double value) {
        bool has_labels;

        append(out, out->family);
        append(out, suffix);
        has_labels = append_labels(out, false, labels);
        end_sample(out, append_labels(out, has_labels, bound ? LABELS("le", bound) : NULL), value);
}

void expose(Exposition *exposition, Labels labels, double value) {
        write_sample(exposition, "", labels, NULL, value);
}

void expose_shared(Exposition *exposition, LabelsSpan *span, Labels shared, Labels own, double value) {
        append(exposition, exposition->family);
        if (span->size == 0) {
                span->offset = exposition->size;
                (void) append_labels(exposition, false, shared);
                span->size = exposition->size - span->offset;
        } else if (reserve(exposition, span->size)) /* first, because it may move the text */
                append_bytes(exposition, exposition->text + span->offset, span->size);
        end_sample(exposition, append_labels(exposition, span->size > 0, own), value);
}

void expose_single(Exposition *exposition, const char *name, const char *help, double value) {
        expose_family(exposition, name, help);
        expose(exposition, NULL, value);
}

void expose_histogram(Exposition *exposition, Labels labels, const HistogramBounds bounds,
                      const Histogram *histogram) {
        char bound[32];

        for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
                (void) TEXT_FORMAT(bound, "%g", to_seconds(bounds[i]));
                write_sample(exposition, "_bucket", labels, bound, (double) histogram->at_most[i]);
        }
        write_sample(exposition, "_bucket", labels, "+Inf", (double) histogram->count);
        write_sample(exposition, "_sum", labels, NULL, to_seconds(histogram->sum));
        write_sample(exposition, "_count", labels, NULL, (double) histogram->count);
}
