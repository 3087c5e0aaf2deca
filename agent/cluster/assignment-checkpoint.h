/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an assigned pod's containers need of the API server to start, kept under /run so that it outlives the
 * agent but not the boot. An agent that starts during an outage goes by it. The format is in
 * docs/architecture.md. */
#pragma once

#include "pod/pod.h"

typedef struct AssignmentCheckpoint AssignmentCheckpoint;

/* Notes the Services, Secrets and ConfigMaps that the pod sees. Call it only while the pod's volumes have
 * all their files. Does nothing for a pod without an assignment, or one that is ending. */
void assignment_checkpoint_save(const Pod *pod);

/* Notes that the pod must stop, in place of all that. */
void assignment_checkpoint_save_termination(const Pod *pod, OptionalInt deletion_grace_seconds);

/* For a pod that is being adopted: sets its note, or terminates it, or does nothing. */
void assignment_checkpoint_load(Pod *pod);
AssignmentCheckpoint *assignment_checkpoint_free(AssignmentCheckpoint *note);

/* Points the Services and the object finder at the note. */
void assignment_checkpoint_supply(AssignmentCheckpoint *note, ReferencedObjects *objects);

void assignment_checkpoint_remove(const char *uid);
