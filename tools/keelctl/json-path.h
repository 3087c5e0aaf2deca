/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Look-ups in the daemon's answers, by a path such as "status.phase". A missing value is NULL, "" or 0. */
#pragma once

#include "base/json.h"

static inline const json_t *at(const json_t *json, const char *path) {
        for (const char *end; *(end = strchrnul(path, '.')); path = end + 1)
                json = json_object_getn(json, path, (size_t) (end - path));
        return json_object_get(json, path);
}

static inline const char *text_at(const json_t *json, const char *path) {
        return strempty(json_string_value(at(json, path)));
}

static inline long long number_at(const json_t *json, const char *path) {
        return json_integer_value(at(json, path));
}
