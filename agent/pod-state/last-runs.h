/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How each container ended, as stored in the record of a pod whose containers are about to be removed from
 * the runtime. */
#pragma once

#include "pod-state/state.h"

/* NULL when out of memory. */
json_t *last_runs_format(const PodState *pod);
/* Call it on a state that has no runs yet. runs may be NULL. */
void last_runs_restore(PodState *pod, const json_t *runs);
