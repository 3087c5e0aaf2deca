/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Changes to the node's files. All new text is on the disk before the first of them takes effect, and each
 * file changes in one step. */
#pragma once

#include "keelctl/inventory.h"

typedef enum Action {
        ACTION_KEEP,
        ACTION_CREATE,
        ACTION_REPLACE,
        ACTION_DELETE,
} Action;

typedef struct Change {
        Action action;
        const Item *item;
        char *path, *text;
        bool replaces_pod;
        json_t *lost_volumes;  /* the names of that pod's emptyDirs; may be NULL */
        char *target, *staged; /* the file behind any link, and its successor */
} Change;
typedef ARRAY(Change) Changes;

/* Also removes what was staged and not used. */
void changes_done(Changes *changes);

/* Keeps other keelctls out until the returned descriptor is closed, for up to 10 s. Without a directory
 * there is none. */
int changes_lock(const Layout *layout);

/* These return the exit status. The first copies the path and takes over the text. */
int changes_add(Changes *changes, Action action, const Item *item, const char *path, char *text);

/* Prints what was done. Under --dry-run, that is all it does. */
int changes_carry_out(Changes *changes, const Arguments *arguments);
