/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs one container's probes, and puts what they show into its state. */
#pragma once

#include "pod/pod.h"

/* Starts the probes that the container's state calls for, and stops the others. */
void container_sync_probes(Container *container);

void container_free_probes(Container *container);
