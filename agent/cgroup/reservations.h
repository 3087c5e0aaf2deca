/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds the cgroups of the system's and Kubernetes' own services to systemReserved and kubeReserved, where
 * enforceNodeAllocatable asks for that. keelet neither creates these cgroups nor takes a limit off them.
 * Also protects the reserved memory from reclaim. */
#pragma once

#include "base/timer.h"
#include "base/work.h"
#include "cgroup/path.h"
#include "node/machine.h"

/* Each value is 0 if it is to be left as it is. */
typedef struct ReservedLimits {
        CgroupPath path; /* empty if nothing is enforced */
        int64_t cpu_weight, memory_bytes, pids;
        int64_t memory_min_bytes;
} ReservedLimits;

/* The memory.low of a cgroup at the top of the hierarchy. The path is empty if there is nothing
 * to protect. */
typedef struct ReservedProtection {
        CgroupPath path;
        int64_t low_bytes;
} ReservedProtection;

/* Each has an item for systemReserved, and one for kubeReserved unless both are for the same cgroup. The
 * last protection is for systemd. */
typedef struct ReservedValues {
        ReservedLimits limits[2];
        ReservedProtection protections[3];
} ReservedValues;

ReservedValues reserved_values(const Config *config, const Machine *machine, CgroupDriver driver);

typedef struct Reservations {
        sd_event *event;
        bool is_configured;
        ReservedValues wanted, applying;
        Work *work;
        Timer timer;
        char *problem; /* the last failure, until a success */
} Reservations;

int reservations_init(Reservations *reservations, sd_event *event);
void reservations_done(Reservations *reservations);

/* Cheap when nothing differs. A failure is logged, and tried again. */
void reservations_configure(Reservations *reservations, const Config *config, const Machine *machine,
                            CgroupDriver driver);
