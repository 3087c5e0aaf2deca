/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text-map.h"

#include <search.h>
#include <string.h>

typedef struct Entry {
        const char *key;
        const void *value;
        char text[];
} Entry;

static int compare_entries(const void *a, const void *b) {
        return strcmp(((const Entry *) a)->key, ((const Entry *) b)->key);
}

int text_map_add(TextMap *map, const char *key, const void *value) {
        size_t size = strlen(key) + 1;
        Entry *entry = malloc(sizeof(Entry) + size), **slot;

        if (!entry)
                return -ENOMEM;
        entry->key = memcpy(entry->text, key, size);
        entry->value = value;

        slot = tsearch(entry, &map->root, compare_entries);
        if (!slot || *slot != entry)
                free(entry);
        return slot ? 0 : -ENOMEM;
}

void *text_map_get(const TextMap *map, const char *key) {
        Entry **slot = key ? tfind(&(Entry){ .key = key }, &map->root, compare_entries) : NULL;

        return slot ? (void *) (*slot)->value : NULL;
}

void text_map_done(TextMap *map) {
        tdestroy(TAKE_PTR(map->root), free);
}
