/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An API server that answers the agent's calls and watches from memory, in place of agent/kube-client. It
 * outlives the agent, and has one namespace. An object's key is "RESOURCE/NAME", as in "pods/web". */
#pragma once

#include "base/json.h"
#include "base/timer.h"

void fake_cluster_start(sd_event *event);
void fake_cluster_stop(void);

/* Creates the object, or applies the YAML to it as a strategic merge patch. Lists are replaced whole, but
 * for conditions. */
void cluster_apply(const char *key, const char *yaml);
/* Creates a pod that is bound to the node. The spec's fields are in flow style, without the braces around
 * them. */
void cluster_add_pod(const char *name, const char *spec);
/* As "kubectl delete": the object stays until the agent has stopped the pod. */
void cluster_delete_pod(const char *name, int grace_seconds);
/* Removes the object at once. */
void cluster_remove(const char *key);
/* NULL if there is no such object. */
const json_t *cluster_get(const char *key);

/* While it is down, calls wait and watches are silent. They list again once it is up. */
void fake_cluster_set_up(bool is_up);
/* Makes it another cluster, with no objects. The agent must be stopped. */
void fake_cluster_replace(const char *server);
