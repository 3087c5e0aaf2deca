/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Edits: what the resource providers add to a container's CRI request, which cri-config/devices.h applies.
 * They are a JSON object, which the checkpoint stores as it is. Any member may be missing:
 *
 *   env, annotations  objects
 *   nodes             device nodes: containerPath, hostPath, permissions
 *   mounts            containerPath, hostPath, readOnly, and propagation as CRI numbers it
 *   groups            supplemental group ids
 *   overrides         the variables and mount paths that win over the pod's own, as CDI's do
 *   cdi               ids of CDI devices */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "plugin.pb-c.h"

/* Appends an item to a list, unless an equal item is there. Takes over the item. Fails for NULL. */
int edits_add(json_t *edits, const char *list, json_t *item);

/* Where both have a variable or an annotation, the one in "more" wins. */
void edits_merge(json_t *edits, const json_t *more);

/* Converts a device plugin's answer for one container. Fails if the answer is malformed. */
int edits_from_allocate_response(const Plugin__ContainerAllocateResponse *response, json_t **ret,
                                 Error *error);

/* Whether the id has the form "VENDOR/CLASS=NAME". */
bool cdi_id_is_valid(const char *id);
