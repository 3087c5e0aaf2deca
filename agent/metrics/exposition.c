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

static bool is_plain(const char *text) {
        while (*text >= ' ' && *text <= '~')
                text++;
        return *text == '\0';
}

/* One byte that is not UTF-8 would fail the whole scrape. */
static void write_label(FILE *out, char separator, const char *name, const char *value) {
        _cleanup_free_ char *printable = is_plain(value) ? NULL : text_printable(value);

        (void) fprintf(out, "%c%s=\"", separator, name);
        for (const char *c = is_plain(value) ? value : strempty(printable); *c; c++) {
                if (*c == '"' || *c == '\\')
                        (void) putc_unlocked('\\', out);
                (void) putc_unlocked(*c, out);
        }
        (void) putc_unlocked('"', out);
}

static void write_sample(const Exposition *exposition, const char *suffix, Labels labels, const char *bound,
                         double value) {
        FILE *out = exposition->out;
        char separator = '{';

        (void) fprintf(out, "%s%s", exposition->family, suffix);
        for (size_t i = 0; labels && labels[i]; i += 2, separator = ',')
                write_label(out, separator, labels[i], strempty(labels[i + 1]));
        if (bound)
                write_label(out, separator, "le", bound);
        (void) fprintf(out, "%s %.16g", bound || separator == ',' ? "}" : "", value);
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
