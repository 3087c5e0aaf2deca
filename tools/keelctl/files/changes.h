/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Changes to the node's files. All new text is on the disk before the first of them takes effect, and each
 * file changes in one step. */
#pragma once

#include "keelctl/files/inventory.h"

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
        const Item *present; /* the object as its file has it now; NULL for a new one */
        bool replaces_pod, resizes_pod;
        bool undoes_rollback; /* the workload runs another template than its file has */
        json_t *lost_volumes; /* the names of that pod's emptyDirs; may be NULL */
        /* The file behind any symbolic link, and the temporary file that replaces it. */
        char *target, *staged;
} Change;
typedef ARRAY(Change) Changes;

/* Also removes what was staged and not used. */
void changes_done(Changes *changes);

/* Locks out other keelctl processes until the returned descriptor is closed. Waits up to 10 s for the lock.
 * Negative if neither directory exists. */
int changes_lock(const Layout *layout);

/* Copies the path. To create or replace a file, the caller then sets the text, which the change owns. */
Change *changes_add(Changes *changes, Action action, const Item *item, const char *path);

json_t *change_to_json(const Change *change);
/* "created", "configured", "unchanged" or "deleted". */
const char *change_outcome(const Change *change);

/* Makes the changes and prints them. With --dry-run it only prints. Returns the exit status. */
int changes_carry_out(Changes *changes, const Arguments *arguments);
