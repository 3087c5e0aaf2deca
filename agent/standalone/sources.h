/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pods and the policy that the manifest and the policy directories ask for together. Where two files
 * claim one name, the file that had it keeps it. */
#pragma once

#include "admission/local-policy.h"
#include "standalone/directory.h"

typedef struct SourceSettings {
        const char *manifest_path, *policy_path; /* either may be NULL */
        const char *node_name;                   /* NULL to read only policy */
        bool in_cluster;
        bool is_quiet; /* otherwise the problems that are new are logged */
        LastGoodStore store;
        usec_t linger, append_wait; /* see Scan */
        size_t reads_max; /* how many changed files one scan reads before it leaves the rest to the next; 0
                             for all */
} SourceSettings;

/* A zeroed Sources is empty. */
typedef struct Sources {
        PodSpecList wanted;  /* no two of them collide */
        LocalPolicy policy;  /* in the order of kind, namespace and name */
        bool policy_changed; /* in the last scan */
        bool is_complete; /* all manifests were read, so a pod that is not among the wanted ones is unwanted
                           */
        size_t n_unread;  /* while any files are, all of the above stays as it was */
        usec_t next_scan; /* when one is due even if nothing changes, or USEC_INFINITY */

        SourceDirectory policy_files, manifests;
        bool is_pruned;
} Sources;

void sources_done(Sources *sources);

/* Before the first scan, for each pod that runs. */
int sources_remember(Sources *sources, PodSpec *spec);

/* Reads both directories again. When one fails, it asks for the same as before. now is monotonic. */
int sources_scan(Sources *sources, const SourceSettings *settings, usec_t now);

/* Has the next scan drop a file that is not there and stays in force. False if the path names none. */
bool sources_forget(Sources *sources, const char *path);

/* The paths of those files. */
json_t *sources_absent_files(const Sources *sources);
