/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where this node's files are. */
#pragma once

#include "config/config.h"
#include "keelctl/keelctl.h"

typedef struct Layout {
        Config *config;
        const char *manifest_path, *policy_path; /* either may be NULL */
        json_t *status;                          /* the daemon's, if it was asked */
} Layout;

/* Prints the problems if it returns NULL. */
Config *config_load_aloud(const char *path);

/* From the options, or the defaults. Like the next, it returns the exit status. */
int layout_from_options(const Arguments *arguments, Layout *ret);

/* Without options that say otherwise, a daemon that runs has the last word. */
int layout_from_daemon(const Arguments *arguments, Layout *ret);

void layout_done(Layout *layout);

static inline bool layout_in_cluster(const Layout *layout) {
        return json_object_get(layout->status, "cluster");
}
