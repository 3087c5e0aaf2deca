/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/exposition.h"

#include <inttypes.h>

void expose_typed_family(Exposition *exposition, const char *name, const char *type, const char *help) {
        exposition->family = name;
        (void) fprintf(exposition->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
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
static void write_escaped(FILE *out, const char *value) {
        _cleanup_free_ char *printable = text_printable(value);

        for (const char *c = strempty(printable); *c; c++) {
                if (needs_escape(*c))
                        (void) putc_unlocked('\\', out);
                (void) putc_unlocked(*c, out);
        }
}

/* A scrape has tens of thousands of labels, and fprintf() would take most of its time. */
static void write_label(FILE *out, char separator, const char *name, const char *value) {
        (void) putc_unlocked(separator, out);
        (void) fputs_unlocked(name, out);
        (void) putc_unlocked('=', out);
        (void) putc_unlocked('"', out);
        if (is_plain(value))
                (void) fputs_unlocked(value, out);
        else
                write_escaped(out, value);
        (void) putc_unlocked('"', out);
}

/* Most values are whole numbers, which print much faster as such. */
static void write_value(FILE *out, double value) {
        if (value > -1e16 && value < 1e16 && value == (double) (int64_t) value)
                (void) fprintf(out, " %" PRIi64, (int64_t) value);
        else
                (void) fprintf(out, " %.16g", value);
}

static void write_sample(const Exposition *exposition, const char *suffix, Labels labels, const char *bound,
                         double value) {
        FILE *out = exposition->out;
        char separator = '{';

        (void) fputs_unlocked(exposition->family, out);
        (void) fputs_unlocked(suffix, out);
        for (size_t i = 0; labels && labels[i]; i += 2, separator = ',')
                write_label(out, separator, labels[i], strempty(labels[i + 1]));
        if (bound)
                write_label(out, separator, "le", bound);
        if (bound || separator == ',')
                (void) putc_unlocked('}', out);
        write_value(out, value);
        if (exposition->timestamp > 0)
                (void) fprintf(out, " %" PRIi64, exposition->timestamp / USEC_PER_MSEC);
        (void) putc_unlocked('\n', out);
}

void expose(const Exposition *exposition, Labels labels, double value) {
        write_sample(exposition, "", labels, NULL, value);
}

void expose_single(Exposition *exposition, const char *name, const char *help, double value) {
        expose_family(exposition, name, help);
        expose(exposition, NULL, value);
}

void expose_histogram(const Exposition *exposition, Labels labels, const HistogramBounds bounds,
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
