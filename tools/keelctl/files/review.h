/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the daemon's own decoding and admission over some files. */
#pragma once

#include "admission/quota.h"
#include "keelctl/files/inventory.h"
#include "standalone/sources.h"

typedef struct Review {
        /* Set by the caller. */
        Layout layout;
        Inventory given;
        bool is_for_this_node; /* the files are about to be applied to this node */

        LocalPolicy policy; /* the given objects, and those of the node that they do not replace */
        Sources node;
        PodSpecList pods; /* admitted or refused */
        json_t *problems, *skipped;
        bool failed;
} Review;

void review_done(Review *review);

/* Reads the operands, and leaves their problems in given.reports. The exit status is a failure only if the
 * review itself could not be made. */
int review_operands(Review *review, const Arguments *arguments);
