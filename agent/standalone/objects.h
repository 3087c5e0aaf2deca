/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The policy objects and the Node, as a node without an API server shows them to keelctl. */
#pragma once

#include "standalone/static-pod.h"

/* See standalone_list_objects(). */
json_t *policy_objects_list(const StaticPods *owner, Kind kind);
