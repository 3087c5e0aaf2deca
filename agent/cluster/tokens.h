/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pods' service account tokens, each renewed from the first time that its pod asks until the pod is over. */
#pragma once

#include "cluster/remote-pod.h"

/* A TokenFinder. */
int tokens_find(void *userdata, const TokenRequest *request, const char **ret, Error *error);

void tokens_release(RemotePod *remote);
