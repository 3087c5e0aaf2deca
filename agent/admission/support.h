/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether this node's kernel, runtime and settings allow the isolation that a pod asks for, with the
 * kubelet's reasons and texts. */
#pragma once

#include "admission/fit.h"
#include "config/config.h"
#include "node/machine.h"

/* If the pod is not supported, this fills in the result's reason and message. */
bool pod_is_supported(const PodSpec *spec, const Config *config, const Machine *machine,
                      bool has_strict_groups, PodAdmitResult *result);
