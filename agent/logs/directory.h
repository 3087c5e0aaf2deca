/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Container log files, in the kubelet's layout. The runtime writes them; keelet makes their directories and
 * links, and deletes them. */
#pragma once

#include "pod-state/record.h"

#define CONTAINER_LOGS_DIR "/var/log/containers"

char *logs_path(const PodRecord *record, const char *container, uint32_t attempt);

/* Makes the container's log directory and deletes the logs of all runs but the last. Raises *attempt above
 * that of every log there, since the runtime may have forgotten the runs that wrote them. Blocks, so run it
 * on a helper thread. */
int logs_prepare(const PodRecord *record, const char *container, uint32_t *attempt, Error *error);

/* Creates the link to the log in CONTAINER_LOGS_DIR, where log collectors look. */
int logs_link(const PodRecord *record, const char *container, uint32_t attempt, const char *id);

/* Deletes the pod's logs and their links. Blocks, so run it on a helper thread. */
int logs_remove(const PodRecord *record, Error *error);

/* Deletes the pod's logs, except for the last 64 KiB of each container's last run. Needs no free disk space.
 * Blocks, so run it on a helper thread. */
int logs_truncate(const PodRecord *record, Error *error);
