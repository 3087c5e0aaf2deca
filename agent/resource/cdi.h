/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Container Device Interface, for runtimes that lack it. */
#pragma once

#include "resource/edits.h"

/* A later one overrides an earlier. */
#define CDI_DIRECTORIES ((const char *const[]){ "/etc/cdi", "/var/run/cdi", NULL })

/* Replaces the CDI devices that the edits name, in "cdi" or in annotations, by what their files say. Fails
 * for one that CRI cannot express. Slow: run it as Work, on edits that share nothing. */
int cdi_expand(json_t *edits, const char *const *directories, Error *error);
