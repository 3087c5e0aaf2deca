/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For keelctl explain: a pod's QoS class, cgroup limits and OOM scores, each with its arithmetic. */
#pragma once

#include "cgroup/sizing.h"

/* The format is in docs/reference/control.md. The pod must have been through admission. */
json_t *pod_explain(const PodSpec *spec, const Config *config, const Machine *machine);
