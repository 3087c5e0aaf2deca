/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses the next operation on a CSI volume. These are pure functions. */
#pragma once

#include "csi/table.h"

/* How often a volume in use is published again if its driver asks for that, checked for expansion, and
 * measured. The kubelet does each about once a minute. */
#define CSI_PERIOD_USEC USEC_PER_MINUTE

/* What the plan depends on besides the volume. */
typedef struct CsiPlanInputs {
        usec_t now;
        bool has_driver;        /* it is registered */
        bool has_driver_specs;  /* the API server has listed the CSIDriver objects */
        const json_t *spec;     /* see driver-spec.h */
        bool is_attached;       /* the Node's volumesAttached has the volume */
        bool knows_all_pods;    /* so no pod that wants the volume is yet to be found */
        bool has_other_staging; /* another volume of the table may be staged from its disk, or on its path */
} CsiPlanInputs;

typedef struct CsiStep {
        CsiAction action;
        Publication *publication; /* whose pod the step is for; NULL for CSI_WAIT and CSI_UNSTAGE */
        usec_t until;             /* for CSI_WAIT: when to plan again; may be USEC_INFINITY */
} CsiStep;

CsiStep csi_plan(const CsiVolume *volume, const CsiPlanInputs *inputs);

/* What must happen before a wanted publication can be set up, or NULL if nothing must. */
const char *csi_obstacle(const Publication *publication, const CsiPlanInputs *inputs);

/* Whether containers may be created with it. A running pod does not wait for the driver after a restart of
 * keelet, if its volume is still mounted. */
bool publication_is_usable(const Publication *publication);
