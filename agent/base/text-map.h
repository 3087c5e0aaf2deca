/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds pointers by text, in logarithmic time. A zeroed TextMap is empty. */
#pragma once

#include "base/macro.h"

typedef struct TextMap {
        void *root;
} TextMap;

/* Copies the key. A key that is there keeps its first value. */
int text_map_add(TextMap *map, const char *key, const void *value);

/* NULL if the key is not there. */
void *text_map_get(const TextMap *map, const char *key);

void text_map_done(TextMap *map);
