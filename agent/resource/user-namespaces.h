/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The resource provider that gives each pod with "hostUsers: false" a range of the host's ids. A range is
 * saved in the kubelet's file, POD/userns, before the pod gets it. */
#pragma once
#include "base/id-range.h"
#include "resource/provider.h"

typedef struct UserNamespaces UserNamespaces;

extern const ResourceProvider user_namespace_provider;

/* The range is empty if the pod has none. */
IdRange user_namespaces_find(const UserNamespaces *namespaces, const char *pod_uid);
