/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds the cgroups of the system's and Kubernetes' own services to systemReserved and kubeReserved, where
 * enforceNodeAllocatable asks for that. keelet neither creates these cgroups nor takes a limit off them. */
#pragma once

#include "base/timer.h"
#include "base/work.h"
#include "cgroup/path.h"

/* Each value is 0 if it is to be left as it is. */
typedef struct ReservedLimits {
        CgroupPath path; /* empty if nothing is enforced */
        int64_t cpu_weight, memory_bytes, pids;
} ReservedLimits;

ReservedLimits reserved_limits(const Reservation *reservation, CgroupDriver driver);

typedef struct Reservations {
        sd_event *event;
        ReservedLimits wanted[2], applying[2];
        Work *work;
        Timer timer;
        char *problem; /* the last failure, until a success */
} Reservations;

int reservations_init(Reservations *reservations, sd_event *event);
void reservations_done(Reservations *reservations);

/* Cheap when nothing differs. A failure is logged, and tried again. */
void reservations_configure(Reservations *reservations, const Config *config, CgroupDriver driver);
