/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/tally.h"

/* Later ones count only in the total. */
#define CLASSES_MAX 32U

const HistogramBounds pod_start_bounds = { 250000,   500000,   1000000,  2000000,  3000000,   5000000,
                                           10000000, 20000000, 30000000, 60000000, 120000000, 600000000 };

static ClassStarts *find_class(Tally *tally, const char *name) {
        _cleanup_free_ char *copy = NULL;
        ClassStarts *added;

        FOREACH_ITEM(class, tally->starts_by_class)
                if (streq(class->runtime_class, name))
                        return class;

        copy = tally->starts_by_class.count < CLASSES_MAX ? strdup(name) : NULL;
        added = copy ? ARRAY_APPEND(tally->starts_by_class) : NULL;
        if (added)
                added->runtime_class = TAKE_PTR(copy);
        return added;
}

void tally_add_start(Tally *tally, const char *runtime_class, usec_t duration) {
        ClassStarts *class = find_class(tally, strempty(runtime_class));

        histogram_add(&tally->starts, pod_start_bounds, duration);
        if (class)
                histogram_add(&class->durations, pod_start_bounds, duration);
}

void tally_done(Tally *tally) {
        FOREACH_ITEM(class, tally->starts_by_class)
                free(class->runtime_class);
        free(tally->starts_by_class.items);
}
