/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What devices add to a container, as JSON, so that it can be stored. Any member may be missing:
 *
 *   env, annotations  objects
 *   nodes             containerPath, hostPath, permissions
 *   mounts            containerPath, hostPath, readOnly, and propagation as CRI numbers it
 *   groups            numbers
 *   overrides         the variables and mount paths that win over the pod's own, as CDI's do
 *   cdi               ids of CDI devices */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "plugin.pb-c.h"

/* Later variables win, and what the lists have already is not added again. */
int edits_merge(json_t *edits, const json_t *more);

/* Fails if the answer makes no sense. */
int edits_from_allocation(const Plugin__Allocation *allocation, json_t **ret, Error *error);

/* "VENDOR/CLASS=NAME" */
bool cdi_id_is_valid(const char *id);
