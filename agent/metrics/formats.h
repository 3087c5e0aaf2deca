/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A snapshot in the forms that the kubelet's clients know. */
#pragma once

#include "metrics/exposition.h"
#include "metrics/snapshot.h"

void expose_cadvisor(Exposition *exposition, const Snapshot *snapshot);
void expose_resources(Exposition *exposition, const Snapshot *snapshot);

/* NULL when out of memory. */
json_t *stats_summary(const Snapshot *snapshot);
