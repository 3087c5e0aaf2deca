/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The static pod directory: which pods its files ask for. A file that is broken, empty or unreadable goes on
 * asking for what it last did, so that a slip in an editor never stops a pod. */
#pragma once

#include "base/text.h"
#include "model/pod.h"
#include "source/files.h"

typedef struct Manifest {
        char *path;
        Digest digest; /* of the text last read */
        Problems problems;
        PodSpecList pods; /* from the last good text */
} Manifest;

/* A zeroed ManifestDir is empty. */
typedef struct ManifestDir {
        PodSpecList wanted; /* no two of them collide */
        FileReports reports;
        ARRAY(Manifest) manifests;
} ManifestDir;

void manifest_dir_done(ManifestDir *directory);

/* Before the first scan: makes a pod that runs the last good content of its file. */
int manifest_dir_remember(ManifestDir *directory, PodSpec *spec);

/* Reads the directory again, and logs the problems that are new. With a NULL path no pod is wanted. When it
 * fails, the same pods are wanted as before. */
int manifest_dir_scan(ManifestDir *directory, const char *path, const char *node_name);
