/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an assigned pod's containers need of the API server to start, kept under /run so that it outlives the
 * agent but not the boot. An agent that starts during an outage goes by it. The format is in
 * docs/architecture.md. */
#pragma once

#include "pod/pod.h"

typedef struct AssignmentCheckpoint AssignmentCheckpoint;

/* Saves the Services, Secrets and ConfigMaps that the pod sees. Call it only while the pod's volumes have
 * all their files. */
void assignment_checkpoint_save(const Pod *pod);
/* Saves that the pod must stop, in place of all that. */
void assignment_checkpoint_save_termination(const Pod *pod, OptionalInt deletion_grace_seconds);

/* For a pod that is being adopted. NULL if there are no saved objects. If the pod was terminating, this has
 * it go on with that. */
AssignmentCheckpoint *assignment_checkpoint_load(Pod *pod);
AssignmentCheckpoint *assignment_checkpoint_free(AssignmentCheckpoint *checkpoint);

/* Has the pod's Services and objects come from the checkpoint. */
void assignment_checkpoint_get_objects(AssignmentCheckpoint *checkpoint, ReferencedObjects *objects);
