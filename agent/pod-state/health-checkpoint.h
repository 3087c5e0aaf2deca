/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What probes and hooks have shown of a pod's containers and why they were stopped, for a restarted agent.
 * The notes are in memory, under /run, like the containers that they are about. The format is in
 * docs/architecture.md. */
#pragma once

#include "pod-state/state.h"

/* A note that cannot be written costs only its accuracy, so these do not fail. */
void health_checkpoint_save(const PodState *pod);
void health_checkpoint_load(PodState *pod);
