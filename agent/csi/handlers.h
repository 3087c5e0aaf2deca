/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the CsiManager asks of its owner. */
#pragma once

#include "api/data-object.h"
#include "base/error.h"

typedef struct CsiHandlers {
        /* A pod may have got further, or the Node may have something to report. */
        Callback on_change;
        /* Finds a Secret for a static pod. The result is valid until the event loop's next turn. */
        int (*find_secret)(void *userdata, const char *pod_uid, const char *name, const DataObject **ret,
                           Error *error);
        void *userdata;
} CsiHandlers;
