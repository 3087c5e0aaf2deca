/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Edits the text of containerd's config.toml, by adding and removing whole lines. Nothing here parses the
 * operator's TOML: the settings come from a dump, the output of "containerd config dump", which has one to a
 * line.
 *
 * The results are in the arena. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The text without the small-node handler and the hourly statistics. NULL if only one of the comments around
 * the handler is left. */
const char *containerd_config_remove_small_node(Arena *arena, const char *text);

/* The text with the small-node handler. NULL on failure. */
const char *containerd_config_add_handler(Arena *arena, const char *text, const char *dump, Error *error);

/* The text in which containerd collects CPU statistics once an hour. It must have the small-node handler. */
const char *containerd_config_add_hourly_stats(Arena *arena, const char *text);

/* The text in which the small-node handler, if there is one, no longer passes on the shim group. keelet
 * gives no new pod that handler, and the pods that have it can still restart their containers. */
const char *containerd_config_stop_sharing(Arena *arena, const char *text);

/* The text with the default handler written out, because containerd 1.x forgets its built-in handler once
 * the file has any other. NULL on failure. */
const char *containerd_config_add_default(Arena *arena, const char *text, const char *dump, Error *error);

/* Whether containerd reads every container's CPU time once a second, as 2.3 does unless its file sets
 * another period. Older versions have no such setting. */
bool containerd_dump_lacks_stats_period(Arena *arena, const char *dump);

/* The first setting of one dump that is missing from a later one, or NULL if there is none. */
const char *containerd_dump_find_lost(Arena *arena, const char *before, const char *after);
