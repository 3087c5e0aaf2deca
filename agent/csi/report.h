/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says what each CSI volume is doing, for a pod's status and for "keelctl get volumes". */
#pragma once

#include "base/progress.h"
#include "csi/table.h"

typedef struct CsiManager CsiManager;

/* Why a volume is not as it is wanted. */
typedef struct CsiProgress {
        Progress progress;
        const char *call; /* the one that fails or is under way, or NULL */
        Error message;
} CsiProgress;

/* Without a publication, explains the volume's unstaging. */
CsiProgress csi_explain(const CsiManager *manager, const CsiVolume *volume, const Publication *publication);

/* The answer of /v1/volumes; see docs/reference/control.md. */
json_t *csi_manager_report(const CsiManager *manager);
