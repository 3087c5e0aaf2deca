/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the LimitRanges of a pod's namespace do to it. */
#pragma once

#include "admission/local-policy.h"

/* Where two ranges give a default, the first in the policy wins. */
void limit_ranges_apply(const LocalPolicy *policy, PodSpec *spec);

/* Adds a refusal for each bound that the pod is outside of. */
void limit_ranges_check(const LocalPolicy *policy, const PodSpec *spec, Problems *problems);

/* The range that would give a container of this pod the bound, if it wrote none. */
const PolicyObject *limit_range_defaulting(const LocalPolicy *policy, const PodSpec *spec, Bound bound,
                                           const char *resource);
