/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a RuntimeClass's overhead covers what its sandboxes take. */
#pragma once

#include "base/macro.h"

typedef struct Overhead {
        int64_t memory_bytes, cpu_millis;
} Overhead;

/* A class may well declare no overhead for a sandbox that takes next to nothing. */
bool overhead_lacks_memory(Overhead declared, Overhead measured);
bool overhead_lacks_cpu(Overhead declared, Overhead measured);
