/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ConfigMaps, Secrets and service account tokens of assigned pods. Each is kept up to date from the
 * first time that a pod asks for it. A node may read a ConfigMap or a Secret only by name, so each has a
 * watch of its own, which pods share. */
#pragma once

#include "cluster/remote-pod.h"

/* An ObjectFinder and a TokenFinder, whose userdata is a RemotePod. -EAGAIN until the server answers. */
int objects_find(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error);
int tokens_find(void *userdata, const TokenRequest *request, const char **ret, Error *error);

/* As PodSource.fetch_account and cancel_account. */
int account_fetch(RemotePod *remote, const AccountRequest *request, AccountHandler handler, void *userdata,
                  AccountFetch **handle);
void account_fetch_cancel(AccountFetch *fetch);

/* For a pod that has finished or is gone: drops its tokens and certificates, fails its fetches, and ends the
 * watches that no other pod needs. */
void pod_objects_release(RemotePod *remote);
