/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a copy of the last good text of each manifest and policy file, for an agent that starts while the
 * file is broken. The format is in docs/internals/architecture.md. */
#pragma once

#include "base/text-map.h"
#include "document/document.h"

/* A zeroed store keeps nothing. */
typedef struct LastGoodStore {
        const char *directory;
        const char *volatile_directory; /* in memory, for files with Secrets */
} LastGoodStore;

int last_good_save(const LastGoodStore *store, const char *path, const Text *text, bool has_secret);

/* -ENOENT if there is no copy, or only a damaged one. */
int last_good_load(const LastGoodStore *store, const char *path, Text *ret);

/* These store keelet's own indexes beside the copies, under names that are no file's path. */
int last_good_save_json(const LastGoodStore *store, const char *name, const json_t *value);
json_t *last_good_load_json(const LastGoodStore *store, const char *name);

/* Pruning removes all copies except those of the paths that were marked. */
int last_good_mark(TextMap *marks, const char *path);
void last_good_prune(const LastGoodStore *store, const TextMap *marks);
