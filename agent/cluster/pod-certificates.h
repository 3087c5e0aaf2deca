/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The certificates of podCertificate sources. For each, keelet makes a key, creates a PodCertificateRequest,
 * and waits for its signer. It starts over with a new key when the signer says. Keys are only in memory and
 * in the pod's tmpfs, so after a restart keelet asks again. */
#pragma once
#include "cluster/remote-pod.h"

/* A PemFinder, whose userdata is a RemotePod. The first call starts the request. */
int pod_certificates_find(void *userdata, Arena *arena, const Volume *volume, const Projection *projection,
                          ProjectedPem *ret, Error *error);

void pod_certificates_release(RemotePod *remote);
