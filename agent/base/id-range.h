/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ranges of the host's user and group ids, for user namespaces. */
#pragma once
#include "base/macro.h"

/* The ids that an ordinary system uses. A pod's range is a multiple of this. */
#define ID_RANGE_UNIT 65536U

typedef struct IdRange {
        uint32_t first, count;
} IdRange;

/* Finds the lowest range of "count" ids in the pool that starts at a multiple of count, as the kubelet
 * requires, and overlaps none that is taken. It never has the host's own ids. Sorts "taken". Returns false
 * if there is none. */
bool id_range_choose(IdRange pool, uint32_t count, IdRange *taken, size_t n_taken, IdRange *ret);

/* Finds a user's first range in the text of /etc/subuid. Returns -ENOENT if there is none, and -EBADMSG for
 * a malformed one. */
int id_range_find_subordinate(const char *text, const char *user, IdRange *ret);
