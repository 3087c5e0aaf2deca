/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state behind a CsiManager, and the loop that starts each volume's next operation and records its
 * result. */
#pragma once

#include "csi/operation.h"
#include "csi/plan.h"

typedef struct CsiManager {
        CsiContext context;
        CsiTable table;
        Timer timer; /* calls csi_reconcile() */

        json_t *attached;       /* has a member for each name in the Node's volumesAttached */
        bool knows_all_pods[2]; /* by CsiVolume.is_in_tree */
        bool has_changed;       /* since CsiHandlers.on_change was last called */
} CsiManager;

CsiPlanInputs csi_plan_inputs(const CsiManager *manager, const CsiVolume *volume);

/* Plans again on the loop's next turn, and then calls on_change. */
void csi_reconcile_soon(CsiManager *manager);

/* Has a wanted publication set up again if its mount has gone. */
void csi_check_mount(CsiManager *manager, Publication *publication);

/* The handlers of the timer and of CsiContext.on_done. Their userdata is the manager. */
void csi_reconcile(void *userdata);
void csi_operation_finished(void *userdata, CsiOperation *operation, const Error *error);
