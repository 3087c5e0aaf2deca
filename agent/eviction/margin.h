/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How far the kernel's counters can be from the truth. Each CPU collects changes before it adds them to a
 * counter, so the error grows with the number of CPUs and the size of a page. */
#pragma once

#include "eviction/shortage.h"

typedef struct MachineSize {
        int64_t cpus, page_bytes, memory_bytes;
} MachineSize;

/* What a CPU charges to a cgroup at a time. */
int64_t charge_batch_bytes(const MachineSize *machine);

/* The most by which a reading of a scope's headroom can be too high. */
int64_t headroom_error_bytes(const MachineSize *machine, Scope scope);

/* What to subtract from a reading, so that a quarter of the hard threshold is really left when the headroom
 * reads as critical. It is 0 where the threshold allows for the error by itself, and at most a twentieth of
 * the machine's memory. */
int64_t headroom_margin_bytes(const MachineSize *machine, Scope scope, int64_t hard_threshold);

/* The fastest that the machine is assumed to allocate, in bytes a second. */
int64_t fastest_growth_rate(const MachineSize *machine);
