/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For --observe: keeps an evictor's table in step with the pods that a kubelet runs. It only reads: the API
 * server, the manifest directory, the cgroup tree and the names of log directories. */
#pragma once

#include "eviction/memory/evictor.h"
#include "node/machine.h"

typedef struct ObservedPods ObservedPods;

/* The arguments must outlive the result. */
int observed_pods_new(sd_event *event, const Config *config, const Machine *machine, const char *node_name,
                      Evictor *evictor, ObservedPods **ret);
ObservedPods *observed_pods_free(ObservedPods *observed);

/* Why the kubepods cgroup is not being watched, and why the API server's pods are not known. Each is NULL if
 * there is no problem. */
const char *observed_pods_tree_problem(const ObservedPods *observed);
const char *observed_pods_api_problem(const ObservedPods *observed);

/* Counts only the pods whose cgroup the evictor watches. */
size_t observed_pods_watched_count(const ObservedPods *observed);
