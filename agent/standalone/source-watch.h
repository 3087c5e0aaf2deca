/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the manifest and the policy directories whenever they change, and hands the result to the pods. */
#pragma once

#include "base/path-watch.h"
#include "manager/manager.h"
#include "standalone/sources.h"

/* It must not move in memory. A zeroed SourceWatch may be released. */
typedef struct SourceWatch {
        Sources sources;
        PodManager *manager;
        PathWatch *policy_watch, *manifest_watch;
        Timer rescan;
} SourceWatch;

int source_watch_init(SourceWatch *watch, PodManager *manager);
void source_watch_done(SourceWatch *watch);

/* Follows the paths of the manager's configuration, and reads them. */
int source_watch_configure(SourceWatch *watch);

/* Takes in a change that has been noticed but not read yet. */
void source_watch_flush(SourceWatch *watch);

/* Drops a file that is not there and stays in force, for the SourceWatch in userdata. False if the path
 * names none. */
bool source_watch_forget(void *userdata, const char *path);
