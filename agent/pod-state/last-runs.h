/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How each container ended, for the record of a pod that the runtime is about to forget. */
#pragma once

#include "pod-state/state.h"

/* NULL when out of memory. */
json_t *last_runs_format(const PodState *pod);
/* For a new state. runs may be NULL. */
void last_runs_restore(PodState *pod, const json_t *runs);
