/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/features.h"

#include "base/text.h"

const RuntimeFeatures all_runtime_features = { true, true, true, true, true, true };

RuntimeFeatures runtime_features_of_version(const char *name, const char *version) {
        /* The first version with each feature. */
        static const struct {
                const char *name, *image_volumes, *image_sub_paths, *stop_signals;
        } known[] = {
                { "containerd", "2.1", "2.2", "2.3" },
                { "cri-o", "1.31", "1.33", "1.33" },
        };

        version = startswith(strempty(version), "v") ?: strempty(version);
        for (size_t i = 0; i < ELEMENTSOF(known); i++)
                if (streq(name, known[i].name))
                        return (RuntimeFeatures){
                                .image_volumes = strverscmp(version, known[i].image_volumes) >= 0,
                                .image_sub_paths = strverscmp(version, known[i].image_sub_paths) >= 0,
                                .stop_signals = strverscmp(version, known[i].stop_signals) >= 0,
                        };
        return (RuntimeFeatures){ .image_volumes = name, .image_sub_paths = name, .stop_signals = name };
}
