/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The manifest directory, staticPodURL and the policy directory as a source of pods. It runs the static pods
 * of any node. On a node without a cluster it also stands in for the API server's admission, the
 * scheduler, the workloads' controllers and kube-proxy. */
#pragma once

#include "manager/manager.h"
#include "standalone/schedule.h"
#include "standalone/sources.h"

typedef struct Standalone Standalone;

/* Registers as the manager's source of static pods. cluster_classes must outlive it. */
int standalone_new(PodManager *manager, const LocalPolicy *cluster_classes, Standalone **ret);
Standalone *standalone_free(Standalone *standalone);

/* Call it once, after the manager has adopted its pods, so that a pod with a broken manifest runs on. */
int standalone_remember_pods(Standalone *standalone);
/* Watches the paths that the configuration names now, and reads them. Starts to fetch its URL. */
int standalone_configure(Standalone *standalone);
/* Reads the directories now if a change has been noticed but not read yet. */
void standalone_flush(Standalone *standalone);
/* Makes the next reconciliation repeat admission for the static pods that have not started. */
void standalone_cluster_classes_changed(Standalone *standalone);

/* What the directories held at the last scan. */
const Sources *standalone_sources(const Standalone *standalone);
/* staticPodURL without its secrets, or NULL. */
const char *standalone_url(const Standalone *standalone);
/* Adds what is wrong beyond the files' texts, such as a pod that runs on although no manifest names it. */
void standalone_find_problems(const Standalone *standalone, Problems *problems);
/* Treats a missing file whose last good version is still in force (see absence.h) as removed, and so deletes
 * its pods and objects. False if the path names no such file. */
bool standalone_forget_file(Standalone *standalone, const char *path);

/* The cordon is stored, and so outlasts restarts and reboots. */
extern const char *const cordon_names[];
Cordon standalone_cordon(const Standalone *standalone);
/* Only for a node without a cluster. If the new cordon cannot be saved, the old one stays. */
int standalone_set_cordon(Standalone *standalone, Cordon cordon);
/* Whether a drain removes the pod, or is waiting for it to stop. */
bool standalone_pod_is_drainable(const PodView *pod);

/* An array of the objects of one kind that are in force, with their status. NULL when out of memory. */
json_t *standalone_list_objects(const Standalone *standalone, Kind kind);

/* These fail with -ENOENT if there is no such object. */

/* Deletes a pod that a controller has made, and so has it replaced. */
int standalone_delete_pod(Standalone *standalone, const PodView *pod, Error *error);
/* Deletes a Job that a CronJob has made, with its pods. */
int standalone_delete_job(Standalone *standalone, const Metadata *name, Error *error);
/* See claims_delete(). */
int standalone_delete_claim(Standalone *standalone, const Metadata *name, bool dry_run, Error *error);
/* See workload_restart() and workload_undo(). */
int standalone_restart_workload(Standalone *standalone, Kind kind, const Metadata *name, Error *error);
int standalone_undo_workload(Standalone *standalone, Kind kind, const Metadata *name, int64_t revision,
                             Error *error);
/* See workload_history_to_json(). */
int standalone_workload_history(const Standalone *standalone, Kind kind, const Metadata *name, json_t **ret,
                                Error *error);
