/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a pod's Secrets and tokens out of the journal, events and statuses. Whatever the runtime or a
 * container says about a container passes through here first. */
#pragma once

#include "pod/container.h"

/* Returns a copy of the text without the Secret values and tokens that the pod's containers can read now.
 * NULL when out of memory. */
char *pod_redact(const Pod *pod, const char *text);

/* Likewise, but for text that may quote the run's own variables or files. If a Secret has changed since the
 * run was created, its old value is not known, and so all of the text is withheld. */
char *container_redact(const Container *container, const Run *run, const char *text);

/* A digest of the values of the pod's Secrets. Empty if the pod refers to none. */
Digest pod_secrets_digest(const Pod *pod);
