/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's /etc/hosts and resolver, made from the node's. */
#pragma once

#include "pod-state/view.h"

/* The host path of the pod's /etc/hosts. */
char *hosts_file_path(Arena *arena, const PodRecord *record);

/* Whether the container gets the agent's /etc/hosts. */
bool container_has_managed_hosts(const PodState *pod, const ContainerSpec *container);

/* The domain in the pod's full host name. May be NULL. */
const char *pod_cluster_domain(const Config *config, const PodSpec *spec);

/* NULL when out of memory. */
char *hosts_file_text(const Node *node, const PodState *pod);

/* Writes in place, because running containers have the file mounted. Blocks, so use a helper thread. */
int hosts_file_write(const PodRecord *record, const char *text, Error *error);

/* Checks the host name and adds dns_config, which only RunPodSandbox needs. Sends the kubelet's DNS warning
 * events. */
int cri_add_dns_config(Arena *arena, const Node *node, const PodSpec *spec, Cri__PodSandboxConfig *config,
                       Error *error);
