/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The LimitRanger admission plugin: the defaults and bounds from the LimitRanges of a pod's namespace. */
#pragma once

#include "admission/local-policy.h"

/* Fills in the default requests and limits. Of two LimitRanges' defaults, the first in the policy wins. */
void limit_ranges_apply(const LocalPolicy *policy, PodSpec *spec);

/* Adds a refusal for each bound that the pod is outside of. */
void limit_ranges_check(const LocalPolicy *policy, const PodSpec *spec, Problems *problems);

/* The LimitRange that would give a container of this pod a default for this request or limit, or NULL. */
const PolicyObject *limit_range_defaulting(const LocalPolicy *policy, const PodSpec *spec, Bound bound,
                                           const char *resource);
