/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When each pod is stopped as the node shuts down, and how long it gets. */
#pragma once

#include "api/pod/spec.h"
#include "config/config.h"

/* The index of the pod's stage. There must be at least one stage, and the lowest priority comes first. */
size_t shutdown_stage_of(const ShutdownStage *stages, size_t count, const PodSpec *spec);

int64_t shutdown_grace_seconds(const ShutdownStage *stage, const PodSpec *spec);

usec_t shutdown_duration(const ShutdownStage *stages, size_t count);
