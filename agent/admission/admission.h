/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an API server does to a new pod, done here for pods that have none. */
#pragma once

#include "admission/local-policy.h"
#include "api/pod/spec.h"
#include "node/machine.h"

/* Returns a copy with its defaults, priority, overhead, placement and runtime handler resolved, or NULL when
 * out of memory. The copy's refusal says if it must not run. What admission itself found is also added to
 * problems. Without a machine, the checks against one are left out. */
PodSpec *pod_admit(const PodSpec *wanted, const LocalPolicy *policy, const Machine *machine,
                   Problems *problems);

/* For a pod that an API server has admitted, which leaves only the handler to resolve. Returns a reference
 * to the same pod if there is none. */
PodSpec *pod_admit_assigned(PodSpec *assigned, const LocalPolicy *classes);
