/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The API objects that an assigned pod's containers need to start. They are saved under /run, so they
 * survive a restart of the agent but not a reboot. An agent that starts during an outage uses them. */
#pragma once

#include "pod/pod.h"

typedef struct AssignmentCheckpoint AssignmentCheckpoint;

/* Saves the Services, Secrets and ConfigMaps that the pod sees. Call it only while the pod's volumes have
 * all their files. */
void assignment_checkpoint_save(const Pod *pod);
/* Replaces the saved objects with the order to stop the pod. */
void assignment_checkpoint_save_termination(const Pod *pod, OptionalInt deletion_grace_seconds);

/* For a pod that is being adopted. NULL if there are no saved objects. If the pod was terminating, this
 * resumes the termination. */
AssignmentCheckpoint *assignment_checkpoint_load(Pod *pod);
AssignmentCheckpoint *assignment_checkpoint_free(AssignmentCheckpoint *checkpoint);

/* Makes the checkpoint the source of the pod's Services, Secrets and ConfigMaps. */
void assignment_checkpoint_get_objects(AssignmentCheckpoint *checkpoint, ReferencedObjects *objects);
