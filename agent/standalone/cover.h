/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fewest items whose amounts together cover a need in several dimensions. */
#pragma once

#include "base/arena.h"

#define COVER_DIMENSIONS_MAX 16

typedef struct Amounts {
        __int128 of[COVER_DIMENSIONS_MAX];
} Amounts;

typedef struct CoverItem {
        const Amounts *amounts; /* none is negative */
        size_t id;              /* the caller's */
        bool chosen;
} CoverItem;
typedef ARRAY(CoverItem) CoverItems;

/* Marks the items to take. Among equally small choices, it takes the one that reaches least far into the
 * list. The search is bounded: where it would be long, the choice is one with nothing to spare, which need
 * not be the smallest. -ENOSPC if all of them are not enough. */
int cover_choose(const CoverItems *items, const Amounts *need, size_t n_dimensions);
