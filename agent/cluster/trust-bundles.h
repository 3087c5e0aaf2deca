/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cluster's ClusterTrustBundles, which are watched only while a pod projects some. */
#pragma once
#include "cluster/remote-pod.h"

/* A PemFinder, whose userdata is a RemotePod. It gives each certificate once. -EAGAIN until the server
 * answers. */
int trust_bundles_find(void *userdata, Arena *arena, const Volume *volume, const Projection *projection,
                       ProjectedPem *ret, Error *error);

/* Ends the watch if no other pod needs it. */
void trust_bundles_release(RemotePod *remote);
