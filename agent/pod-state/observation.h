/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Brings a pod's state in line with what the runtime lists for it. Nothing here does I/O. */
#pragma once

#include "pod-state/state.h"

/* Keeps the newest sandbox and each container's two newest runs, with the sandboxes that those runs are in.
 * All else in the listing becomes garbage. */
int pod_state_observe(PodState *pod, const RuntimeContainers *listing, usec_t now_realtime);
