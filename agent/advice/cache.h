/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Estimates how much page cache a container needs, as opposed to what it holds. No I/O. */
#pragma once

#include "cgroup/memory.h"

/* Pages are being read again and again if at most this share of the refaults are the first of their page. */
#define DISTINCT_SHARE_MAX (2.0 / 3)

/* "use" is the container's now, and "before" its reading from before it began to refault. distinct_share is
 * the fraction of the refaults since then that were the first of their page, or 0 if that is unknown. A
 * working set above most_bytes is streamed rather than cached, and does not count. */
int64_t cache_needed_bytes(const MemoryUse *use, const MemoryUse *before, double distinct_share,
                           int64_t most_bytes);
