/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes Prometheus's text format. All samples of a family must follow its heading. */
#pragma once

#include "base/histogram.h"
#include "base/text.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* A zeroed Exposition is empty. It has a buffer of its own, because open_memstream() copies and clears its
 * megabytes each time that they double. */
typedef struct Exposition {
        char *text;
        size_t size, capacity;
        bool is_exhausted;
        usec_t timestamp; /* a real time for each sample; 0 for none */
        const char *family;
} Exposition;

/* Returns the text, for the caller to free. NULL if memory ran out. */
char *exposition_finish(Exposition *exposition);

/* Alternating names and values, up to a NULL name. A value may be any text, or NULL for "". */
typedef const char *const Labels[];
#define LABELS(...) ((Labels){ __VA_ARGS__, NULL })

/* Begins a counter if the name ends in _total, and otherwise a gauge. */
void expose_family(Exposition *exposition, const char *name, const char *help);
void expose_typed_family(Exposition *exposition, const char *name, const char *type, const char *help);

/* The labels may be NULL. */
void expose(Exposition *exposition, Labels labels, double value);
void expose_histogram(Exposition *exposition, Labels labels, const HistogramBounds bounds,
                      const Histogram *histogram);

/* Where an exposition has the text of some labels. Zeroed, it has none yet. */
typedef struct LabelsSpan {
        size_t offset, size;
} LabelsSpan;

/* For labels that many samples share: they are formatted for the first, and copied from the span for the
 * others. The sample's own labels follow them, and may be NULL. */
void expose_shared(Exposition *exposition, LabelsSpan *span, Labels shared, Labels own, double value);

/* A family with one sample. */
void expose_single(Exposition *exposition, const char *name, const char *help, double value);

static inline double to_seconds(usec_t time) {
        return (double) time / USEC_PER_SEC;
}
