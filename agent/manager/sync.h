/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which pods exist: admits those that a source wants, and deletes those that none does. */
#pragma once

#include "pod/pod.h"

typedef struct Intake {
        PodContext *context;
        PodList *pods;

        /* Nothing static is admitted or deleted while this is NULL. It is set with the context's policy. */
        const PodSpecList *wanted;
} Intake;

/* Returns how soon it must run again even if nothing changes, or USEC_INFINITY. */
usec_t intake_run(Intake *intake);

/* After a change of policy: has the next run admit anew the pods that have not started and are affected. */
void intake_reconsider(Intake *intake);
