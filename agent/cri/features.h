/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a runtime can do for a pod. A runtime silently ignores the CRI fields that it does not know, so
 * keelet has to find that out beforehand. */
#pragma once
#include "base/macro.h"

typedef struct RuntimeFeatures {
        /* The runtime reports these. */
        bool strict_groups; /* supplementalGroupsPolicy: Strict */
        bool recursive_read_only, user_namespaces;

        /* CRI has no flag for these, so they follow from the runtime's version. */
        bool image_volumes, image_sub_paths, stop_signals;
} RuntimeFeatures;

/* Sets only the features that follow from the version. A runtime that keelet does not know has them all, and
 * one that has not given its name yet has none. */
RuntimeFeatures runtime_features_of_version(const char *name, const char *version);

/* For decisions that are made before the runtime is asked. */
extern const RuntimeFeatures all_runtime_features;
