/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Works out the changes that "keelctl apply" makes and "keelctl diff" shows. Each object gets a file of its
 * own, so that changing one never rewrites another. */
#pragma once

#include "keelctl/files/changes.h"
#include "keelctl/files/review.h"

typedef struct Plan {
        Review review;
        Inventory node;
        Changes changes;
        int lock; /* see changes_lock() */
} Plan;
#define PLAN_EMPTY ((Plan){ .review.is_for_this_node = true, .lock = -EBADF })

/* Reads and checks the operands, and prints their problems. Returns the exit status. */
int plan_make(Plan *plan, const Arguments *arguments);
void plan_done(Plan *plan);

/* Adds the deletion of each of the node's selected items. A file is deleted only if every object in it is
 * selected. Returns the exit status. */
int plan_deletions(const Inventory *node, Changes *changes);
