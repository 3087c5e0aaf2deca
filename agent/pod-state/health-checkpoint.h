/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saves the results of a pod's probes and hooks, and why its containers were stopped, for a restarted agent.
 * The checkpoint is under /run, and so ends with the boot, like the containers. The format is in
 * docs/internals/architecture.md. */
#pragma once

#include "pod-state/state.h"

/* Neither reports a failure: without the checkpoint, the probes just start afresh. */
void health_checkpoint_save(const PodState *pod);
void health_checkpoint_load(PodState *pod);
