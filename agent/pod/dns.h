/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's /etc/hosts and resolver, made from the node's. */
#pragma once

#include "pod/pod.h"

/* On the host. */
char *hosts_file_path(Arena *arena, const PodRecord *record);

/* Whether the container gets the agent's /etc/hosts. */
bool container_has_managed_hosts(const Pod *pod, const ContainerSpec *container);

/* NULL when out of memory. */
char *hosts_file_text(const Pod *pod);

/* Writes in place, because running containers have the file mounted. Slow: run it as Work. */
int hosts_file_write(const PodRecord *record, const char *text, Error *error);

/* Adds the host name and the resolver, which only a sandbox that is about to be run needs. */
int cri_add_names(Arena *arena, const Pod *pod, Cri__SandboxConfig *config, Error *error);
