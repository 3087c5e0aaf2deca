/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The assignments in the kubelet's two checkpoints. keelet keeps its own there too, so that either agent can
 * take over from the other. No I/O. */
#pragma once

#include "topology/assignments.h"

/* Both are in the kubelet's root directory. */
#define CPU_CHECKPOINT "cpu_manager_state"
#define MEMORY_CHECKPOINT "memory_manager_state"

/* These return NULL when out of memory. */
char *cpu_checkpoint_format(const Assignments *assignments);
char *memory_checkpoint_format(const Assignments *assignments);

/* Gets the reason why an entry of a checkpoint was dropped. */
typedef void (*DropHandler)(void *userdata, const char *pod_uid, const char *container, const char *reason);

/* These add each entry that still fits the machine, the reservations and the entries before it. They return
 * -EBADMSG if the checkpoint is damaged. */
int cpu_checkpoint_restore(Assignments *assignments, const char *text, DropHandler on_drop, void *userdata);
int memory_checkpoint_restore(Assignments *assignments, const char *text, DropHandler on_drop,
                              void *userdata);
