/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Container log files, in the kubelet's layout. The runtime writes them; the rest is the agent's job. */
#pragma once

#include "pod-state/record.h"

#define CONTAINER_LOGS_DIR "/var/log/containers"

char *logs_path(const PodRecord *record, const char *container, uint32_t attempt);

/* Makes the container's directory and deletes the logs of all runs but the last. *attempt is raised above
 * every log there, since the runtime may have forgotten the runs that wrote them. Slow. */
int logs_prepare(const PodRecord *record, const char *container, uint32_t *attempt, Error *error);

int logs_link(const PodRecord *record, const char *container, uint32_t attempt, const char *id);

/* Slow. */
int logs_remove(const PodRecord *record, Error *error);

/* Deletes the logs but for the last 64 KiB of each container's last run. Needs no room on the disk. */
int logs_cut_to_ends(const PodRecord *record, Error *error);
