/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs one container's probes, and writes their results into its state. */
#pragma once

#include "pod/container.h"

/* Starts the probes that the container's state calls for, and stops the others. */
void container_sync_probes(Container *container);

void container_free_probes(Container *container);

/* What was wrong at that probe's last check, or NULL. It may hold the container's own output. */
const char *container_probe_message(const Container *container, ProbeKind kind);
