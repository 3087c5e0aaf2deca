/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a pod's claim and its PersistentVolume, which a node may get but not watch. See ObjectReader. */
#pragma once

#include "cluster/parts.h"

int claim_fetch(void *userdata, ClaimKind kind, const char *namespace, const char *name,
                ClaimHandler handler, void *handler_userdata, ClaimFetch **handle);
void claim_fetch_cancel(ClaimFetch *fetch);

/* Cancels them all. */
void claim_fetches_stop(Cluster *cluster);
