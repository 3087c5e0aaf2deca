/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Resolves devices of the Container Device Interface (CDI), for runtimes that cannot do so themselves. */
#pragma once

#include "resource/edits.h"

/* A device in a later directory overrides one of the same id in an earlier directory. */
#define CDI_DIRECTORIES ((const char *const[]){ "/etc/cdi", "/var/run/cdi", NULL })

/* Replaces the CDI devices that the edits name, in "cdi" or in annotations, with the edits from their spec
 * files. Fails for an edit that CRI cannot express. Blocks on the disk, so run it on a helper thread, with
 * edits that share no JSON value with another thread. */
int cdi_expand(json_t *edits, const char *const *directories, Error *error);
