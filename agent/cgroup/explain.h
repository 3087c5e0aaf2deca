/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's class, limits and scores, each with the arithmetic behind it. */
#pragma once

#include "cgroup/sizing.h"

/* The format is in docs/control.md. The pod must have been through admission. */
json_t *pod_explain(const PodSpec *spec, const Config *config, const Machine *machine);
