/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an API server's admission plugins (LimitRanger, Priority and RuntimeClass) do to a new pod, done here
 * for static pods. Node admission is in fit.h and support.h. */
#pragma once

#include "admission/local-policy.h"
#include "api/pod/spec.h"
#include "node/machine.h"

/* Returns a copy with its defaults, priority, overhead, placement and runtime handler resolved, or NULL when
 * out of memory. The copy's refusal is set if the pod must not run. What admission found is also added to
 * problems. machine may be NULL, which skips the checks against it. */
PodSpec *pod_admit(const PodSpec *wanted, const LocalPolicy *policy, const Machine *machine,
                   Problems *problems);

/* For a pod that an API server has admitted, which leaves only the runtime handler to resolve. Returns a
 * reference to the same spec if the pod names no RuntimeClass. */
PodSpec *pod_admit_assigned(PodSpec *assigned, const LocalPolicy *classes);
