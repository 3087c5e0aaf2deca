/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ConfigMaps and Secrets that pods refer to. A node may read each only by its name, so each has a watch
 * of its own, from the first time that a pod asks for it until the last such pod is over. */
#pragma once

#include "cluster/remote-pod.h"

/* An ObjectFinder. */
int objects_find(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error);

void objects_release(RemotePod *remote);
