/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pods and the policy that the manifest directory, staticPodURL and the policy directory ask for
 * together. Where two files define the same name, the file that had the name first keeps it. A URL counts as
 * a file. */
#pragma once

#include "admission/local-policy.h"
#include "standalone/directory.h"

typedef struct SourceSettings {
        const char *manifest_path, *policy_path; /* either may be NULL */
        const char *url;                         /* staticPodURL without its secrets, or NULL */
        const char *node_name;                   /* NULL to read only policy */
        bool in_cluster;
        bool is_quiet; /* unless set, new problems are logged */
        LastGoodStore store;
        usec_t linger, append_wait; /* see Scan */
        size_t reads_max; /* of changed files in one scan, the rest being left to the next; 0 for all */
} SourceSettings;

/* A zeroed Sources is empty. */
typedef struct Sources {
        PodSpecList wanted;   /* no two of them collide */
        LocalPolicy policy;   /* in the order of kind, namespace and name */
        bool policy_changed;  /* in the last scan */
        bool is_complete;     /* all manifests were read, so no pod is missing from "wanted" */
        bool url_is_complete; /* likewise for the pods of staticPodURL */
        size_t n_unread;      /* changed files left to read; until that is 0, the above stay as they were */
        usec_t next_scan;     /* when a scan is due even without a change, or USEC_INFINITY */

        SourceDirectory policy_files, manifests, urls;
        bool is_pruned; /* the store holds no copies of files that were dropped */
} Sources;

void sources_done(Sources *sources);

/* How many changed files are unread, or are waiting for the last lines that they lost. */
size_t sources_count_pending(const Sources *sources);

/* Call it for each running static pod before the first scan, so it stays wanted if its file is broken.
 * is_gone says that nothing of the pod is left on the node. A missing file of which that holds for all pods
 * is dropped at once, since there is nothing to protect. */
int sources_remember(Sources *sources, PodSpec *spec, bool is_gone);

/* Likewise for a workload or a Service that was in force when keelet last ran. */
int sources_remember_object(Sources *sources, const SourceSettings *settings, PolicyObject *object);

/* Reads both directories again. A directory that cannot be read keeps asking for what it did before. now is
 * monotonic. */
int sources_scan(Sources *sources, const SourceSettings *settings, usec_t now);

/* Makes the next scan read even the files whose timestamps show no change, as after a write through mmap()
 * or by another NFS client. It applies to the files with this name, or to all if the name is NULL. */
void sources_forget_versions(Sources *sources, const char *name);

/* Takes the result of a fetch of settings->url: the body, or else why there is none. Returns whether a scan
 * is needed to apply it. */
bool sources_take_body(Sources *sources, const SourceSettings *settings, const Text *body,
                       const char *failure, usec_t now);

/* Makes the next scan drop a file that is missing and still in force. False if the path names none. */
bool sources_forget(Sources *sources, const char *path);

/* The paths of the files that are missing and still in force. */
json_t *sources_absent_files(const Sources *sources);

/* Reads a file of the manifest directory that the last scan skipped, such as "web.yaml.bak", and that a
 * kubelet would have read. Returns NAMESPACE/NAME of a pod that only this file has, or else "". */
FieldPath sources_find_skipped_pod(const Sources *sources, const SourceSettings *settings,
                                   const FileReport *report);
