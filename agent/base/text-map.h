/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A map from strings to pointers, with logarithmic look-up. A zeroed TextMap is empty. */
#pragma once

#include "base/macro.h"

typedef struct TextMap {
        void *root;
} TextMap;

/* Copies the key. If the map has the key already, it keeps the old value. */
int text_map_add(TextMap *map, const char *key, const void *value);

/* NULL if the key is not there. */
void *text_map_get(const TextMap *map, const char *key);

static inline bool text_map_is_empty(const TextMap *map) {
        return !map->root;
}

void text_map_done(TextMap *map);
